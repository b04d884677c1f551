package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/punt/punt/rpc/api"
)

// script answers requests in turn, whichever of its servers they reach, and repeats its last answer.
type script struct {
	mu       sync.Mutex
	answers  []http.HandlerFunc
	requests []*http.Request
	times    []time.Time
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	answer := s.answers[min(len(s.requests), len(s.answers)-1)]
	s.requests, s.times = append(s.requests, r), append(s.times, time.Now())
	s.mu.Unlock()
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Connection", "close") // Otherwise net/http retries some requests by itself.
	answer(w, r)
}

func (s *script) seen() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// start returns a client of a node that is down, and then two that follow the script.
func start(t *testing.T, patience time.Duration, answers ...http.HandlerFunc) (*Client, *script) {
	s := &script{answers: answers}
	urls := []string{""}
	for range 2 {
		server := httptest.NewServer(s)
		t.Cleanup(server.Close)
		urls = append(urls, server.URL)
	}
	down := httptest.NewServer(s)
	down.Close()
	urls[0] = down.URL
	c, err := New(Config{URLs: urls, Key: "key", Patience: patience})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c, s
}

func reply(body any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(body) }
}

func refuse(code string, retryAfter int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		problem := api.NewProblem(code, "%s", code)
		w.Header().Set("Retry-After", fmt.Sprint(retryAfter))
		w.WriteHeader(problem.Status)
		reply(problem)(w, r)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func fromProxy(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>", status) }
}

func codeOf(err error) string {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem.Code
	}
	if err != nil {
		return "other"
	}
	return ""
}

func TestOnlyWhatIsSafeIsRepeated(t *testing.T) {
	calls := map[string]func(*Client) error{
		"read":   func(c *Client) error { _, err := c.Link(t.Context(), Ref{Code: "a"}); return err },
		"create": func(c *Client) error { _, err := c.CreateLink(t.Context(), api.NewLink{}); return err },
		"edit": func(c *Client) error {
			_, err := c.EditLink(t.Context(), Ref{Code: "a"}, api.LinkPatch{}, 0)
			return err
		},
		"delete": func(c *Client) error { return c.DeleteLink(t.Context(), Ref{Code: "a"}, false) },
		"key":    func(c *Client) error { _, err := c.CreateKey(t.Context(), api.NewKey{}); return err },
		"import": func(c *Client) error {
			_, err := c.Import(t.Context(), []api.Record{{ShortCode: "a"}, {Key: "b"}}, api.ImportQuery{})
			return err
		},
		"nameless": func(c *Client) error {
			_, err := c.Import(t.Context(), []api.Record{{}}, api.ImportQuery{})
			return err
		},
	}
	const safe = "read create import"
	for name, c := range map[string]struct {
		first http.HandlerFunc
		// Calls that are not in repeated fail with code.
		repeated, code string
	}{
		"unavailable":     {refuse(api.CodeUnavailable, 0), safe + " edit delete key nameless", ""},
		"rate limited":    {refuse(api.CodeRateLimited, 0), safe + " edit delete key nameless", ""},
		"unknown outcome": {refuse(api.CodeOutcomeUnknown, 0), safe, api.CodeOutcomeUnknown},
		"lost reply":      {hangUp, safe, api.CodeOutcomeUnknown},
		"a proxy's 503":   {fromProxy(http.StatusServiceUnavailable), safe, api.CodeOutcomeUnknown},
		"refused":         {refuse(api.CodeForbidden, 0), "", api.CodeForbidden},
		"not punt":        {fromProxy(http.StatusNotFound), "", "other"},
	} {
		for callName, call := range calls {
			client, s := start(t, 0, c.first, reply(struct{}{}))
			requests, code := 1, c.code
			if strings.Contains(c.repeated, callName) {
				requests, code = 2, ""
			}
			if err := call(client); codeOf(err) != code || len(s.seen()) != requests {
				t.Errorf("%s, %s: %d requests and %v; want %d and %q", name, callName, len(s.seen()), err, requests, code)
			}
		}
	}
}

