package operations

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

// A node that starts again numbers its batches from 1, and the groups have seen those numbers from it before.
func TestAKilledNodeLosesNoCountThatHadShown(t *testing.T) {
	c := start(t, harness.Options{Groups: 1})
	victim, witness := c.Node(1), c.Node(0)
	load(t, c, 1)
	visitUpTo := func(from, total uint64) {
		for range total - from {
			check(t, victim.Redirects(code(0), target(0)))
		}
		c.Await(fmt.Sprint(total, " visits show"), func() error {
			var stats api.Stats
			err := witness.Call(http.MethodGet, "/api/v1/stats/"+code(0), nil, &stats)
			if err == nil && stats.Total != total {
				err = fmt.Errorf("there are %d", stats.Total)
			}
			return err
		})
	}
	visitUpTo(0, 100)
	victim.Kill()
	victim.Start()
	c.AwaitSettled()
	visitUpTo(100, 107)
}
