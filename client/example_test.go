package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/ramjet/ramjet/client"
)

func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer server.Close()

	c, err := client.New(client.Config{Timeout: 10 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	resp, err := c.Get(context.Background(), server.URL)
	if err != nil {
		log.Fatal(err)
	}
	body, err := resp.Bytes() // closes resp
	fmt.Println(resp.StatusCode(), string(body), err)
	// Output: 200 hello <nil>
}

func ExampleClient_PostJSON() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"ID": 7}`) }))
	defer server.Close()
	c, _ := client.New(client.Config{})
	defer c.Close()

	var created struct{ ID int }
	err := c.PostJSON(context.Background(), server.URL+"/users", map[string]string{"name": "Ada"}, &created)
	fmt.Println(created.ID, err)
	// Output: 7 <nil>
}

func ExampleClient_RoundTrip() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	c, _ := client.New(client.Config{})
	defer c.Close()

	standard := &http.Client{Transport: c} // for any library that takes one
	resp, err := standard.Get(server.URL)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	fmt.Printf("%s: %s", resp.Status, body)
	// Output: 404 Not Found: 404 page not found
}

func ExampleError() {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	c, _ := client.New(client.Config{})
	defer c.Close()

	_, err := c.Post(context.Background(), server.URL+"/orders", "text/plain", strings.NewReader("one pizza"))
	if e, ok := errors.AsType[*client.Error](err); ok {
		fmt.Printf("phase %s; safe to repeat: %t\n", e.Phase, !e.Sent)
	}
	// Output: phase response; safe to repeat: false
}
