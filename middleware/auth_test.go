package middleware_test

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"testing"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
)

func showSubject(c *ramjet.Context) error {
	return c.String(http.StatusOK, middleware.Subject(c.Context()))
}

func TestBasicAuth(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/", showSubject, middleware.BasicAuth(middleware.BasicAuthOptions{Users: map[string]string{"ann": "a:b", "zoë": "pâté"}}))
	r.GET("/verified", showSubject, middleware.BasicAuth(middleware.BasicAuthOptions{
		Realm: "staff",
		Verify: func(_ context.Context, user, password string) (bool, error) {
			if user == "down" {
				return true, errors.New("the directory is down")
			}
			return password == "good", nil
		},
	}))
	as := func(scheme, pair string) []string {
		return lines("Authorization: " + scheme + base64.StdEncoding.EncodeToString([]byte(pair)))
	}
	calls := []st.Call{
		{Send: "GET /", Header: as("Basic ", "ann:a:b"), Status: 200, Want: "ann", WantHeader: lines("WWW-Authenticate: ")},
		{Send: "GET /", Header: as("bASIC   ", "zoë:pâté"), Status: 200, Want: "zoë"},
		{Send: "GET /verified", Header: as("Basic ", "bob:good"), Status: 200, Want: "bob"},
		{Send: "GET /verified", Header: as("Basic ", "bob:bad"), Status: 401, WantHeader: lines(`WWW-Authenticate: Basic realm="staff", charset="UTF-8"`)},
		{Send: "GET /verified", Header: as("Basic ", "down:good"), Status: 500},
	}
	for _, header := range [][]string{
		nil, as("Basic ", ""), as("Basic ", "ann"), as("Basic ", "ann:"), as("Basic ", "ann:a"), as("Basic ", "Ann:a:b"),
		as("Basic ", "ann:pâté"), as("Bearer ", "ann:a:b"), as("Basic", "ann:a:b"), {as("Basic ", "ann:a:b")[0] + "!"},
	} {
		calls = append(calls, st.Call{Send: "GET /", Header: header, Status: 401, WantHeader: lines(`WWW-Authenticate: Basic realm="restricted", charset="UTF-8"`)})
	}
	st.CheckEverywhere(t, r, calls...)
}

func TestBearerAuth(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/", showSubject, middleware.BearerAuth(middleware.BearerAuthOptions{Tokens: map[string]string{"ann": "one", "bob": "two=="}}))
	r.GET("/verified", showSubject, middleware.BearerAuth(middleware.BearerAuthOptions{
		Verify: func(_ context.Context, token string) (string, error) {
			if token == "banned" {
				return "eve", &ramjet.Error{Status: http.StatusForbidden}
			}
			return map[string]string{"good": "cy"}[token], nil
		},
	}))
	// RFC 6750, 3.1: only a token that was tried gets an error code.
	absent, wrong := lines(`WWW-Authenticate: Bearer realm="restricted"`), lines(`WWW-Authenticate: Bearer realm="restricted", error="invalid_token"`)
	st.CheckEverywhere(t, r,
		st.Call{Send: "GET /", Header: lines("Authorization: Bearer one"), Status: 200, Want: "ann"},
		st.Call{Send: "GET /", Header: lines("Authorization: bearer two=="), Status: 200, Want: "bob"},
		st.Call{Send: "GET /?access_token=one", Status: 401, WantHeader: absent},
		st.Call{Send: "GET /", Header: lines("Authorization: Bearer"), Status: 401, WantHeader: absent},
		st.Call{Send: "GET /", Header: lines("Authorization: Basic one"), Status: 401, WantHeader: absent},
		st.Call{Send: "GET /", Header: lines("Authorization: Bearer ONE"), Status: 401, WantHeader: wrong},
		st.Call{Send: "GET /verified", Header: lines("Authorization: Bearer good"), Status: 200, Want: "cy"},
		st.Call{Send: "GET /verified", Header: lines("Authorization: Bearer bad"), Status: 401, WantHeader: wrong},
		st.Call{Send: "GET /verified", Header: lines("Authorization: Bearer banned"), Status: 403},
	)
}
