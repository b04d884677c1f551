package counts

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/fsm/visits"
	"github.com/punt/punt/node/internal/service/visitor"
	"github.com/punt/punt/node/internal/testkit/geoiptest"
	"github.com/punt/punt/node/internal/testkit/leaktest"
)

const (
	firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0"
	iPhone  = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

// groups models three shard groups as AddCounts sees them, behind a network that can misbehave.
type groups struct {
	Router
	mu     sync.Mutex
	turn   uint32 // Slot s belongs to group 1 + (s+turn)%3.
	marks  map[uint32]uint64
	counts map[string]*pb.Counts
	// stuck is a group that never answers.
	stuck uint32
	// faults, if set, decides which commands are lost, delayed or unanswered, and when slots move.
	faults  *rand.Rand
	delayed []func()
	largest int
	// state is the cluster's, and singles is the visits that were kept one by one.
	state   *meta.State
	singles []visits.Visit
}

func newGroups() *groups {
	return &groups{marks: map[uint32]uint64{}, counts: map[string]*pb.Counts{}, state: meta.Empty()}
}

// atFormat returns groups of a cluster that has a format.
func atFormat(format uint32) *groups {
	g := newGroups()
	g.state.Cluster.Format = format
	return g
}

func (g *groups) GroupOf(slot uint32) uint32 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return 1 + (slot+g.turn)%3
}

func (g *groups) WriteGroup(ctx context.Context, group uint32, c *pb.Command) (*pb.Result, error) {
	if group == g.stuck {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.largest = max(g.largest, proto.Size(c))
	add := proto.CloneOf(c.GetAddCounts())
	if g.faults != nil {
		switch g.faults.IntN(8) {
		case 0:
			g.apply(group, add)
			return nil, errors.New("the answer was lost")
		case 1:
			g.delayed = append(g.delayed, func() { g.apply(group, add) })
			return &pb.Result{Status: pb.Status_UNKNOWN}, nil
		case 2:
			g.turn++
		case 3:
			for _, apply := range g.delayed {
				apply()
			}
			g.delayed = nil
		}
	}
	return g.apply(group, add), nil
}

func (g *groups) apply(group uint32, add *pb.AddCounts) *pb.Result {
	result, taken := &pb.Result{}, map[uint32]bool{}
	singles, err := visits.Unpack(add.Block)
	if err != nil || len(singles) > 0 && g.state.Format() < 2 {
		return &pb.Result{Status: pb.Status_INVALID}
	}
	deltas := slices.Clone(add.Links)
	for _, v := range singles {
		deltas = append(deltas, &pb.LinkCounts{Code: v.Code, Counts: &pb.Counts{}})
		visits.NoteVisit(deltas[len(deltas)-1].Counts, &v)
	}
	for i, l := range deltas {
		slot := topology.LinkSlot(l.Domain, l.Code)
		if 1+(slot+g.turn)%3 != group {
			result.Refused = append(result.Refused, slot)
		} else if taken[slot] || g.marks[slot] < add.Mark.Sequence {
			taken[slot], g.marks[slot] = true, add.Mark.Sequence
			if g.counts[l.Code] == nil {
				g.counts[l.Code] = &pb.Counts{}
			}
			visits.Add(g.counts[l.Code], l.Counts)
			if i >= len(add.Links) {
				g.singles = append(g.singles, singles[i-len(add.Links)])
			}
		}
	}
	return result
}

func (g *groups) of(l *pb.Link) *pb.Counts {
	g.mu.Lock()
	defer g.mu.Unlock()
	return proto.CloneOf(g.counts[l.Code])
}

func config(g *groups) Config {
	return Config{
		Node: "a", Boot: 1, Router: g, Meta: func() *meta.State { return g.state }, TimeScale: func() float64 { return 1 },
		Now: time.Now, Logger: slog.New(slog.DiscardHandler),
	}
}

// open starts a counter that flushes at each tick. A tick of an hour leaves all flushing to Close.
func open(t testing.TB, c Config, tick time.Duration) *Counter {
	t.Helper()
	counter, err := start(c, pace{tick: tick, silence: time.Minute, linger: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	return counter
}

// identifier returns a function that works out a visitor from a user agent and an address.
func identifier(t testing.TB) func(agent, addr string) link.Visitor {
	id, err := visitor.New(geoiptest.Write(t))
	if err != nil {
		t.Fatal(err)
	}
	return func(agent, addr string) link.Visitor {
		return id.Identify(&visitor.Request{Method: http.MethodGet, UserAgent: agent, Addr: netip.MustParseAddr(addr)})
	}
}

func numbered(i int) *pb.Link {
	return &pb.Link{Code: fmt.Sprint("code", i), Origin: uint64(i + 1), User: "admin"}
}

func value(c prometheus.Counter) uint64 {
	var m dto.Metric
	_ = c.Write(&m)
	return uint64(m.GetCounter().GetValue())
}

func listed(list []*pb.Tally) map[string]uint64 {
	byName := map[string]uint64{}
	for _, t := range list {
		byName[t.Name] = t.Visits
	}
	return byName
}
