package bench

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/punt/punt/cluster-test/internal/harness"
)

var manyLinks = flag.Int("links", 10_000_000, "the links in BenchmarkManyLinks")

// warmUpVisits is more than a node's groups leave unfolded. Until that backlog is full, redirects do not pay for folding.
const warmUpVisits = 600_000

// BenchmarkManyLinks gives one node of each release far more links than its cache holds.
func BenchmarkManyLinks(b *testing.B) {
	need(b, "wrk")
	var redirects, creates []contender
	var clusters []*harness.Cluster
	for _, release := range []harness.Release{harness.FirstRelease, harness.ThisRelease} {
		c, start := harness.Start(b, harness.Options{Nodes: 1, Release: release}), time.Now()
		n, count, name := c.Node(0), *manyLinks, release.String()
		file := codeFile(b, fill(b, n, count, target))
		filled, peak := time.Since(start), usageOf(b, n).peakMB
		check(b, n.Stop())
		disk := diskBytes(b, n)
		start = time.Now()
		n.Start()
		c.Await("ready after a restart", n.Ready)
		fmt.Printf("\n%d links on one node of %s: made in %v with at most %.0f MB; %d bytes of disk each; ready %v after a restart\n",
			count, name, filled.Round(time.Second), peak, disk/int64(count), time.Since(start).Round(10*time.Millisecond))
		redirect := inOwnTime(c, func() float64 { return generate(b, wrk(n.VisitsURL, 64, "visit", file)).Rate })
		redirects = append(redirects, contender{name, inPageCache(b, n, redirect)})
		creates = append(creates, contender{name, inPageCache(b, n, inOwnTime(c, func() float64 { return create(b, c, 256).Rate }))})
		clusters = append(clusters, c)
	}
	compare(b, "Creates among many links", "a second", creates...)
	for _, c := range redirects {
		for visits := 0.0; visits < warmUpVisits && !b.Failed(); {
			visits += c.run() * roundTime.Seconds()
		}
	}
	compare(b, "Redirects among many links", "a second", redirects...)
	for i, c := range clusters {
		fmt.Printf("  %-24s at most %.0f MB of memory\n", redirects[i].name, usageOf(b, c.Node(0)).peakMB)
	}
}

// inPageCache reads a paused node's files before each of its rounds. A virtual machine may evict pages that are idle, and
// the round would then measure the disk.
func inPageCache(b *testing.B, n *harness.Node, run func() float64) func() float64 {
	return func() float64 {
		check(b, filepath.WalkDir(n.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				_, err = os.ReadFile(path)
			}
			return err
		}))
		return run()
	}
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

func BenchmarkGroups(b *testing.B) {
	need(b, "wrk")
	for _, groups := range []int{1, 3, 8, 16} {
		b.Run(fmt.Sprint(groups), func(b *testing.B) {
			c := harness.Start(b, harness.Options{Groups: groups})
			var cpu, memory float64
			for _, n := range c.Nodes() {
				cpu -= usageOf(b, n).cpuSeconds
			}
			time.Sleep(2 * *roundTime)
			for _, n := range c.Nodes() {
				now := usageOf(b, n)
				cpu, memory = cpu+now.cpuSeconds, memory+now.residentMB
			}
			nodes := float64(len(c.Nodes()))
			fmt.Printf("\n%d groups, idle: %.1f%% of a core and %.0f MB a node", groups, 100*cpu/nodes/(2*roundTime.Seconds()), memory/nodes)
			compare(b, fmt.Sprintf("Creates with %d groups", groups), "a second", contender{"256 writers", func() float64 { return create(b, c, 256).Rate }})
		})
	}
}
