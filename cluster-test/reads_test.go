package clustertest

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/punt/punt/cluster-test/internal/harness"
)

func TestWritesShowInTheVeryNextRequest(t *testing.T) {
	slow(t)
	c := harness.Start(t, harness.Options{TimeScale: calm})
	for i := range 30 {
		code, err := c.Node(i % 3).Create(target(1))
		check(t, err)
		check(t, links{code: target(1)}.redirect(c.Nodes()...))

		check(t, edit(c.Node((i+1)%3), code, target(2)))
		check(t, links{code: target(2)}.redirect(c.Nodes()...))

		check(t, c.Node((i+2)%3).Call(http.MethodDelete, "/api/v1/links/"+code, nil, nil))
		check(t, harness.Each(c.Nodes(), func(n *harness.Node) error {
			return expect(n, get("/"+code), http.StatusNotFound, "not_found")
		}))
	}
}

// BenchmarkEdit times edits, one at a time and through each node in turn, with all nodes up.
func BenchmarkEdit(b *testing.B) {
	c := harness.Start(b, harness.Options{})
	var codes []string
	for code := range create(c, c.Node(0), 32) {
		codes = append(codes, code)
	}
	var took []time.Duration
	for i := 0; b.Loop(); i++ {
		start := time.Now()
		check(b, edit(c.Node(i%3), codes[i%len(codes)], target(100+i)))
		took = append(took, time.Since(start))
	}
	reportSpread(b, "edit", took)
}

func reportSpread(b *testing.B, what string, took []time.Duration) {
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "ms/median-"+what)
	b.ReportMetric(slices.Max(took).Seconds()*1000, "ms/worst-"+what)
}

func TestFollowerRedirectsWithoutTheNetwork(t *testing.T) {
	slow(t)
	c := harness.Start(t, harness.Options{Groups: 1, TimeScale: calm})
	follower := c.Others(c.Leader(0), c.Leader(1))[0]
	made := create(c, follower, 20)
	made.awaitLocal(t, c, follower)

	forwarded := reads(t, follower, "forwarded")
	check(t, expect(follower, get("/unknown"), http.StatusNotFound, "not_found"))
	if count := reads(t, follower, "forwarded") - forwarded; count != 1 {
		t.Errorf("a miss counted as %d forwarded reads", count)
	}

	local, forwarded := reads(t, follower, "local"), reads(t, follower, "forwarded")
	for _, n := range c.Others(follower) {
		n.Pause()
	}
	check(t, made.redirect(follower))
	local, forwarded = reads(t, follower, "local")-local, reads(t, follower, "forwarded")-forwarded
	if local != len(made) || forwarded != 0 {
		t.Errorf("%d redirects counted as %d local and %d forwarded reads", len(made), local, forwarded)
	}
}

func TestNodeLeftAloneAnswers503(t *testing.T) {
	slow(t)
	c := harness.Start(t, harness.Options{Groups: 1, TimeScale: 2})
	alone, other := c.Node(0), c.Node(1)
	add := func(code string) error {
		return other.Call(http.MethodPost, "/api/v1/links", map[string]string{"long_url": target(1), "short_code": code}, nil)
	}
	old := links{"kept": target(1), "edited": target(1), "deleted": target(1)}
	for code := range old {
		check(t, add(code))
	}
	old.awaitLocal(t, c, alone)

	// It misses three writes, and wakes to find the others gone.
	alone.Pause()
	var writes errgroup.Group
	writes.Go(func() error { return add("created") })
	writes.Go(func() error { return edit(other, "edited", target(2)) })
	writes.Go(func() error { return other.Call(http.MethodDelete, "/api/v1/links/deleted", nil, nil) })
	check(t, writes.Wait())
	for _, n := range c.Others(alone) {
		n.Kill()
	}
	alone.Resume()

	var requests errgroup.Group
	for _, request := range []harness.Request{
		get("/edited"), get("/deleted"), get("/created"), get("/unknown"), get("/api/v1/links/edited"),
		get(alone.VisitsURL + "/edited"), post(fmt.Sprintf(`{"long_url": %q, "short_code": "refused"}`, target(3))),
	} {
		requests.Go(func() error { return expect(alone, request, http.StatusServiceUnavailable, "unavailable") })
	}
	check(t, requests.Wait())
	if alone.Call(http.MethodGet, "/-/ready", nil, nil) == nil {
		t.Error("it says that it is ready")
	}

	other.Start()
	c.Await("it is ready with a second node", alone.Ready)
	check(t, links{"kept": target(1), "edited": target(2), "created": target(1)}.redirect(alone))
	check(t, expect(alone, get("/deleted"), http.StatusNotFound, "not_found"))
	check(t, expect(alone, get("/refused"), http.StatusNotFound, "not_found"))
}
