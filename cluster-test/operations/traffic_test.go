package operations

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

const batchSize = 1000

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func code(i int) string   { return fmt.Sprint("link", i) }
func target(i int) string { return fmt.Sprint("https://example.org/articles/", i) }

// load creates the links from 0 up to count.
func load(tb testing.TB, c *harness.Cluster, count int) {
	var batches errgroup.Group
	batches.SetLimit(3)
	for start := 0; start < count; start += batchSize {
		batches.Go(func() error {
			var batch api.Batch
			for i := start; i < min(count, start+batchSize); i++ {
				batch.Links = append(batch.Links, api.NewLink{ShortCode: code(i), LongURL: target(i)})
			}
			var reply api.BatchReply
			nodes := c.Nodes()
			if err := nodes[start/batchSize%len(nodes)].Call(http.MethodPost, "/api/v1/links:batch", batch, &reply); err != nil {
				return err
			}
			if i := slices.IndexFunc(reply.Results, func(r api.BatchResult) bool { return r.Error != nil }); i >= 0 {
				return reply.Results[i].Error
			}
			return nil
		})
	}
	check(tb, batches.Wait())
}

// traffic visits, creates and edits links through the nodes that are in its rotation, as a load balancer would. Any
// redirect that fails or is out of date fails the test.
type traffic struct {
	tb      testing.TB
	cluster *harness.Cluster
	links   int
	// stop ends the traffic, once it has been seen to get through.
	stop func()
	// crashing is set while writes may fail, because nodes are being killed.
	crashing               atomic.Bool
	visits, creates, edits atomic.Int64

	mu       sync.Mutex
	rotation []*harness.Node
	busy     map[*harness.Node]*sync.WaitGroup
	created  map[string]string
}

// startTraffic loads some links and then starts the traffic, with a number of visitors who rest between visits.
func startTraffic(tb testing.TB, c *harness.Cluster, links, visitors int, rest time.Duration) *traffic {
	load(tb, c, links)
	edited, err := c.Nodes()[0].Create(target(0))
	check(tb, err)
	tr := &traffic{tb: tb, cluster: c, links: links, busy: map[*harness.Node]*sync.WaitGroup{}, created: map[string]string{edited: ""}}
	tr.admit(c.Nodes()...)

	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	halt := func() { cancel(); workers.Wait() }
	tb.Cleanup(halt)
	tr.stop = func() {
		if ctx.Err() == nil {
			tr.awaitProgress()
			halt()
		}
	}
	repeat := func(rest time.Duration, work func() error) {
		workers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(rest) {
				if err := work(); err != nil {
					tb.Errorf("at %s: %v", time.Now().Format(time.StampMilli), err)
					return
				}
			}
		})
	}
	for range visitors {
		repeat(rest, tr.visit)
	}
	repeat(25*time.Millisecond, tr.create)
	repeat(100*time.Millisecond, func() error { return tr.edit(edited) })
	return tr
}

func startLightTraffic(t *testing.T, c *harness.Cluster, links int) *traffic {
	return startTraffic(t, c, links, 2, 10*time.Millisecond)
}

// admit puts nodes into the rotation once they say that they are ready.
func (tr *traffic) admit(nodes ...*harness.Node) {
	for _, n := range nodes {
		tr.cluster.Await(n.Name+" is ready", func() error { return n.Call(http.MethodGet, "/-/ready", nil, nil) })
		tr.mu.Lock()
		tr.rotation, tr.busy[n] = append(tr.rotation, n), new(sync.WaitGroup)
		tr.mu.Unlock()
	}
}

// withdraw takes a node out of the rotation, and waits for the requests that it has.
func (tr *traffic) withdraw(n *harness.Node) {
	tr.mu.Lock()
	tr.rotation = slices.DeleteFunc(tr.rotation, func(other *harness.Node) bool { return other == n })
	busy := tr.busy[n]
	tr.mu.Unlock()
	busy.Wait()
}

func (tr *traffic) onAny(request func(*harness.Node) error) error {
	tr.mu.Lock()
	n := tr.rotation[rand.IntN(len(tr.rotation))]
	busy := tr.busy[n]
	busy.Add(1)
	tr.mu.Unlock()
	defer busy.Done()
	return request(n)
}

func (tr *traffic) expect(code, url string) error {
	err := tr.onAny(func(n *harness.Node) error { return n.Redirects(code, url) })
	if err == nil {
		tr.visits.Add(1)
	}
	return err
}

func (tr *traffic) visit() error {
	i := rand.IntN(tr.links)
	return tr.expect(code(i), target(i))
}

// write makes a request that points a code at a new URL, and then expects that URL of any node.
func (tr *traffic) write(request func(n *harness.Node, url string) (code string, err error)) error {
	url, code, excused := target(rand.Int()), "", tr.crashing.Load()
	err := tr.onAny(func(n *harness.Node) (err error) {
		code, err = request(n, url)
		return err
	})
	if err != nil && (excused || tr.crashing.Load()) {
		return nil
	} else if err != nil {
		return err
	}
	return tr.expect(code, url)
}

func (tr *traffic) create() error {
	return tr.write(func(n *harness.Node, url string) (string, error) {
		code, err := n.Create(url)
		if err == nil {
			tr.mu.Lock()
			tr.created[code] = url
			tr.mu.Unlock()
			tr.creates.Add(1)
		}
		return code, err
	})
}

func (tr *traffic) edit(code string) error {
	return tr.write(func(n *harness.Node, url string) (string, error) {
		err := n.Call(http.MethodPatch, "/api/v1/links/"+code, api.LinkPatch{LongURL: api.Some(url)}, nil)
		if err == nil {
			tr.edits.Add(1)
		}
		return code, err
	})
}

// awaitProgress waits for one more success of each kind. A worker that has failed the test makes no more.
func (tr *traffic) awaitProgress() {
	for kind, count := range map[string]*atomic.Int64{"visit": &tr.visits, "create": &tr.creates, "edit": &tr.edits} {
		before := count.Load()
		tr.cluster.Await("another "+kind+" has succeeded", func() error {
			if count.Load() == before && !tr.tb.Failed() {
				return fmt.Errorf("there have been %d", before)
			}
			return nil
		})
	}
}

// finish stops the traffic, and checks that every link is listed once.
func (tr *traffic) finish() {
	tr.tb.Helper()
	tr.stop()
	links, err := tr.cluster.Nodes()[0].Links()
	check(tr.tb, err)
	listed := map[string]string{}
	for _, link := range links {
		listed[link.ShortCode] = link.LongURL
	}
	if len(listed) != len(links) {
		tr.tb.Errorf("%d links are listed twice", len(links)-len(listed))
	}
	for i := range tr.links {
		tr.created[code(i)] = target(i)
	}
	for code, url := range tr.created {
		if got, ok := listed[code]; !ok || url != "" && got != url {
			tr.tb.Fatalf("%s is listed as %q, want %q", code, got, url)
		}
	}
}

// expectCounted waits until the links' totals add up to the visits that were made. It holds only if no node was killed.
func (tr *traffic) expectCounted() {
	tr.tb.Helper()
	tr.cluster.Await("every visit is counted once", func() error {
		links, err := tr.cluster.Nodes()[0].Links()
		var counted int64
		for _, link := range links {
			counted += int64(link.Visits)
		}
		if err == nil && counted != tr.visits.Load() {
			err = fmt.Errorf("%d of %d are counted", counted, tr.visits.Load())
		}
		return err
	})
}
