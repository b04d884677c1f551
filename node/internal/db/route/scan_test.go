package route

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/failure"
	"github.com/punt/punt/rpc/peerpb"
)

// busyLeader is a node whose one shard group has a leader that gives no scan a turn. It is also that group's replica.
type busyLeader struct {
	Node
	Replica
	peerpb.GroupsClient
	// silent makes the leader hold each scan until its caller goes, instead of refusing it.
	silent, leased bool
	calls          atomic.Int32
	user           atomic.Value
}

func (b *busyLeader) Meta() (*meta.State, <-chan struct{}) {
	cluster := &pb.Cluster{Groups: []*pb.Group{{Id: 1, Hosts: []*pb.Host{{Node: "leader"}}}}}
	for range topology.Slots {
		cluster.Slots = append(cluster.Slots, 1)
	}
	return &meta.State{Revision: 1, Cluster: cluster}, nil
}

func (b *busyLeader) Client(string) peerpb.GroupsClient { return b }
func (b *busyLeader) Leader() string                    { return "leader" }
func (b *busyLeader) Leased() bool                      { return b.leased }

func (b *busyLeader) Read(ctx context.Context, request *peerpb.ReadRequest, _ ...grpc.CallOption) (*peerpb.ReadReply, error) {
	b.calls.Add(1)
	b.user.Store(request.User)
	if b.silent || !clock.Sleep(ctx, admission.MaxWait) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	refusal, _ := status.New(codes.FailedPrecondition, "").WithDetails(&peerpb.Refusal{Reason: peerpb.Refusal_OVERLOADED})
	return nil, refusal.Err()
}

func (b *busyLeader) router(t *testing.T) *Router {
	r := New(Config{Self: "self", Node: b, Replica: func(uint32) Replica { return b }, Clock: clock.System{}})
	t.Cleanup(r.Close)
	return r
}

var aList = &pb.Query{Kind: &pb.Query_List{List: &pb.List{}}}

func TestAFailedScanNamesItsCause(t *testing.T) {
	for name, c := range map[string]struct {
		leader   *busyLeader
		leave    time.Duration
		says     string
		calls    int32
		writable bool
	}{
		"a refusal":               {&busyLeader{leased: true}, time.Hour, "the leader of group 1 is overloaded", 1, true},
		"a caller who has gone":   {&busyLeader{leased: true}, time.Second, "cancelled", 1, true},
		"a slow leader":           {&busyLeader{silent: true, leased: true}, time.Hour, "is overloaded, and did not answer", 2, false},
		"a leader that is absent": {&busyLeader{silent: true}, time.Hour, "no leader that this node can reach", 2, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := c.leader.router(t)
			ctx, _ := admission.New(admission.Config{}).Begin(t.Context(), "ann")
			ctx, leave := context.WithCancel(ctx)
			defer time.AfterFunc(c.leave, leave).Stop()
			_, err := r.ReadAll(ctx, aList)
			if !errors.Is(err, failure.ErrUnavailable) || !strings.Contains(err.Error(), c.says) {
				t.Errorf("%s: got %v, want %q", name, err, c.says)
			}
			if calls, user := c.leader.calls.Load(), c.leader.user.Load(); calls != c.calls || user != "ann" || r.Writable(0) != c.writable {
				t.Errorf("%s: %d calls for %q, and writable is %v", name, calls, user, r.Writable(0))
			}
		})
	}
}

func TestAUsersFurtherScansDoNotReachTheLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, node := &busyLeader{leased: true}, admission.New(admission.Config{})
		r, ended := leader.router(t), make(chan error)
		send := func(user string, scans int) int32 {
			for range scans {
				ctx, _ := node.Begin(t.Context(), user)
				go func() { _, err := r.ReadAll(ctx, aList); ended <- err }()
			}
			synctest.Wait()
			return leader.calls.Load()
		}
		if greedy, all := send("greedy", 100), send("ann", 1); greedy != 4 || all != 5 {
			t.Errorf("the leader got %d of one user's scans, and %d with another's", greedy, all)
		}
		for range 101 {
			if err := <-ended; !errors.Is(err, admission.ErrOverloaded) || !errors.Is(err, failure.ErrUnavailable) {
				t.Errorf("got %v", err)
			}
		}
	})
}
