package metadata

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/failure"
	"github.com/punt/punt/rpc/peerpb"
)

// group stands for the meta group as a follower sees it: a leader's log, and a local replica that learns of a commit only
// when the next entry arrives. It notes each call that would cross the network.
type group struct {
	t *testing.T

	leased, leads, cutOff bool
	// onWrite may fail a write, or change the group just before it.
	onWrite func() error
	// invalid has the state machine refuse every write.
	invalid bool

	mu sync.Mutex
	// revisions holds the revision after each log entry, and applied is the index that the local replica has reached.
	revisions  []uint64
	applied    uint64
	calls      []string
	conflicted uint64
	// changed is closed by the next commit.
	changed chan struct{}
}

func inGroup(t *testing.T, name string, test func(*Client, *group)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			g := &group{t: t, revisions: []uint64{0, 1}, applied: 1, changed: make(chan struct{}), onWrite: func() error { return nil }}
			c := New(Config{Node: node{g}, Replica: func() Replica { return g }, Router: g, Clock: clock.System{}})
			defer c.Close()
			test(c, g)
		})
	})
}

// commit appends an entry that raises the revision by 0 or 1, and returns its index.
func (g *group) commit(raise uint64) uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.applied = uint64(len(g.revisions) - 1)
	g.revisions = append(g.revisions, g.revisions[g.applied]+raise)
	close(g.changed)
	g.changed = make(chan struct{})
	return g.applied + 1
}

// conflict appends an update that is refused because another came first.
func (g *group) conflict() uint64 {
	index := g.commit(0)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.conflicted = index
	return index
}

func (g *group) LastConflict() uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.conflicted
}

func (g *group) note(call ...any) *peerpb.FloorReply {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls = append(g.calls, fmt.Sprint(call...))
	last := len(g.revisions) - 1
	return &peerpb.FloorReply{Index: uint64(last), Revision: g.revisions[last]}
}

func (g *group) expectCalls(want string) {
	g.t.Helper()
	if got := strings.Join(g.calls, ", "); got != want {
		g.t.Errorf("the calls were %q, want %q", got, want)
	}
}

func (g *group) expectRevision(state *meta.State, err error) func(uint64) {
	return func(want uint64) {
		g.t.Helper()
		if err != nil || state.Revision != want {
			g.t.Errorf("got %+v, %v; want revision %d", state, err, want)
		}
	}
}

func (g *group) expectError(err, want error) {
	g.t.Helper()
	if !errors.Is(err, want) || errors.Is(err, failure.ErrUnknown) && errors.Is(err, failure.ErrUnavailable) {
		g.t.Errorf("got %v, want %v", err, want)
	}
}

func (g *group) Meta() *meta.State {
	g.mu.Lock()
	defer g.mu.Unlock()
	return &meta.State{Revision: g.revisions[g.applied]}
}

func (g *group) LeasedAt(time.Duration) bool          { return g.leased }
func (g *group) Leader() string                       { return "leader" }
func (g *group) Leads(uint32) bool                    { return g.leads }
func (g *group) Scaled(d time.Duration) time.Duration { return d }

func (g *group) WaitApplied(ctx context.Context, index uint64) error {
	g.mu.Lock()
	reached := g.applied >= index
	g.mu.Unlock()
	if reached {
		return nil
	}
	<-ctx.Done()
	return ctx.Err()
}

func (g *group) Floor(ctx context.Context, _ uint32) (*peerpb.FloorReply, error) {
	if g.cutOff {
		<-ctx.Done()
		return nil, fmt.Errorf("%w: no leader", failure.ErrUnavailable)
	}
	defer time.Sleep(time.Millisecond)
	return g.note("floor"), nil
}

func (g *group) Fence(_ context.Context, _ uint32, index uint64) error {
	g.note("fence ", index)
	return nil
}

type leader struct {
	peerpb.GroupsClient
	group *group
}

func (l leader) Propose(context.Context, *peerpb.ProposeRequest, ...grpc.CallOption) (*peerpb.ProposeReply, error) {
	l.group.note("empty entry")
	l.group.commit(0)
	return nil, nil
}

