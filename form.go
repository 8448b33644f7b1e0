package ramjet

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
)

const (
	urlEncodedForm = "application/x-www-form-urlencoded"
	multipartForm  = "multipart/form-data"

	// maxFormMemory is how much of a form's files is kept in memory. The rest
	// goes to temporary files.
	maxFormMemory = 10 << 20
)

// Form reads the body as a URL-encoded or multipart form and returns its values,
// without those of the query. The limit is that of BodyBytes.
//
// Its error is an [*Error]: 415 for a body of another type, 413 for one that is
// too large, 408 for one that timed out, and 400 for one that is malformed.
func (c *Context) Form() (url.Values, error) {
	b := c.bodyState()
	if !b.parsed {
		b.parsed = true
		b.form, b.formErr = c.parseForm(b)
		c.shareForm()
	}
	return b.form, b.formErr
}

// FormFile reads the form as Form does, and returns the first file of that name.
// A missing file is a 400. The file can be opened until the handler returns.
func (c *Context) FormFile(name string) (*multipart.FileHeader, error) {
	if _, err := c.Form(); err != nil {
		return nil, err
	}
	if form := c.body.multipart; form != nil && len(form.File[name]) > 0 {
		return form.File[name][0], nil
	}
	return nil, &Error{Status: http.StatusBadRequest, Message: fmt.Sprintf("the form has no file %q", name), Err: http.ErrMissingFile}
}

// MultipartReader returns a multipart form's parts as a stream, for uploads too
// large to store first. The limit is that of Body.
func (c *Context) MultipartReader() (*multipart.Reader, error) { return c.multipartReader(c.Body()) }

func (c *Context) multipartReader(body io.Reader) (*multipart.Reader, error) {
	mediaType, params, _ := mime.ParseMediaType(c.Header("Content-Type")) // a bad one is no match
	if mediaType != multipartForm {
		return nil, unsupportedType(multipartForm)
	}
	if params["boundary"] == "" {
		return nil, &Error{Status: http.StatusBadRequest, Message: "Content-Type has no boundary", Err: http.ErrMissingBoundary}
	}
	return multipart.NewReader(body, params["boundary"]), nil
}

func (c *Context) parseForm(b *requestBody) (url.Values, error) {
	mediaType, _, _ := mime.ParseMediaType(c.Header("Content-Type")) // a bad one is no match
	if r := c.request; r != nil {
		// Wrapped middleware, such as a CSRF check, may have read it already.
		if r.MultipartForm != nil && r.MultipartForm.Value != nil {
			b.multipart, b.inherited = r.MultipartForm, r.MultipartForm == c.outerForm
			return b.multipart.Value, nil
		}
		if mediaType == urlEncodedForm && len(r.PostForm) > 0 {
			return r.PostForm, nil
		}
	}
	switch {
	case mediaType == urlEncodedForm:
		data, err := c.BodyBytes()
		if err != nil {
			return nil, bodyError("form", err)
		}
		values, err := url.ParseQuery(string(data))
		if err != nil {
			return nil, bodyError("form", err)
		}
		return values, nil
	case mediaType == multipartForm:
		return c.parseMultipart(b)
	case mediaType == "" && c.lengthHint() == 0:
		return url.Values{}, nil
	}
	return nil, unsupportedType(urlEncodedForm + " or " + multipartForm)
}

func (c *Context) parseMultipart(b *requestBody) (url.Values, error) {
	body := &bodyLimit{ReadCloser: *c.bodyReader()}
	body.max.Store(b.wholeBodyLimit())
	parts, err := c.multipartReader(body)
	if err != nil {
		return nil, err
	}
	if b.multipart, err = parts.ReadForm(maxFormMemory); err == nil {
		return b.multipart.Value, nil
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, &Error{Status: http.StatusInternalServerError, Err: err} // a temporary file failed
	}
	// Package multipart does not always pass on the reason why reading stopped.
	if _, readErr := body.Read(nil); errors.As(readErr, new(*http.MaxBytesError)) {
		err = readErr
	}
	return nil, bodyError("form", err)
}

// removeUploads deletes the temporary files of the forms that c knows of.
func (c *Context) removeUploads() {
	// Nobody is left to tell of a failure.
	if b := c.body; b != nil && b.multipart != nil && !b.inherited {
		_ = b.multipart.RemoveAll()
	}
	if c.request != nil {
		removeUploads(c.request, c.outerForm)
	}
}

func removeUploads(r *http.Request, except *multipart.Form) {
	if r.MultipartForm != nil && r.MultipartForm != except {
		_ = r.MultipartForm.RemoveAll()
	}
}

// shareForm shows a multipart form to net/http's methods, since the body that they
// would read it from is spent.
func (c *Context) shareForm() {
	if r := c.request; r != nil && c.body.multipart != nil && r.MultipartForm == nil {
		r.MultipartForm, r.PostForm, r.Form = c.body.multipart, c.body.multipart.Value, nil
	}
}

func unsupportedType(want string) error {
	return &Error{Status: http.StatusUnsupportedMediaType, Message: "Content-Type must be " + want}
}

// bodyError turns a failure to read or parse the body into an answer.
func bodyError(what string, err error) error {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &Error{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("the body is larger than %d bytes", tooLarge.Limit), Err: err}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return &Error{Status: http.StatusRequestTimeout, Message: "the body did not arrive in time", Err: err}
	}
	if errors.Is(err, multipart.ErrMessageTooLarge) {
		return &Error{Status: http.StatusRequestEntityTooLarge, Message: "the form has too many or too large values", Err: err}
	}
	return &Error{Status: http.StatusBadRequest, Message: "the body is not a valid " + what, Err: err}
}
