package main

import (
	"fmt"
	"io"
	"net/http"

	"github.com/ramjet/ramjet"
)

const maxNameBytes = 255

// upload attaches a file to an item. The route's BodyLimit bounds it.
//
//	curl -H "Authorization: Bearer $API_TOKEN" -X PUT -F file=@notes.txt http://127.0.0.1:8080/todos/1/file
func (a api) upload(c *ramjet.Context) error {
	id, err := readID(c)
	if err != nil {
		return err
	}
	part, err := c.FormFile("file")
	if err != nil {
		return err // already a 400, 413 or 415 that says what is wrong
	}
	if len(part.Filename) > maxNameBytes {
		return &ramjet.Error{
			Status:  http.StatusUnprocessableEntity,
			Message: fmt.Sprintf("the file's name must have at most %d bytes", maxNameBytes),
		}
	}
	f, err := part.Open()
	if err != nil {
		return err
	}
	defer f.Close()
	content, err := io.ReadAll(f)
	if err != nil {
		return err
	}
	t, err := a.todos.update(id, func(t *todo) { t.File = &file{part.Filename, content} })
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, t)
}

func (a api) download(c *ramjet.Context) error {
	id, err := readID(c)
	if err != nil {
		return err
	}
	t, err := a.todos.get(id)
	if err != nil {
		return err
	}
	if t.File == nil {
		return errNoFile
	}
	// With the uploader's own type, an upload could be a page of this site.
	c.Attachment(t.File.Name)
	return c.Blob(http.StatusOK, "application/octet-stream", t.File.content)
}
