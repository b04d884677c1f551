package clustertest

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/punt/punt/cluster-test/internal/harness"
)

// The load on each node that stays up, in requests a second.
const visitRate, createRate = 300, 100

// failover is what clients saw while a leader was killed.
type failover struct {
	// resumed is how long after the kill the first write returned that was sent after it.
	resumed      time.Duration
	slowestVisit time.Duration
	// forwarded counts the visits that had to wait for another node.
	forwarded int
}

// killLeader kills the leader of a cluster's only shard group under load, and starts it again. No visit may fail, and no
// link that was acknowledged may be lost.
func killLeader(tb testing.TB, c *harness.Cluster, old links) (f failover) {
	leader := c.Leader(1)
	others := c.Others(leader)
	for _, n := range others {
		old.awaitLocal(tb, c, n)
		f.forwarded -= reads(tb, n, "forwarded")
	}
	var (
		mu       sync.Mutex
		made     = links{}
		killedAt atomic.Pointer[time.Time]
		load     errgroup.Group
	)
	ctx, stop := context.WithCancel(tb.Context())
	defer stop()
	for _, n := range others {
		load.Go(func() error {
			for pace := rate.NewLimiter(visitRate, 1); ; {
				for code, url := range old {
					if pace.Wait(ctx) != nil {
						return nil
					}
					start := time.Now()
					if err := n.Redirects(code, url); err != nil {
						return err
					}
					mu.Lock()
					f.slowestVisit = max(f.slowestVisit, time.Since(start))
					mu.Unlock()
				}
			}
		})
		load.Go(func() error {
			for i, pace := 0, rate.NewLimiter(createRate, 1); pace.Wait(ctx) == nil; i++ {
				killed := killedAt.Load()
				if code, err := n.Create(target(i)); err == nil {
					mu.Lock()
					if made[code] = target(i); killed != nil && f.resumed == 0 {
						f.resumed = time.Since(*killed)
					}
					mu.Unlock()
				}
			}
			return nil
		})
	}
	count := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(made)
	}
	awaitWrites := func() {
		want := count() + 50
		c.Await("writes go on", func() error {
			if have := count(); have < want {
				return fmt.Errorf("%d of %d were acknowledged", have, want)
			}
			return nil
		})
	}
	awaitWrites()
	now := time.Now()
	leader.Kill()
	killedAt.Store(&now)
	awaitWrites()
	stop()
	check(tb, load.Wait())
	for _, n := range others {
		f.forwarded += reads(tb, n, "forwarded")
	}

	leader.Start()
	c.AwaitSettled()
	check(tb, made.redirect(c.Nodes()...))
	return f
}

func TestKilledLeaderStopsNoRedirect(t *testing.T) {
	slow(t)
	c := harness.Start(t, harness.Options{Groups: 1, TimeScale: calm})
	if f := killLeader(t, c, create(c, c.Node(0), 20)); f.forwarded > 0 {
		t.Errorf("%d redirects waited for another node", f.forwarded)
	}
}

// BenchmarkFailover kills a leader once an iteration, so run it with -benchtime=10x.
func BenchmarkFailover(b *testing.B) {
	c := harness.Start(b, harness.Options{Groups: 1})
	old := create(c, c.Node(0), 20)
	var resumed []time.Duration
	var slowestVisit time.Duration
	for b.Loop() {
		f := killLeader(b, c, old)
		resumed, slowestVisit = append(resumed, f.resumed), max(slowestVisit, f.slowestVisit)
	}
	reportSpread(b, "write-pause", resumed)
	b.ReportMetric(slowestVisit.Seconds()*1000, "ms/worst-redirect")
}
