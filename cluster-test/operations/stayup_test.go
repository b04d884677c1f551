package operations

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/punt/punt/cluster-test/internal/disk"
	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

// awaitVisit waits until a visit is answered with a status, and returns that answer.
func awaitVisit(c *harness.Cluster, n *harness.Node, code string, status int, stale string) (reply harness.Reply) {
	c.Await(fmt.Sprintf("/%s is a %d", code, status), func() (err error) {
		if reply, err = n.Visit(code); err == nil && (reply.Status != status || reply.Header.Get("Punt-Stale") != stale) {
			err = fmt.Errorf("got %v, with Punt-Stale %q", reply, reply.Header.Get("Punt-Stale"))
		}
		return err
	})
	return reply
}

func TestStaleRedirectsOutlastTheQuorum(t *testing.T) {
	c := start(t, harness.Options{})
	n := c.Node(0)
	const links = 30
	load(t, c, links)
	editSettings(t, n, `{"stale_redirects": true}`)
	for i := range links {
		// An edit returns only when every copy has the link.
		check(t, n.Call(http.MethodPatch, "/api/v1/links/"+code(i), `{"title": "kept"}`, nil))
	}
	for _, other := range c.Others(n) {
		check(t, other.Stop())
	}
	expectStale := func() {
		t.Helper()
		awaitVisit(c, n, code(0), http.StatusFound, "true")
		for i := range links {
			check(t, n.Redirects(code(i), target(i)))
			awaitVisit(c, n, code(i), http.StatusFound, "true")
		}
		check(t, n.Call(http.MethodGet, "/-/ready", nil, nil))
		refuses(t, n, harness.Request{Method: http.MethodGet, Path: "/unknown"}, api.CodeUnavailable, "")
	}
	expectStale()

	status, err := n.Status()
	check(t, err)
	expectAdvice(t, status, "Group 0 has no quorum")
	if status.Healthy || status.Settled {
		t.Errorf("with no quorum, the status is %+v", status)
	}

	n.Kill()
	n.Start()
	expectStale()

	c.Node(1).Start()
	awaitVisit(c, n, code(0), http.StatusFound, "")
}

func TestDistantZones(t *testing.T) {
	c := start(t, harness.Options{Faulty: true, TimeScale: 2, Groups: 2, Configure: inZones("x", "y", "z")})
	for a := range 4 {
		for b := range a {
			if a%3 != b%3 {
				c.Network.Delay(a, b, 80*time.Millisecond)
			}
		}
	}
	tr := startLightTraffic(t, c, 500)
	tr.admit(c.Add(""))
	check(t, c.Node(0).Call(http.MethodPost, groupsPath, nil, nil))
	expectRing(t, c.AwaitSettled(), 1, 2, 3)
	tr.finish()
	if c.Network.Bites() == 0 {
		t.Error("nothing was delayed")
	}
}

func TestFullDisks(t *testing.T) {
	c := start(t, harness.Options{Faulty: true, Groups: 1})
	tr := startLightTraffic(t, c, 100)
	tr.stop()
	for _, n := range c.Nodes() {
		check(t, n.Control.SetDisk(disk.Condition{Full: true}))
	}
	if code, err := c.Node(0).Create(target(0)); err == nil {
		t.Errorf("%s was created with every disk full", code)
	}
	for _, n := range c.Nodes() {
		n.Kill()
		n.Start()
	}
	c.AwaitSettled()
	_, err := c.Node(0).Create(target(0))
	check(t, err)
	tr.finish()
}
