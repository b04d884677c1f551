package operations

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/punt/punt/cluster-test/internal/control"
	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

func TestExpiry(t *testing.T) {
	c := start(t, harness.Options{Nodes: 1, Groups: 1})
	n := c.Node(0)
	again := harness.Request{Method: http.MethodPost, Path: "/api/v1/links", Body: api.NewLink{ShortCode: code(0), LongURL: target(1)}}

	// Several sweeps' worth, so that one sweep has to follow another.
	const brief = 1000
	editSettings(t, n, `{"default_ttl": "1s"}`)
	load(t, c, brief)
	check(t, n.Call(http.MethodPost, "/api/v1/links", api.NewLink{ShortCode: "lasting", LongURL: target(2), TTL: "1d"}, nil))
	if reply := awaitVisit(c, n, code(0), http.StatusNotFound, ""); reply.Problem() != api.CodeExpired {
		t.Errorf("got %v, want it expired", reply)
	}
	refuses(t, n, again, api.CodeTaken, "")

	editSettings(t, n, `{"default_ttl": null, "recycle_after": "1s"}`)
	c.Await("only the lasting link is left", func() error {
		links, err := n.Links()
		if err == nil && len(links) != 1 {
			err = fmt.Errorf("there are %d", len(links))
		}
		return err
	})
	check(t, n.Redirects("lasting", target(2)))
	var link api.Link
	check(t, n.Call(again.Method, again.Path, again.Body, &link))
	if link.ExpiresAt != nil || link.Visits != 0 {
		t.Errorf("a freed code's new link is %+v, want no expiry and no visits", link)
	}
	check(t, n.Redirects(code(0), target(1)))
}

func TestALeaderWithAWrongClockFreesNoCode(t *testing.T) {
	c := start(t, harness.Options{Groups: 1, Faulty: true})
	n := c.Node(0)
	editSettings(t, n, `{"recycle_after": "1s"}`)
	check(t, n.Call(http.MethodPost, "/api/v1/links", api.NewLink{ShortCode: "printed", LongURL: target(0), TTL: "1h"}, nil))
	there := func() error { return n.Call(http.MethodGet, "/api/v1/links/printed", nil, nil) }

	// Whichever node leads thinks that the link expired long ago, and no other agrees with it.
	for i, n := range c.Nodes() {
		check(t, n.Control.SetClock(control.Skew{Offset: time.Duration(2+i) * time.Hour}))
	}
	c.Await("the leader declines to sweep", func() error {
		if !slices.ContainsFunc(c.Nodes(), func(n *harness.Node) bool { return strings.Contains(n.Log(), "clocks agree") }) {
			return errors.New("no log says so")
		}
		return nil
	})
	c.Await("the link is still there", there)

	for _, n := range c.Nodes() {
		check(t, n.Control.SetClock(control.Skew{Offset: 2 * time.Hour}))
	}
	c.Await("the code is freed once the clocks agree", func() error {
		links, err := n.Links()
		if err == nil && len(links) > 0 {
			err = errors.New("its link is there")
		}
		return err
	})
}
