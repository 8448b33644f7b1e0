package middleware

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/message"
)

// BasicAuthOptions are the settings of [BasicAuth]. Exactly one of Users and Verify is required.
type BasicAuthOptions struct {
	Realm string // which browsers may show; empty means "restricted"

	// Users maps names to passwords, which are compared in constant time.
	Users map[string]string

	// Verify checks credentials that are kept elsewhere. Its error is the request's.
	Verify func(ctx context.Context, user, password string) (bool, error)
}

// BasicAuth refuses with 401 a request without a good user and password (RFC 7617). [Subject]
// then gives the user.
func BasicAuth(opts BasicAuthOptions) ramjet.Middleware {
	require((len(opts.Users) > 0) != (opts.Verify != nil), "BasicAuthOptions", "needs either Users or Verify")
	var known secrets
	for user, password := range opts.Users {
		require(user != "" && !strings.Contains(user, ":"), "BasicAuthOptions.Users", "has the name %q, which is empty or has a colon", user)
		require(password != "", "BasicAuthOptions.Users", "has an empty password for %q", user)
		known.add(user, user+":"+password)
	}
	challenge := challenge("BasicAuthOptions.Realm", "Basic", opts.Realm) + `, charset="UTF-8"`
	return authenticate("Basic", challenge, challenge, func(ctx context.Context, encoded string) (string, error) {
		pair, err := base64.StdEncoding.DecodeString(encoded)
		user, password, ok := strings.Cut(string(pair), ":")
		switch {
		case err != nil || !ok:
			return "", nil //nolint:nilerr // it is the client's fault, and gets 401
		case opts.Verify == nil:
			return known.owner(string(pair)), nil
		}
		if ok, err := opts.Verify(ctx, user, password); err != nil || !ok {
			return "", err
		}
		return user, nil
	})
}

// BearerAuthOptions are the settings of [BearerAuth]. Exactly one of Tokens and Verify is required.
type BearerAuthOptions struct {
	Realm string // empty means "restricted"

	// Tokens maps subjects to their tokens, which are compared in constant time.
	Tokens map[string]string

	// Verify checks a token that is kept elsewhere, and returns its subject, or "" if it is no
	// good. Its error is the request's.
	Verify func(ctx context.Context, token string) (subject string, err error)
}

// BearerAuth refuses with 401 a request without a good token in its Authorization (RFC 6750).
// [Subject] then gives the token's.
func BearerAuth(opts BearerAuthOptions) ramjet.Middleware {
	require((len(opts.Tokens) > 0) != (opts.Verify != nil), "BearerAuthOptions", "needs either Tokens or Verify")
	var known secrets
	for subject, token := range opts.Tokens {
		require(subject != "" && token != "", "BearerAuthOptions.Tokens", "has an empty subject or token")
		require(message.CleanValue(token) == token, "BearerAuthOptions.Tokens", "has white space or a control character around the token of %q", subject)
		require(known.owner(token) == "", "BearerAuthOptions.Tokens", "has the token of %q twice", subject)
		known.add(subject, token)
	}
	verify := opts.Verify
	if verify == nil {
		verify = func(_ context.Context, token string) (string, error) { return known.owner(token), nil }
	}
	challenge := challenge("BearerAuthOptions.Realm", "Bearer", opts.Realm)
	return authenticate("Bearer", challenge, challenge+`, error="invalid_token"`, verify)
}

func challenge(option, scheme, realm string) string {
	require(message.IsValue(realm) && !strings.ContainsAny(realm, `"\`), option, "has a quote, a backslash or a control character")
	return scheme + ` realm="` + cmp.Or(realm, "restricted") + `"`
}

// authenticate answers with one challenge if there are no credentials, and another if they are wrong.
func authenticate(scheme, ifAbsent, ifWrong string, verify func(context.Context, string) (string, error)) ramjet.Middleware {
	return around(func(c *ramjet.Context, next ramjet.Handler) error {
		challenge := ifAbsent
		given, credentials, _ := strings.Cut(c.Header("Authorization"), " ")
		if credentials = message.TrimSpace(credentials); message.EqualFold(given, scheme) && credentials != "" {
			subject, err := verify(c.Context(), credentials)
			if err != nil {
				return err
			}
			if challenge = ifWrong; subject != "" {
				c.SetContext(context.WithValue(c.Context(), subjectKey{}, subject))
				return next(c)
			}
		}
		c.SetHeader("Www-Authenticate", challenge)
		return &ramjet.Error{Status: http.StatusUnauthorized}
	})
}

type subjectKey struct{}

// Subject returns who [BasicAuth] or [BearerAuth] has found to be asking, or "".
func Subject(ctx context.Context) string {
	subject, _ := ctx.Value(subjectKey{}).(string)
	return subject
}

// secrets are kept as digests, which all have one length.
type secrets []secret

type secret struct {
	owner  string
	digest [sha256.Size]byte
}

func (s *secrets) add(owner, text string) {
	*s = append(*s, secret{owner, sha256.Sum256([]byte(text))})
}

// owner returns whose secret text is, or "", in a time that does not depend on any of them.
func (s secrets) owner(text string) string {
	digest, found := sha256.Sum256([]byte(text)), -1
	for i := range s {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], s[i].digest[:]), i, found)
	}
	if found < 0 {
		return ""
	}
	return s[found].owner
}
