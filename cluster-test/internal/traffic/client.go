// Package traffic sends a cluster the requests of many clients, and records each with its answer.
package traffic

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/cluster-test/internal/model"
	"github.com/punt/punt/rpc/api"
)

// Client turns operations into requests, and keeps their history. It is safe for concurrent use.
type Client struct {
	// A read is given up after readTimeout, so that fresh ones keep arriving at a node that is paused or cut off.
	readTimeout time.Duration
	start       time.Time
	names       atomic.Uint64
	secrets     sync.Map // by key ID
	// trash is set once a node has said that the cluster has a trash. One that the first release founded has none.
	trash atomic.Bool
	// near holds model.Op.Near for each code that Under has given.
	near        sync.Map
	ignoresCase atomic.Bool
	// ports holds the client of each node's --visits port, by its URL.
	ports sync.Map

	mu      sync.Mutex
	history []model.Op
}

// NewClient starts a history.
func NewClient(readTimeout time.Duration) *Client {
	return &Client{readTimeout: readTimeout, start: time.Now()}
}

// Fork returns a client that carries on from this one's history, for a copy of the cluster.
func (c *Client) Fork() *Client {
	fork := &Client{readTimeout: c.readTimeout, start: c.start, history: c.History()}
	fork.names.Store(c.names.Load())
	for id, secret := range c.secrets.Range {
		fork.secrets.Store(id, secret)
	}
	for code, target := range c.near.Range {
		fork.near.Store(code, target)
	}
	return fork
}

// Now is the time on the history's clock.
func (c *Client) Now() time.Duration { return time.Since(c.start) }

// NewCode returns a code that has not been used.
func (c *Client) NewCode() string { return fmt.Sprint("k-", c.names.Add(1)) }

// NewURL returns a target that has not been used.
func (c *Client) NewURL() string { return fmt.Sprint("https://t.example/", c.names.Add(1)) }

// History returns the operations that have ended, in that order.
func (c *Client) History() []model.Op {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.history)
}

// Do sends op to a node, records it, and returns it with its answer.
func (c *Client) Do(n *harness.Node, op model.Op) model.Op {
	if near, under := c.near.Load(op.Name); under && op.Kind == model.Visit {
		op.Near = near.(string)
	}
	send := func() (harness.Reply, error) { return c.visitPort(n, op.Name) }
	if !op.VisitsPort {
		request := c.request(op)
		if !op.Kind.Writes() {
			request.Timeout = c.readTimeout
		}
		send = func() (harness.Reply, error) { return n.Do(request) }
	}
	op.Node, op.Call = n.Index, c.Now()
	reply, err := send()
	op.Return = c.Now()

	var failure *net.OpError
	switch {
	case errors.As(err, &failure) && failure.Op == "dial":
		op.Outcome, op.Detail = model.NotApplied, failure.Err.Error()
	case err != nil:
		op.Outcome, op.Detail = model.Unknown, err.Error()
	default:
		if op.Outcome = outcome(op.Kind, reply); op.Outcome == model.OK {
			c.readAnswer(&op, reply)
		}
		if !op.Outcome.Definite() {
			op.Detail = reply.String()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history = append(c.history, op)
	return op
}

func (c *Client) request(op model.Op) harness.Request {
	const links, keys = "/api/v1/links", "/api/v1/keys"
	r := harness.Request{Method: http.MethodGet, Path: links + "/" + op.Name, Header: map[string]string{}}
	switch op.Kind {
	case model.Create, model.Generate, model.Repeat, model.Reuse:
		r.Method, r.Path = http.MethodPost, links
		r.Body = api.NewLink{LongURL: op.URL, ShortCode: op.Name, MaxVisits: op.MaxVisits, Reuse: op.Kind == model.Reuse, ForwardPath: op.ForwardPath}
		if op.Kind == model.Repeat {
			r.Header["Idempotency-Key"] = op.URL
		}
	case model.Edit:
		r.Method, r.Body = http.MethodPatch, map[string]string{"long_url": op.URL}
	case model.Revert:
		r.Method, r.Path, r.Body = http.MethodPost, "/api/v1/history/"+op.Name, api.Revert{Version: op.To}
	case model.Delete:
		if r.Method = http.MethodDelete; op.Release {
			r.Path += "?release=true"
		}
	case model.Visit, model.Spend:
		r.Path = "/" + cmp.Or(op.Spelling, op.Name)
	case model.Issue:
		r.Method, r.Path, r.Body = http.MethodPost, keys, api.NewKey{User: "admin"}
	case model.Revoke:
		r.Method, r.Path = http.MethodDelete, keys+"/"+op.Name
	case model.Authenticate:
		secret, _ := c.secrets.Load(op.Name)
		r.Path, r.Header["Authorization"] = "/api/v1/users/me", fmt.Sprint("Bearer ", secret)
	}
	if op.IfMatch != 0 {
		r.Header["If-Match"] = fmt.Sprintf(`"%d"`, op.IfMatch)
	}
	return r
}

func outcome(kind model.Kind, reply harness.Reply) model.Outcome {
	if reply.Status < http.StatusBadRequest {
		return model.OK
	}
	switch problem := reply.Problem(); {
	case problem == "unavailable", problem == "conflict", problem == "upgrade_pending":
		return model.NotApplied
	case problem == "invalid_request" && strings.Contains(string(reply.Body), "forward_path: is not a field"):
		return model.NotApplied // The node runs the first release.
	case problem == "outcome_unknown":
		return model.Unknown
	case problem == "not_found":
		return model.NotFound
	case problem == "version_mismatch":
		return model.Mismatch
	case problem == "code_taken" && kind == model.Create:
		return model.Taken
	case problem == "expired" && kind == model.Spend:
		return model.UsedUp
	case problem == "unauthorized" && kind == model.Authenticate:
		return model.Denied
	}
	return model.Unexpected
}

// readAnswer copies what a successful reply says into op.
func (c *Client) readAnswer(op *model.Op, reply harness.Reply) {
	var err error
	switch op.Kind {
	case model.Delete, model.Revoke, model.Authenticate:
	case model.Visit, model.Spend:
		op.Seen = reply.Header.Get("Location")
	case model.Issue:
		var key api.Key
		err = json.Unmarshal(reply.Body, &key)
		op.Name = key.ID
		c.secrets.Store(key.ID, key.Key)
	default:
		var link api.Link
		err = json.Unmarshal(reply.Body, &link)
		if op.Seen, op.Version = link.LongURL, link.Version; op.Name == "" {
			op.Name = link.ShortCode
		}
	}
	if err != nil {
		op.Outcome = model.Unexpected
	}
}

// askForTrash finds out from a node whether the cluster has a trash, unless that is known.
func (c *Client) askForTrash(n *harness.Node) bool {
	if !c.trash.Load() {
		var settings api.Settings
		reply, err := n.Do(harness.Request{Method: http.MethodGet, Path: "/api/v1/settings", Timeout: c.readTimeout})
		if err == nil && json.Unmarshal(reply.Body, &settings) == nil && settings.TrashRetention != "" {
			c.trash.Store(true)
		}
	}
	return c.trash.Load()
}
