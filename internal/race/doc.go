// Package race tells whether the race detector is on. Such builds poison
// released objects, so that late use fails loudly.
package race
