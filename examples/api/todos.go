package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ramjet/ramjet"
)

const maxTitleRunes = 200

func (a api) list(c *ramjet.Context) error {
	return c.JSON(http.StatusOK, a.todos.list())
}

func (a api) create(c *ramjet.Context) error {
	t, err := readTodo(c)
	if err != nil {
		return err
	}
	if t, err = a.todos.add(t); err != nil {
		return err
	}
	c.SetHeader("Location", fmt.Sprintf("/todos/%d", t.ID))
	return c.JSON(http.StatusCreated, t)
}

func (a api) get(c *ramjet.Context) error {
	id, err := readID(c)
	if err != nil {
		return err
	}
	t, err := a.todos.get(id)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, t)
}

func (a api) replace(c *ramjet.Context) error {
	id, err := readID(c)
	if err != nil {
		return err
	}
	t, err := readTodo(c)
	if err != nil {
		return err
	}
	t, err = a.todos.update(id, func(old *todo) { old.Title, old.Done = t.Title, t.Done })
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, t)
}

func (a api) remove(c *ramjet.Context) error {
	id, err := readID(c)
	if err != nil {
		return err
	}
	if err := a.todos.remove(id); err != nil {
		return err
	}
	c.WriteHeader(http.StatusNoContent)
	return nil
}

func readID(c *ramjet.Context) (int64, error) {
	id, err := strconv.ParseInt(c.Param("id"), 10, 64)
	if err != nil {
		return 0, &ramjet.Error{Status: http.StatusBadRequest, Message: "id must be a whole number", Err: err}
	}
	return id, nil
}

// readTodo returns the fields that a client may set, once they are valid.
func readTodo(c *ramjet.Context) (todo, error) {
	var in struct {
		Title string `json:"title"`
		Done  bool   `json:"done"`
	}
	if err := c.BindJSON(&in); err != nil {
		return todo{}, err // already a 400, 413 or 415 that says what is wrong
	}
	t := todo{Title: strings.TrimSpace(in.Title), Done: in.Done}
	if t.Title == "" || utf8.RuneCountInString(t.Title) > maxTitleRunes || strings.ContainsFunc(t.Title, unicode.IsControl) {
		return todo{}, &ramjet.Error{
			Status:  http.StatusUnprocessableEntity,
			Message: fmt.Sprintf("title must have 1 to %d characters, and no control characters", maxTitleRunes),
		}
	}
	return t, nil
}
