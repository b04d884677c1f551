package operations

import (
	"flag"
	"net/http"
	"testing"
	"time"

	"github.com/punt/punt/cluster-test/internal/harness"
)

var growLinks = flag.Int("links", 1_000_000, "how many links BenchmarkGrow starts with")

// BenchmarkGrow takes a cluster from 3 nodes and 3 groups to 5 and 5.
//
//	go test ./cluster-test/operations -run '^$' -bench Grow -benchtime 1x -timeout 1h -links 1000000
func BenchmarkGrow(b *testing.B) { grow(b, *growLinks, 2, []uint32{1, 2, 3, 4, 5}) }

// BenchmarkAddGroup adds a fourth group to a small cluster.
//
//	go test ./cluster-test/operations -run '^$' -bench AddGroup -benchtime 1x
func BenchmarkAddGroup(b *testing.B) { grow(b, 5000, 0, []uint32{1, 2, 3, 4}) }

// grow adds nodes and groups to a cluster with three of each, under traffic in which no request may fail.
func grow(b *testing.B, links, moreNodes int, groups []uint32) {
	const firstGroups = 3
	for range b.N {
		c := harness.Start(b, harness.Options{Groups: firstGroups, TimeScale: *timeScale})
		tr := startTraffic(b, c, links, 4, 2*time.Millisecond)
		began, visitsBefore := time.Now(), tr.visits.Load()

		for range moreNodes {
			tr.admit(c.Add(""))
		}
		for range groups[firstGroups:] {
			check(b, c.Node(0).Call(http.MethodPost, groupsPath, nil, nil))
		}
		status, err := c.Settled()
		for deadline := began.Add(30 * time.Minute); err != nil && !b.Failed() && time.Now().Before(deadline); status, err = c.Settled() {
			time.Sleep(200 * time.Millisecond)
		}
		check(b, err)

		seconds := time.Since(began).Seconds()
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(seconds, "s-to-settle")
		b.ReportMetric(float64(tr.visits.Load()-visitsBefore)/seconds, "redirects/s")
		var all, moved uint64
		for _, g := range status.Groups {
			// Slots move only to the new groups, so what those hold is what moved.
			if all += g.Links; g.ID > firstGroups {
				moved += g.Links
			}
		}
		b.ReportMetric(100*float64(moved)/float64(all), "%-of-links-moved")
		expectRing(b, status, groups...)
		tr.finish()
	}
}
