package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

// bothReleases are compared in this order.
var bothReleases = []harness.Release{harness.FirstRelease, harness.ThisRelease}

// inOwnTime pauses a cluster except during its own rounds, so that its compactions do not run in another's time.
func inOwnTime(c *harness.Cluster, run func() float64) func() float64 {
	each := func(act func(*harness.Node)) {
		for _, n := range c.Nodes() {
			act(n)
		}
	}
	each((*harness.Node).Pause)
	return func() float64 {
		each((*harness.Node).Resume)
		defer each((*harness.Node).Pause)
		c.AwaitSettled()
		return run()
	}
}

// BenchmarkBatches sends batches of 1,000 links to three nodes, two at a time to each.
func BenchmarkBatches(b *testing.B) {
	need(b, "wrk")
	var batch api.Batch
	for i := range api.MaxBatch {
		batch.Links = append(batch.Links, api.NewLink{LongURL: target(i)})
	}
	body, err := json.Marshal(batch)
	check(b, err)
	file := filepath.Join(b.TempDir(), "batch")
	check(b, os.WriteFile(file, body, 0o644))
	var contenders []contender
	for _, release := range bothReleases {
		c := harness.Start(b, harness.Options{Release: release})
		contenders = append(contenders, contender{release.String(), inOwnTime(c, func() float64 {
			// A batch gets 200 even if its links are refused, so the links that were stored are what counts.
			before := linksIn(b, c)
			write(b, c, 6, "batch", file)
			return float64(linksIn(b, c)-before) / roundTime.Seconds()
		})})
	}
	compare(b, "Links made in batches", "a second", contenders...)
}

func linksIn(b *testing.B, c *harness.Cluster) (links uint64) {
	status, err := c.Status()
	check(b, err)
	for _, group := range status.Groups {
		links += group.Links
	}
	return links
}

// BenchmarkUncached visits many more links than the cache holds, on one node of each release.
func BenchmarkUncached(b *testing.B) {
	need(b, "wrk")
	var contenders []contender
	for _, release := range bothReleases {
		c := harness.Start(b, harness.Options{Nodes: 1, Release: release})
		file := codeFile(b, fill(b, c.Node(0), *manyLinks, target))
		contenders = append(contenders, contender{release.String(), inOwnTime(c, func() float64 {
			return generate(b, wrk(c.Node(0).VisitsURL, 64, "visit", file)).Rate
		})})
	}
	compare(b, "Redirects among many links", fmt.Sprint("a second, among ", *manyLinks), contenders...)
}

// BenchmarkMemory gives one node a million links, and visits each of them twice.
func BenchmarkMemory(b *testing.B) {
	need(b, "wrk")
	const links = 1_000_000
	c := harness.Start(b, harness.Options{Nodes: 1})
	n := c.Node(0)
	file := codeFile(b, fill(b, n, links, target))
	fmt.Printf("\nA million links were made in at most %.0f MB\n", usageOf(b, n).peakMB)
	for visits := 0; visits < 2*links; {
		visits += int(generate(b, wrk(n.VisitsURL, 64, "each", file, strconv.Itoa(visits))).Rate * roundTime.Seconds())
	}
	now := usageOf(b, n)
	fmt.Printf("After visits to all of them, the node has %.0f MB, and had at most %.0f MB\n", now.residentMB, now.peakMB)
}
