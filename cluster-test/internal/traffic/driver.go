package traffic

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/cluster-test/internal/model"
)

// Driver starts episodes of the workloads at a steady rate, whether or not earlier ones have ended. So a node that has
// stopped answering does not slow the traffic to the rest.
type Driver struct {
	stop context.CancelFunc
	wg   sync.WaitGroup
}

// A lane is one workload on one node.
type lane struct{ workload, node int }

// Start sends about perSecond operations a second, to all the cluster's nodes that have a process, until Stop. It sends
// moreVisits further visits a second to their --visits ports.
func Start(cluster *harness.Cluster, client *Client, seed uint64, perSecond, moreVisits int) *Driver {
	ctx, stop := context.WithCancel(context.Background())
	d, hot := &Driver{stop: stop}, newHotLinks(client)
	d.drive(ctx, cluster, hot, workloads(), rand.New(rand.NewPCG(seed, 1)), perSecond)
	if moreVisits > 0 {
		d.drive(ctx, cluster, hot, []workload{{play: throng, weight: 1, cost: throngSize, limit: 16}}, rand.New(rand.NewPCG(seed, 3)), moreVisits)
	}
	return d
}

func (d *Driver) drive(ctx context.Context, cluster *harness.Cluster, hot *hotLinks, all []workload, random *rand.Rand, perSecond int) {
	var deck []int
	for i, w := range all {
		deck = append(deck, slices.Repeat([]int{i}, w.weight)...)
	}
	d.wg.Go(func() {
		limiter := rate.NewLimiter(rate.Limit(perSecond), perSecond/20+maxCost)
		running := map[lane]chan struct{}{}
		for {
			i := deck[random.IntN(len(deck))]
			if limiter.WaitN(ctx, all[i].cost) != nil {
				return
			}
			e := &episode{Client: hot.client, hot: hot, random: rand.New(rand.NewPCG(random.Uint64(), 2))}
			if e.nodes = slices.DeleteFunc(cluster.Nodes(), func(n *harness.Node) bool { return !n.Running() }); len(e.nodes) == 0 {
				continue
			}
			e.home = e.anyNode()
			l := lane{i, e.home.Index}
			if running[l] == nil {
				running[l] = make(chan struct{}, all[i].limit)
			}
			if places := running[l]; len(places) < cap(places) {
				places <- struct{}{}
				d.wg.Go(func() {
					all[i].play(e)
					<-places
				})
			}
		}
	})
}

// Stop waits for the episodes that have started.
func (d *Driver) Stop() {
	d.stop()
	d.wg.Wait()
}

// An episode is a few related requests. The first goes to its home node.
type episode struct {
	*Client
	hot    *hotLinks
	random *rand.Rand
	nodes  []*harness.Node
	home   *harness.Node
}

func (e *episode) anyNode() *harness.Node { return e.nodes[e.random.IntN(len(e.nodes))] }

func (e *episode) chance(percent int) bool { return e.random.IntN(100) < percent }

// together sends the operations at once, each to the next node in turn, and returns them with their answers.
func (e *episode) together(ops ...model.Op) []model.Op {
	first := slices.Index(e.nodes, e.home)
	var wg sync.WaitGroup
	for i := range ops {
		wg.Go(func() { ops[i] = e.Do(e.nodes[(first+i)%len(e.nodes)], ops[i]) })
	}
	wg.Wait()
	return ops
}

// repeated is together, for one operation several times.
func (e *episode) repeated(times int, op model.Op) []model.Op {
	return e.together(slices.Repeat([]model.Op{op}, times)...)
}
