package client

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
)

const jsonType = "application/json"

// JSON reads the body as Bytes does, and decodes it into v, whatever the status.
func (r *Response) JSON(v any) error {
	data, err := r.Bytes()
	if err != nil {
		return err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), v); err != nil {
		return r.bodyError(err)
	}
	return nil
}

// GetJSON gets url and decodes the response into out. A status that is not 2xx is
// an error whose cause is a [*StatusError]. Nothing is decoded from a 204 response,
// or into a nil out.
func (c *Client) GetJSON(ctx context.Context, url string, out any) error {
	return c.exchangeJSON(ctx, &Request{URL: url, Header: http.Header{"Accept": {jsonType}}}, out)
}

// PostJSON is like GetJSON, but posts the encoding of in.
func (c *Client) PostJSON(ctx context.Context, url string, in, out any) error {
	data, err := json.Marshal(in)
	if err != nil {
		return newError(http.MethodPost, url, PhaseRequest, false, err)
	}
	header := http.Header{"Accept": {jsonType}, "Content-Type": {jsonType}}
	return c.exchangeJSON(ctx, &Request{Method: http.MethodPost, URL: url, Header: header, Body: bytes.NewReader(data)}, out)
}

// maxErrorBody is how much of the body a StatusError has.
const maxErrorBody = 4 << 10

func (c *Client) exchangeJSON(ctx context.Context, req *Request, out any) error {
	resp, err := c.Do(ctx, req)
	if err != nil {
		return err
	}
	defer resp.Close()
	switch status := resp.StatusCode(); {
	case status/100 != 2:
		body, _ := io.ReadAll(io.LimitReader(resp, maxErrorBody)) // the status is the news
		return newError(resp.method, resp.url, PhaseResponse, true, &StatusError{status, body})
	case status == http.StatusNoContent || out == nil:
		return nil
	}
	return resp.JSON(out)
}