func TestACreateKeepsItsIdempotencyKeyOnTheNextNode(t *testing.T) {
	c, s := start(t, 0, hangUp, reply(api.Link{}))
	for range 2 {
		if _, err := c.CreateLink(t.Context(), api.NewLink{}); err != nil {
			t.Fatal(err)
		}
	}
	seen := s.seen()
	key := func(i int) string { return seen[i].Header.Get("Idempotency-Key") }
	if key(0) == "" || key(1) != key(0) || key(2) == key(0) {
		t.Errorf("keys %q, %q, then %q", key(0), key(1), key(2))
	}
	if seen[1].Host == seen[0].Host || seen[2].Host != seen[1].Host {
		t.Errorf("went to %s, %s, then %s", seen[0].Host, seen[1].Host, seen[2].Host)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	for _, code := range []string{api.CodeRateLimited, api.CodeUnavailable} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			c, s := start(t, 0, refuse(code, 1), refuse(code, 0), reply(api.Link{}))
			if _, err := c.Link(t.Context(), Ref{Code: "a"}); err != nil {
				t.Fatal(err)
			}
			if waited := s.times[len(s.seen())-1].Sub(s.times[0]); waited < time.Second {
				t.Errorf("waited only %s", waited)
			}
		})
	}
}

func TestGivingUp(t *testing.T) {
	c, _ := start(t, time.Millisecond, refuse(api.CodeUnavailable, 0))
	if _, err := c.CreateLink(t.Context(), api.NewLink{}); codeOf(err) != api.CodeUnavailable {
		t.Errorf("with nothing written: %v", err)
	}
	c, _ = start(t, time.Millisecond, hangUp, refuse(api.CodeUnavailable, 0))
	if _, err := c.CreateLink(t.Context(), api.NewLink{}); codeOf(err) != api.CodeOutcomeUnknown {
		t.Errorf("after a lost reply: %v", err)
	}
	c, _ = start(t, time.Hour)
	c.urls = c.urls[:1]
	if _, err := c.CreateLink(t.Context(), api.NewLink{}); !errors.Is(err, ErrUnreachable) {
		t.Errorf("with no node: %v", err)
	}
}

func TestABatchKeepsTheBestOfItsAttempts(t *testing.T) {
	made := api.BatchResult{Link: &api.Link{}}
	failed := func(code string) api.BatchResult { return api.BatchResult{Error: api.NewProblem(code, "%s", code)} }
	results := func(r ...api.BatchResult) http.HandlerFunc { return reply(api.BatchReply{Results: r}) }
	down := failed(api.CodeUnavailable)
	c, _ := start(t, time.Millisecond,
		results(made, down, failed(api.CodeOutcomeUnknown), failed(api.CodeInvalidURL)),
		results(down, made, down, down))
	got, err := c.CreateLinks(t.Context(), make([]api.NewLink, 4))
	if err != nil || got[0].Link == nil || got[1].Link == nil ||
		got[2].Error.Code != api.CodeOutcomeUnknown || got[3].Error.Code != api.CodeInvalidURL {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestABrokenExportIsAnErrorAndIsNotStartedAgain(t *testing.T) {
	c, _ := start(t, 0, func(w http.ResponseWriter, r *http.Request) {
		reply(api.Record{LongURL: "a"})(w, r)
		w.(http.Flusher).Flush()
		hangUp(w, r)
	})
	count := 0
	err := c.Export(t.Context(), api.ListQuery{}, func(*api.Record) error { count++; return nil })
	if err == nil || !strings.Contains(err.Error(), "incomplete") || count != 1 {
		t.Errorf("%d records, then %v", count, err)
	}
}

func TestASilentNodeIsLeftForTheNext(t *testing.T) {
	c, s := start(t, 0, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, reply(api.Link{}))
	r := request{method: http.MethodGet, path: "links/a", timeout: 200 * time.Millisecond}
	if _, err := fetch[api.Link](t.Context(), c, r); err != nil || len(s.seen()) < 2 {
		t.Errorf("%d requests, %v", len(s.seen()), err)
	}
}

func TestACodeStaysInItsPlace(t *testing.T) {
	c, s := start(t, 0, reply(nil))
	if err := c.DeleteLink(t.Context(), Ref{Domain: "a&b", Code: "../users/x?y"}, false); err != nil {
		t.Fatal(err)
	}
	if got := s.seen()[0].RequestURI; got != "/api/v1/links/..%2Fusers%2Fx%3Fy?domain=a%26b" {
		t.Error(got)
	}
}
