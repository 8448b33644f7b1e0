package main

import (
	"cmp"
	"errors"
	"slices"
	"sync"
)

var (
	errNotFound = errors.New("no such item")
	errNoFile   = errors.New("the item has no file")
	errFull     = errors.New("the list is full; delete an item first")
)

type todo struct {
	ID    int64  `json:"id"`
	Title string `json:"title"`
	Done  bool   `json:"done"`
	File  *file  `json:"file,omitempty"`
}

// A file is replaced whole and never changed, so copies of a todo can share it.
type file struct {
	Name    string `json:"name"`
	content []byte
}

// A store holds a bounded list. It knows nothing of HTTP and is safe for
// concurrent use.
type store struct {
	limit int

	mu     sync.Mutex
	todos  []todo // in order of ID
	lastID int64
}

func newStore(limit int) *store { return &store{limit: limit} }

func (s *store) list() []todo {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]todo{}, s.todos...) // never nil, which JSON would spell null
}

// add stores t under a new ID.
func (s *store) add(t todo) (todo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.todos) >= s.limit {
		return todo{}, errFull
	}
	s.lastID++
	t.ID = s.lastID
	s.todos = append(s.todos, t)
	return t, nil
}

func (s *store) get(id int64) (todo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, ok := s.index(id)
	if !ok {
		return todo{}, errNotFound
	}
	return s.todos[i], nil
}

// update changes an item in one step, and returns the result.
func (s *store) update(id int64, change func(*todo)) (todo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, ok := s.index(id)
	if !ok {
		return todo{}, errNotFound
	}
	change(&s.todos[i])
	return s.todos[i], nil
}

func (s *store) remove(id int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, ok := s.index(id)
	if !ok {
		return errNotFound
	}
	s.todos = slices.Delete(s.todos, i, i+1)
	return nil
}

// index finds an item's place. The caller holds mu.
func (s *store) index(id int64) (int, bool) {
	return slices.BinarySearchFunc(s.todos, id, func(t todo, id int64) int { return cmp.Compare(t.ID, id) })
}
