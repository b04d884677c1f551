package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/punt/punt/rpc/api"
)

const (
	// A node answers within 10 seconds even when it has no quorum, so one that is silent for longer is stuck.
	usualTimeout = 15 * time.Second
	bulkTimeout  = time.Minute
	// maxReply holds a full page of the longest links, every character escaped.
	maxReply = 256 << 20
)

type request struct {
	method string
	// path follows /api/v1/, and is escaped.
	path   string
	query  url.Values
	header http.Header
	// body is sent as it is if it is a []byte, and otherwise as JSON.
	body any
	// upload, if set, gives each attempt a body that is too large to hold in memory.
	upload func() io.Reader
	// repeatable says that applying the request twice is the same as once. A GET always is.
	repeatable bool
	// timeout is how long a node may stay silent.
	timeout time.Duration
}

// fetch sends r and decodes the reply.
func fetch[T any](ctx context.Context, c *Client, r request) (*T, error) {
	var reply *T
	err := c.do(ctx, r, func(body io.Reader) error {
		reply = new(T)
		return json.NewDecoder(io.LimitReader(body, maxReply)).Decode(reply)
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (*T, error) {
	return fetch[T](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

func send[T any](ctx context.Context, c *Client, method, path string, body any) (*T, error) {
	return fetch[T](ctx, c, request{method: method, path: path, body: body})
}

func (c *Client) delete(ctx context.Context, path string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: path}, discard)
}

func discard(body io.Reader) error {
	_, err := io.Copy(io.Discard, body)
	return err
}

// copyTo returns a function that copies a reply's body. Once it has written anything, a second attempt would write those
// bytes again, so a failure is then final, and starts with the words brokeOff.
func copyTo(to io.Writer, brokeOff string) func(io.Reader) error {
	return func(body io.Reader) error {
		written, err := io.Copy(to, body)
		if err != nil && written > 0 {
			return final{fmt.Errorf("%s (%w)", brokeOff, err)}
		}
		return err
	}
}

// attempt sends r to one node, once, and gives the body of a successful reply to read.
func (c *Client) attempt(ctx context.Context, base string, r request, body []byte, read func(io.Reader) error) error {
	timeout := cmp.Or(r.timeout, usualTimeout)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("no answer for %s", timeout)) })
	defer silence.Stop()

	var content io.Reader = bytes.NewReader(body)
	if r.upload != nil {
		content = observedReader{r.upload(), func() { silence.Reset(timeout) }}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, base+"/api/v1/"+r.path, content)
	if err != nil {
		return final{err}
	}
	req.URL.RawQuery = r.query.Encode()
	req.Header.Set("User-Agent", "punt")
	req.Header.Set("Accept", "application/json, */*")
	if c.key != "" {
		req.Header.Set("Authorization", "Bearer "+c.key)
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(req.Header, r.header)

	resp, err := c.http.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	c.reached.Store(true)
	if resp.StatusCode/100 != 2 {
		return refusal(base, resp)
	}
	silence.Stop()
	if err := read(watchedReader{resp.Body, silence, timeout}); err != nil {
		return fmt.Errorf("reading the reply of %s: %w", base, err)
	}
	return nil
}

// watchedReader cancels a request whose node stays silent. Its timer runs only during Read, so that a slow consumer is
// not mistaken for a stuck node.
type watchedReader struct {
	io.Reader
	silence *time.Timer
	timeout time.Duration
}

func (w watchedReader) Read(p []byte) (int, error) {
	w.silence.Reset(w.timeout)
	defer w.silence.Stop()
	return w.Reader.Read(p)
}

// refusal returns the error for a reply that is not a success. That is an *api.Problem only if the reply came from
// punt, since a proxy's 503 does not promise that nothing was written.
func refusal(base string, resp *http.Response) error {
	problem := new(api.Problem)
	if json.NewDecoder(io.LimitReader(resp.Body, api.MaxBody)).Decode(problem) == nil && problem.Code != "" {
		if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
			problem.RetryAfter = seconds
		}
		return problem
	}
	if resp.StatusCode >= http.StatusInternalServerError {
		return fmt.Errorf("%s answered %s", base, resp.Status)
	}
	return final{fmt.Errorf("%s answered %s, and not as punt's API does; give the address of a node's --http port, "+
		"with the scheme that it serves", base, resp.Status)}
}
