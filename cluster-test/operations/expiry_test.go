package operations

import (
	"fmt"
	"net/http"
	"testing"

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
