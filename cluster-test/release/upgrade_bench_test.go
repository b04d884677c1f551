package release

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/rpc/api"
)

var (
	upgradeLinks     = flag.Int("links", 1_000_000, "how many links BenchmarkUpgrade starts with")
	upgradeRedirects = flag.Int("redirects", 1000, "how many redirects a second BenchmarkUpgrade asks for")
)

const (
	// stepTimeout is how long one step of an upgrade may take.
	stepTimeout = 10 * time.Minute
	// calmSeconds is how many seconds' worth of redirects come before the upgrade, and after it.
	calmSeconds = 5
	visitors    = 64
	importBatch = 1000
)

// BenchmarkUpgrade takes three nodes from the first release to this one, by the steps in docs/upgrades.md. No redirect may
// fail meanwhile, and every link and every visit must be there afterwards.
//
//	go test ./cluster-test/release -run '^$' -bench Upgrade -benchtime 1x -timeout 0 -links 1000000
func BenchmarkUpgrade(b *testing.B) {
	for range b.N {
		u := &upgrade{b: b, Cluster: harness.Start(b, harness.Options{Release: harness.FirstRelease}), served: make([]atomic.Uint64, *upgradeLinks)}
		fmt.Printf("%-34s %9s %10s %9s\n", "step", "seconds", "redirects", "slowest")
		u.step(fmt.Sprint("import ", len(u.served), " links"), u.load)
		stop := u.startVisitors()
		u.step("serve on the first release", u.serveCalmly)

		began, before := time.Now(), u.redirects.Load()
		for i, n := range u.Nodes() {
			u.restart(n, i == len(u.Nodes())-1)
		}
		took, redirects := time.Since(began), u.redirects.Load()-before
		fmt.Printf("%-34s %9.2f %10d\n", "the whole upgrade", took.Seconds(), redirects)

		u.step("serve on this release", u.serveCalmly)
		stop()
		u.step("punt verify", func() { u.until("the replicas are sound and equal", u.Node(0).Verify) })
		u.step("compare every link and count", func() { u.Await("every link has its target and its visits", u.compare) })
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(took.Seconds(), "s-to-upgrade")
		b.ReportMetric(float64(redirects)/took.Seconds(), "redirects/s")
	}
}

// upgrade is a cluster behind a load balancer.
type upgrade struct {
	*harness.Cluster
	b *testing.B
	// served counts the redirects of each link, and redirects those of all.
	served    []atomic.Uint64
	redirects atomic.Int64
	// rotation has a lock for each node. A visit shares it, and a restart holds it to keep visits away from the node.
	rotation [3]sync.RWMutex

	mu sync.Mutex
	// slowest is the longest that a redirect has taken in the present step.
	slowest time.Duration
}

// numbered returns the link with a number, as it is imported.
func numbered(i int) api.Record {
	return api.Record{
		ShortCode: fmt.Sprint("link", i), LongURL: fmt.Sprintf("https://www.site%03d.example/articles/%d?from=%x", i%1000, i, uint64(i)*0x9e3779b97f4a7c15),
		Visits: uint64(1 + i%997), Bots: uint64(i % 7),
	}
}

// step times some work, and prints a line about it.
func (u *upgrade) step(name string, work func()) time.Duration {
	began, before := time.Now(), u.redirects.Load()
	work()
	took := time.Since(began)
	u.mu.Lock()
	defer u.mu.Unlock()
	fmt.Printf("%-34s %9.2f %10d %9v\n", name, took.Seconds(), u.redirects.Load()-before, u.slowest.Round(time.Millisecond))
	u.slowest = 0
	return took
}

// until is Await for a step that may take long. It gives up once a redirect has failed.
func (u *upgrade) until(what string, check func() error) {
	for deadline := time.Now().Add(stepTimeout); ; time.Sleep(50 * time.Millisecond) {
		switch err := check(); {
		case u.b.Failed():
			u.b.FailNow()
		case err == nil:
			return
		case time.Now().After(deadline):
			u.b.Fatalf("waited %v until %s: %v", stepTimeout, what, err)
		}
	}
}

// load imports the links. An import is safe to repeat, which it must be after an election.
func (u *upgrade) load() {
	var batches errgroup.Group
	batches.SetLimit(len(u.Nodes()))
	for start := 0; start < len(u.served); start += importBatch {
		batches.Go(func() error {
			var lines strings.Builder
			count := min(importBatch, len(u.served)-start)
			for i := range count {
				fmt.Fprintf(&lines, "%s\n", must(json.Marshal(numbered(start+i))))
			}
			return harness.Eventually(func() error {
				var reply api.ImportReply
				err := u.Node(start/importBatch%len(u.Nodes())).Call(http.MethodPost, "/api/v1/import", lines.String(), &reply)
				if err == nil && reply.Added+reply.Existing != count {
					err = fmt.Errorf("%d of %d links were refused", reply.Refused, count)
				}
				return err
			})
		})
	}
	if err := batches.Wait(); err != nil {
		u.b.Fatal(err)
	}
	u.until("the cluster has settled", u.settled)
}