func (g *group) WriteGroup(_ context.Context, _ uint32, c *pb.Command) (*pb.Result, error) {
	if err := g.onWrite(); err != nil {
		return nil, err
	}
	if g.invalid {
		return &pb.Result{Status: pb.Status_INVALID}, nil
	}
	if g.note("write").Revision != c.GetUpdate().GetRevision() {
		return &pb.Result{Status: pb.Status_CONFLICT, Index: g.conflict()}, nil
	}
	return &pb.Result{Index: g.commit(1)}, nil
}

type node struct{ *group }

func (n node) Meta() (*meta.State, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return &meta.State{Revision: n.revisions[n.applied]}, n.changed
}

func (n node) Client(string) peerpb.GroupsClient { return leader{group: n.group} }

func change(*meta.State) (*pb.Update, error) { return &pb.Update{}, nil }

func TestReads(t *testing.T) {
	inGroup(t, "a lease needs no network", func(c *Client, g *group) {
		g.leased = true
		g.expectRevision(c.Leased(g.t.Context()))(1)
		g.expectCalls("")
	})
	inGroup(t, "without a lease, a replica that is behind asks for an empty entry", func(c *Client, g *group) {
		g.commit(1)
		g.expectRevision(c.Leased(g.t.Context()))(2)
		g.expectCalls("floor, empty entry")
	})
	inGroup(t, "a confirmed read does not trust the lease", func(c *Client, g *group) {
		g.leased = true
		g.commit(1)
		g.expectRevision(c.Confirmed(g.t.Context()))(2)
	})
	inGroup(t, "entries that change nothing are not waited for", func(c *Client, g *group) {
		g.commit(0)
		g.expectRevision(c.Confirmed(g.t.Context()))(1)
		g.expectCalls("floor")
	})
	inGroup(t, "readers share a floor, but not one that was asked for before they came", func(c *Client, g *group) {
		var readers sync.WaitGroup
		readers.Go(func() { _, _ = c.Confirmed(g.t.Context()) })
		synctest.Wait()
		g.commit(1)
		for range 10 {
			readers.Go(func() { g.expectRevision(c.Confirmed(g.t.Context()))(2) })
		}
		readers.Wait()
		g.expectCalls("floor, floor, empty entry")
	})
	inGroup(t, "a node that is cut off gives the cause", func(c *Client, g *group) {
		g.cutOff = true
		_, err := c.Leased(g.t.Context())
		if g.expectError(err, failure.ErrUnavailable); !strings.Contains(fmt.Sprint(err), "no leader") {
			g.t.Errorf("got %v", err)
		}
	})
	inGroup(t, "the empty state of a cluster that is forming is no answer", func(c *Client, g *group) {
		g.leased, g.revisions[1] = true, 0
		_, err := c.Leased(g.t.Context())
		g.expectError(err, failure.ErrUnavailable)
	})
}

