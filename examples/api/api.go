package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ramjet/ramjet"
)

const (
	maxBodyBytes  = 4 << 10
	maxTitleRunes = 200
)

type api struct {
	todos *store
}

func newRouter(todos *store) *ramjet.Router {
	a := api{todos}
	r := ramjet.NewRouter()
	r.OnError(renderError)
	r.Use(limitBody)
	r.GET("/", index)
	r.GET("/todos", a.list)
	r.POST("/todos", a.create)
	r.GET("/todos/{id}", a.get)
	r.PUT("/todos/{id}", a.replace)
	r.DELETE("/todos/{id}", a.remove)
	return r
}

func limitBody(next ramjet.Handler) ramjet.Handler {
	return func(c *ramjet.Context) error {
		c.SetBodyLimit(maxBodyBytes)
		return next(c)
	}
}

// renderError answers every failure, the router's own 404 and 405 included,
// with {"error": "..."}. Handlers only return errors.
func renderError(c *ramjet.Context, err error) {
	status, message := http.StatusInternalServerError, "internal error"
	if e, ok := errors.AsType[*ramjet.Error](err); ok {
		status, message = e.Status, cmp.Or(e.Message, http.StatusText(e.Status))
	} else if errors.Is(err, errNotFound) {
		status, message = http.StatusNotFound, err.Error()
	} else if errors.Is(err, errFull) {
		status, message = http.StatusConflict, err.Error()
	} else {
		slog.Error("request failed", "method", c.Method(), "route", c.Route(), "err", err)
	}

	if sent, _ := c.Written(); sent != 0 {
		return // too late for an answer; the router aborts the response
	}
	_ = c.JSON(status, map[string]string{"error": message}) // fails only if the client has gone
}

func index(c *ramjet.Context) error {
	return c.JSON(http.StatusOK, map[string]string{"todos": "/todos"})
}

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
	t.ID = id
	if err := a.todos.replace(t); err != nil {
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

func readTodo(c *ramjet.Context) (todo, error) {
	var t todo
	if err := c.BindJSON(&t); err != nil {
		return todo{}, err // already a 400, 413 or 415 that says what is wrong
	}
	t.Title = strings.TrimSpace(t.Title)
	if t.Title == "" || utf8.RuneCountInString(t.Title) > maxTitleRunes {
		return todo{}, &ramjet.Error{
			Status:  http.StatusUnprocessableEntity,
			Message: fmt.Sprintf("title must have 1 to %d characters", maxTitleRunes),
		}
	}
	return t, nil
}