func (u *upgrade) settled() error {
	_, err := u.Settled()
	return err
}

// startVisitors follows random links at a steady rate, until stop is called. No request is repeated.
func (u *upgrade) startVisitors() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	pace := rate.NewLimiter(rate.Limit(*upgradeRedirects), visitors)
	var running sync.WaitGroup
	for range visitors {
		running.Go(func() {
			for pace.Wait(ctx) == nil {
				if err := u.visit(rand.IntN(len(u.served))); err != nil {
					u.b.Errorf("at %s: %v", time.Now().Format(time.StampMilli), err)
					return
				}
			}
		})
	}
	stop = func() { cancel(); running.Wait() }
	u.b.Cleanup(stop)
	return stop
}

func (u *upgrade) visit(i int) error {
	at := rand.IntN(len(u.rotation))
	for !u.rotation[at].TryRLock() {
		at = rand.IntN(len(u.rotation))
	}
	defer u.rotation[at].RUnlock()
	link, began := numbered(i), time.Now()
	if err := u.Node(at).Redirects(link.ShortCode, link.LongURL); err != nil {
		return err
	}
	u.served[i].Add(1)
	u.redirects.Add(1)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.slowest = max(u.slowest, time.Since(began))
	return nil
}

func (u *upgrade) serveCalmly() {
	enough := u.redirects.Load() + int64(calmSeconds**upgradeRedirects)
	u.until("enough redirects have been served", func() error {
		if missing := enough - u.redirects.Load(); missing > 0 {
			return fmt.Errorf("%d are missing", missing)
		}
		return nil
	})
}

// restart upgrades one node. It is out of the rotation from just before its SIGTERM until it says that it is ready. The
// format must switch once the last node is back.
func (u *upgrade) restart(n *harness.Node, last bool) {
	answers := func(path string) func() error { return func() error { return n.Call(http.MethodGet, path, nil, nil) } }
	u.step(fmt.Sprint(n, ": wait until it can stop"), func() { u.until("it can stop", func() error { return n.Command("node", "can-stop", n.Name).Run() }) })
	u.rotation[n.Index].Lock()
	u.step(fmt.Sprint(n, ": stop"), func() {
		if err := n.Stop(); err != nil {
			u.b.Fatal(err)
		}
	})
	u.step(fmt.Sprint(n, ": start"), func() {
		n.Restart(harness.ThisRelease)
		u.until("it listens", answers("/-/live"))
	})
	switching := u.step(fmt.Sprint(n, ": become ready"), func() { u.until("it is ready", answers("/-/ready")) })
	u.rotation[n.Index].Unlock()
	if last {
		switching += u.step("switch the format", func() { u.until("the format is the newest", func() error { return u.AtFormat(store.Format) }) })
		u.b.ReportMetric(switching.Seconds(), "s-to-switch")
	}
	u.step(fmt.Sprint(n, ": catch up and settle"), func() { u.until("the cluster has settled", u.settled) })
	if last && switching > u.Scaled(switchTime) {
		u.b.Errorf("the switch took %v", switching)
	}
}

// compare lists all links. Each must be there once, with the visits that it was imported with and those served since.
func (u *upgrade) compare() error {
	listed := make([]bool, len(u.served))
	for query := ""; ; {
		var page api.LinkList
		if err := u.Node(0).Call(http.MethodGet, "/api/v1/links?limit=1000"+query, nil, &page); err != nil {
			return err
		}
		for _, got := range page.Links {
			i, err := strconv.Atoi(strings.TrimPrefix(got.ShortCode, "link"))
			if err != nil || i >= len(listed) || listed[i] {
				return errors.New("the list has " + got.ShortCode + " once too often")
			}
			listed[i] = true
			want := numbered(i)
			if want.Visits += u.served[i].Load(); got.LongURL != want.LongURL || got.Visits != want.Visits || got.Bots != want.Bots {
				return fmt.Errorf("%s leads to %s, and has %d visits and %d by bots; want %s, %d and %d",
					got.ShortCode, got.LongURL, got.Visits, got.Bots, want.LongURL, want.Visits, want.Bots)
			}
		}
		if page.Next == nil {
			break
		}
		query = "&cursor=" + *page.Next
	}
	if i := slices.Index(listed, false); i >= 0 {
		return fmt.Errorf("%s is missing", numbered(i).ShortCode)
	}
	return nil
}
