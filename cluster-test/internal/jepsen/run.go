// Package jepsen puts the stages together: it starts a cluster and its traffic, plays faults, heals, checks the history
// and the replicas, and reports.
package jepsen

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/punt/punt/cluster-test/internal/faults"
	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/cluster-test/internal/model"
	"github.com/punt/punt/cluster-test/internal/report"
	"github.com/punt/punt/cluster-test/internal/traffic"
)

const (
	// checkTimeout is for one link.
	checkTimeout = time.Minute
	// maxShown bounds the violations in a test's output. The summary has them all.
	maxShown = 5
)

// Options describes a run.
type Options struct {
	// Cluster is always Faulty.
	Cluster harness.Options
	// Seed decides the faults and the traffic, but not how the processes interleave.
	Seed uint64
	// Rate is the operations sent a second. At 0, there are only those that the test sends through Run.Client.
	Rate int
	// MoreVisits is the visits a second that go to the nodes' --visits ports, on top of Rate.
	MoreVisits int
	// Prepare, unless it is nil, runs before the traffic starts. The links that it makes are not checked.
	Prepare func(*harness.Cluster)
	// Feed adds a reader of the feed and a webhook, and checks what they get. It needs a cluster of format 2.
	Feed bool
	// Keep saves the report of a run that passed too.
	Keep bool
	// Brief leaves the history, which may be large, out of the report of a run that passed.
	Brief bool
}

// Run is a cluster under test. It belongs to the test's goroutine.
type Run struct {
	*faults.Scene
	Client *traffic.Client

	tb      testing.TB
	options Options
	started time.Time
	driver  *traffic.Driver
	feed    *traffic.Follower
	report  report.Run
	checked bool
	// prepared has the codes of the links that Prepare made.
	prepared map[string]bool
}

// Start forms a cluster and starts its traffic. If the test fails, even before Finish, the history is checked and saved.
func Start(tb testing.TB, options Options) *Run {
	tb.Helper()
	options.Cluster.Faulty = true
	harness.Punt(tb) // Some faults run its commands, so it is built before the traffic starts.
	scene := faults.NewScene(harness.Start(tb, options.Cluster), options.Seed)
	r := &Run{Scene: scene, Client: traffic.NewClient(scene.Lease()), tb: tb, options: options, started: time.Now()}
	r.report.Seed = options.Seed
	tb.Cleanup(r.close)
	if options.Prepare != nil {
		options.Prepare(r.Cluster)
		r.prepared = map[string]bool{}
		for _, link := range List(r.Cluster) {
			r.prepared[link.Code] = true
		}
	}
	if options.Feed {
		r.feed = traffic.Follow(r.Cluster)
		tb.Cleanup(r.feed.Close)
	}
	if options.Rate > 0 {
		r.driver = traffic.Start(r.Cluster, r.Client, options.Seed, options.Rate, options.MoreVisits)
		r.AwaitProgress()
	}
	return r
}

// Finish heals the cluster, requires it to settle and make progress, and checks everything.
func (r *Run) Finish() report.Totals {
	r.tb.Helper()
	r.Settle()
	if r.driver != nil {
		r.AwaitProgress()
	}
	r.stopTraffic()
	if err := r.Client.ReadBack(r.Nodes()); err != nil {
		r.tb.Fatalf("reading back after healing: %v", err)
	}
	listing := slices.DeleteFunc(List(r.Cluster), func(link model.Listed) bool { return r.prepared[link.Code] })
	violations := model.CheckListing(r.Client.History(), listing)
	if r.feed != nil {
		more, events := r.feed.Check(r.Client.History())
		r.tb.Logf("the reader of the feed got %d events", events)
		violations = append(violations, more...)
	}
	r.check(violations)
	if !r.tb.Failed() {
		r.checkCounts()
	}
	if !r.tb.Failed() {
		CompareReplicas(r.tb, r.Scene)
	}
	return r.report.Totals()
}

// List returns every link that a cluster holds.
func List(c *harness.Cluster) (listing []model.Listed) {
	c.Await("the links are listed", func() error {
		links, err := c.Nodes()[0].Links()
		for _, link := range links {
			listing = append(listing, model.Listed{Code: link.ShortCode, URL: link.LongURL})
		}
		return err
	})
	return listing
}

// Settle heals the cluster, and waits until it has nothing left to do.
func (r *Run) Settle() {
	r.tb.Helper()
	r.Await("the cluster has settled after healing", func() error {
		r.heal()
		_, err := r.Settled()
		return err
	})
}

func (r *Run) heal() {
	r.tb.Helper()
	if err := r.Heal(); err != nil {
		r.tb.Fatal(err)
	}
}

// AwaitProgress waits until each node has served a create, an edit and a redirect that were sent from now on.
func (r *Run) AwaitProgress() {
	r.tb.Helper()
	since := r.Client.Now()
	r.Await("every node makes progress", func() (err error) {
		// A node may meet the damage of a full disk only after the disk has room again.
		r.heal()
		for _, n := range r.Nodes() {
			for _, kind := range []model.Kind{model.Generate, model.Edit, model.Visit} {
				if r.successes(since, func(op model.Op) bool { return op.Kind == kind && op.Node == n.Index && !op.VisitsPort }) == 0 {
					err = errors.Join(err, fmt.Errorf("no %s has succeeded on %v", kind, n))
				}
			}
		}
		return err
	})
}

// successes counts the matching operations that were sent after a time, and have succeeded.
func (r *Run) successes(since time.Duration, match func(model.Op) bool) (count int) {
	history := r.Client.History()
	for i := len(history) - 1; i >= 0 && history[i].Return >= since; i-- {
		if op := history[i]; op.Call >= since && op.Outcome == model.OK && match(op) {
			count++
		}
	}
	return count
}

func (r *Run) stopTraffic() {
	r.report.Time = cmp.Or(r.report.Time, r.Client.Now())
	if r.driver != nil {
		r.driver.Stop()
	}
}

func (r *Run) check(more []model.Violation) {
	r.tb.Helper()
	r.checked, r.report.History = true, r.Client.History()
	r.report.Violations, r.report.Checked = model.Check(r.report.History, checkTimeout)
	r.report.Violations = append(r.report.Violations, more...)
	for _, v := range r.report.Violations[:min(len(r.report.Violations), maxShown)] {
		r.tb.Error(v)
	}
}

func (r *Run) close() {
	if !r.checked {
		for _, n := range r.Nodes() {
			n.Kill()
		}
		r.stopTraffic()
		r.check(nil)
	}
	r.tb.Log(r.report.Totals())
	if !r.tb.Failed() && !r.options.Keep {
		return
	}
	if err := errors.Join(os.RemoveAll(r.ResultsDir()), r.report.Save(r.ResultsDir(), r.started, r.tb.Failed() || !r.options.Brief)); err != nil {
		r.tb.Error(err)
	}
	r.tb.Logf("SEED=%d; the report is in %s", r.options.Seed, r.ResultsDir())
}
