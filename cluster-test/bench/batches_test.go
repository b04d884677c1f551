package bench

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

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
	for _, release := range []harness.Release{harness.FirstRelease, harness.ThisRelease} {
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