func TestUpdates(t *testing.T) {
	inGroup(t, "an update is fenced", func(c *Client, g *group) {
		g.expectError(c.Update(g.t.Context(), change), nil)
		g.expectCalls("floor, write, fence 2")
	})
	inGroup(t, "a record is not", func(c *Client, g *group) {
		g.expectError(c.Record(g.t.Context(), change), nil)
		g.expectCalls("floor, write")
	})
	inGroup(t, "an update with nothing to do fences what came before", func(c *Client, g *group) {
		g.expectError(c.Update(g.t.Context(), func(*meta.State) (*pb.Update, error) { return nil, nil }), nil)
		g.expectCalls("floor, floor, fence 1")
	})
	inGroup(t, "a refusal writes nothing", func(c *Client, g *group) {
		refused := errors.New("refused")
		g.expectError(c.Update(g.t.Context(), func(*meta.State) (*pb.Update, error) { return &pb.Update{}, refused }), refused)
		g.expectCalls("floor")
	})
	inGroup(t, "an update that the state machine refuses is no success", func(c *Client, g *group) {
		g.invalid = true
		if err := c.Update(g.t.Context(), change); !strings.Contains(fmt.Sprint(err), "INVALID") {
			g.t.Errorf("got %v", err)
		}
		g.expectCalls("floor")
	})
	inGroup(t, "after a conflict, the update is decided again on the newer state", func(c *Client, g *group) {
		g.onWrite = sync.OnceValue(func() error { g.commit(1); return nil })
		var seen []uint64
		g.expectError(c.Update(g.t.Context(), func(s *meta.State) (*pb.Update, error) {
			seen = append(seen, s.Revision)
			return change(s)
		}), nil)
		if !slices.Equal(seen, []uint64{1, 2}) {
			g.t.Errorf("it was decided on the revisions %v", seen)
		}
	})
	inGroup(t, "endless conflicts end as not applied", func(c *Client, g *group) {
		g.onWrite = func() error { g.commit(1); time.Sleep(time.Second); return nil }
		g.expectError(c.Update(g.t.Context(), change), failure.ErrUnavailable)
	})
	inGroup(t, "an unknown outcome is not repeated", func(c *Client, g *group) {
		g.onWrite = func() error { return failure.ErrUnknown }
		g.expectError(c.Update(g.t.Context(), change), failure.ErrUnknown)
		g.expectCalls("floor")
	})
	inGroup(t, "one node's updates take turns, and do not conflict", func(c *Client, g *group) {
		var writers sync.WaitGroup
		for range 5 {
			writers.Go(func() { g.expectError(c.Record(g.t.Context(), change), nil) })
		}
		writers.Wait()
		if writes := strings.Count(fmt.Sprint(g.calls), "write"); writes != 5 {
			g.t.Errorf("five updates took %d writes", writes)
		}
	})
	inGroup(t, "a block whose outcome is unknown may be asked for again", func(c *Client, g *group) {
		g.onWrite = func() error { return failure.ErrUnknown }
		_, err := c.TakeBlock(g.t.Context(), 7, 100)
		g.expectError(err, failure.ErrUnavailable)
	})
}

func TestANodeGivesWayToOneThatLostAConflict(t *testing.T) {
	const retry = giveWayTimeout / 2
	for name, c := range map[string]struct {
		// other is what another node does after this node's first update.
		other    func(*group)
		revision uint64
		waited   time.Duration
	}{
		"nobody has lost": {func(*group) {}, 2, 0},
		"the loser tries again": {func(g *group) {
			g.conflict()
			time.AfterFunc(retry, func() { g.commit(1); g.commit(0) })
		}, 3, retry},
		"the loser has won since":   {func(g *group) { g.conflict(); g.commit(1) }, 3, 0},
		"the loser gives up":        {func(g *group) { g.conflict() }, 2, giveWayTimeout},
		"the conflict was long ago": {func(g *group) { g.conflict(); time.Sleep(giveWayTimeout) }, 2, 0},
	} {
		inGroup(t, name, func(client *Client, g *group) {
			g.conflict() // One from before the node's own update is no reason to wait.
			g.expectError(client.Record(g.t.Context(), change), nil)
			c.other(g)
			began := time.Now() // The bubble's clock moves only while everything waits.
			g.expectError(client.Record(g.t.Context(), func(s *meta.State) (*pb.Update, error) {
				if waited := time.Since(began).Round(retry / 5); s.Revision != c.revision || waited != c.waited {
					g.t.Errorf("the next update was decided on revision %d after %v, want %d after %v", s.Revision, waited, c.revision, c.waited)
				}
				return change(s)
			}), nil)
		})
	}
}

func TestOnlyAFounderThatLeadsProposesTheGenesis(t *testing.T) {
	for name, c := range map[string]struct {
		genesis     *pb.Update
		leads, want bool
	}{
		"a founder that leads":   {&pb.Update{}, true, true},
		"a founder that follows": {&pb.Update{}, false, false},
		"a node that joined":     {nil, true, false},
	} {
		inGroup(t, name, func(client *Client, g *group) {
			g.leads, g.revisions[1] = c.leads, 0
			ctx, cancel := context.WithTimeout(g.t.Context(), time.Second)
			defer cancel()
			if got := client.AwaitGenesis(ctx, c.genesis); got != c.want {
				g.t.Errorf("got %v after the calls %v", got, g.calls)
			}
		})
	}
}
