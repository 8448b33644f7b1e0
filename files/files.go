// Package files serves static files from a folder or an [fs.FS].
//
// It handles ranges, conditional requests and index pages. By default it shows no name that
// begins with a dot, no listing, and nothing that a symbolic link leads to outside the root.
//
//	assets, err := files.Dir("public", nil)
//	...
//	r.GET("/assets/{path...}", assets.Serve)
package files

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"syscall"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/message"
)

// Options are a Server's settings. nil and the zero value are good defaults.
type Options struct {
	// Index is the file that a folder's URL gives. Empty means "index.html".
	Index string

	// List shows what is in a folder that has no index page, up to 10,000 names.
	List bool

	// SPA gives the root's index page for a path that names nothing, so that a single-page app
	// can route it. A path with an extension gets it only if the client asks for HTML, so
	// that a missing script is still a 404.
	SPA bool

	// Precompressed sends NAME.br, NAME.zst or NAME.gz for NAME, to a client that accepts it,
	// unless that is older than NAME.
	Precompressed bool

	// Dotfiles also serves names that begin with a dot.
	Dotfiles bool

	// CacheControl, if not empty, is sent with every file but index pages. Those, and all files
	// if it is empty, get "no-cache": a client asks each time whether its copy still holds.
	CacheControl string
}

// A Server serves files. It is safe for concurrent use.
type Server struct {
	opts   Options
	source source
	cache  cache
}

// Dir returns a Server for a folder, which it keeps open, or for any that later takes its place.
// Symbolic links in it are followed only if they are relative and stay inside it.
func Dir(dir string, opts *Options) (*Server, error) {
	folder, err := openFolder(dir)
	if err != nil {
		return nil, fmt.Errorf("files: %w", err)
	}
	s, err := newServer(folder, opts)
	if err != nil {
		_ = folder.Close() // there is an error to report already
	}
	return s, err
}

// FS returns a Server for a file system, such as an embed.FS. It follows no symbolic link that
// fsys shows as an [fs.ReadLinkFS], since it cannot tell where one leads. A file with no time of
// modification is taken not to change.
func FS(fsys fs.FS, opts *Options) (*Server, error) {
	if fsys == nil {
		return nil, errors.New("files: nil file system")
	}
	return newServer(fileSystem{fsys}, opts)
}

func newServer(from source, opts *Options) (*Server, error) {
	s := &Server{source: from}
	if opts != nil {
		s.opts = *opts
	}
	switch s.opts.Index = cmp.Or(s.opts.Index, "index.html"); {
	case !fs.ValidPath(s.opts.Index) || strings.Contains(s.opts.Index, "/") || s.opts.Index == ".":
		return nil, fmt.Errorf("files: Options.Index is %q, which is not a file's name", s.opts.Index)
	case !message.IsValue(s.opts.CacheControl):
		return nil, errors.New("files: Options.CacheControl has a line break or another control character")
	}
	if s.opts.SPA {
		if _, err := s.findFile(s.opts.Index); err != nil {
			return nil, fmt.Errorf("files: Options.SPA needs an index page: %w", err)
		}
	}
	return s, nil
}

// Close closes the folder of a Server from [Dir].
func (s *Server) Close() error { return s.source.Close() }

// Serve is a [ramjet.Handler] for GET and HEAD. It serves the file that the route's final
// {name...} parameter names, or if there is none the whole path.
//
// A file can be named in more than one way, as with %2F for a slash, so a narrower route does not
// guard a part of the folder. Give private files a folder and a Server of their own.
func (s *Server) Serve(c *ramjet.Context) error {
	if rest, ok := restName(c.Route()); ok {
		return s.serve(c, c.Param(rest))
	}
	return s.ServeFile(c, c.Path())
}

func restName(pattern string) (string, bool) {
	last := pattern[strings.LastIndexByte(pattern, '/')+1:]
	if name, ok := strings.CutSuffix(last, "...}"); ok {
		return strings.TrimPrefix(name, "{"), true
	}
	return strings.CutPrefix(last, "*")
}

// ServeFile serves the file or folder with a slash-separated name, which may come from a client.
// For a folder, a URL that does not end with a slash is redirected to one that does. What cannot
// be served is a [*ramjet.Error]: 404, or 403 if the system refuses.
func (s *Server) ServeFile(c *ramjet.Context, name string) error {
	return s.serve(c, strings.TrimPrefix(name, "/"))
}

func (s *Server) serve(c *ramjet.Context, name string) error {
	name, asFolder := strings.CutSuffix(name, "/")
	if name == "" && !asFolder {
		name = "."
	} else if s.hides(name) {
		return failure(fs.ErrNotExist)
	}
	f, err := s.find(name)
	switch {
	case err == nil && f.info.IsDir():
		f, err = s.findFile(path.Join(name, s.opts.Index))
		listed := s.opts.List && isMissing(err)
		if (err == nil || listed) && !strings.HasSuffix(c.Path(), "/") {
			return addSlash(c)
		} else if listed {
			return s.list(c, name)
		}
	case err == nil && asFolder:
		err = fs.ErrNotExist
	}
	if s.opts.SPA && isMissing(err) {
		if c.AddHeader("Vary", "Accept"); path.Ext(name) == "" || strings.Contains(c.Header("Accept"), "text/html") {
			f, err = s.findFile(s.opts.Index)
		}
	}
	if err != nil {
		return failure(err)
	}
	return s.send(c, f)
}

// hides reports whether name is one that is never served or listed.
func (s *Server) hides(name string) bool {
	return !fs.ValidPath(name) || strings.ContainsAny(name, "\\\x00") ||
		!s.opts.Dotfiles && (name[0] == '.' || strings.Contains(name, "/."))
}

// addSlash redirects to a folder's own URL, against which the links in its page resolve. The
// target is relative, so that it holds behind a proxy and can name no other host.
func addSlash(c *ramjet.Context) error {
	to := "./" + url.PathEscape(path.Base(c.Path())) + "/"
	if query := c.RawQuery(); query != "" {
		to += "?" + query
	}
	return c.Redirect(http.StatusMovedPermanently, to)
}

// isMissing reports whether err says that a name leads nowhere, as a link out of the root does. A
// refusal or a passing failure does not.
func isMissing(err error) bool {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Is(fs.ErrNotExist) || errno == syscall.ENOTDIR || errno == syscall.ELOOP || errno == syscall.ENAMETOOLONG || errno == syscall.EINVAL
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid)
}

func failure(err error) error {
	switch {
	case isMissing(err):
		return &ramjet.Error{Status: http.StatusNotFound}
	case errors.Is(err, fs.ErrPermission):
		return &ramjet.Error{Status: http.StatusForbidden, Err: err}
	}
	return err
}
