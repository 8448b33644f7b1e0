// Package api has only a test, which holds the module to the API that api.txt records.
package api
