package route

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/failure"
	"github.com/punt/punt/rpc/peerpb"
)

// world is a Router on the node "self", among nodes whose answers a test scripts. Groups 1 and 2 are on the nodes "a" and
// "b", and group 1 owns every slot. The calls go through real gRPC, since the Router relies on how that reports a call
// which never left. They run in memory, on synctest's clock, so a timeout takes no time.
type world struct {
	*Router
	t        *testing.T
	state    *meta.State
	conns    map[string]*grpc.ClientConn
	replicas map[uint32]Replica
	draining bool
}

func inWorld(t *testing.T, name string, test func(*world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := &world{t: t, state: meta.Empty(), conns: map[string]*grpc.ClientConn{}, replicas: map[uint32]Replica{}}
			hosts := []*pb.Host{{Node: "a"}, {Node: "b"}}
			w.state.Revision, w.state.Cluster = 1, &pb.Cluster{
				Nodes:  []*pb.Node{{Id: "self"}, {Id: "a"}, {Id: "b"}},
				Groups: []*pb.Group{{Id: topology.Meta, Hosts: hosts}, {Id: 1, Hosts: hosts}, {Id: 2, Hosts: hosts}},
				Slots:  slices.Repeat([]uint32{1}, topology.Slots),
			}
			for _, node := range w.state.Cluster.Nodes {
				w.connect(node.Id, func(context.Context) (net.Conn, error) { return nil, errors.New("the node is down") })
			}
			w.Router = New(Config{
				Self: "self", Boot: 7, Node: w, Replica: func(group uint32) Replica { return w.replicas[group] },
				Clock: clock.System{}, Metrics: prometheus.NewRegistry(),
			})
			defer w.Close()
			test(w)
		})
	})
}

func (w *world) Meta() (*meta.State, <-chan struct{}) { return w.state, nil }
func (w *world) Draining() bool                       { return w.draining }
func (w *world) Client(node string) peerpb.GroupsClient {
	return peerpb.NewGroupsClient(w.conns[node])
}

func (w *world) connect(node string, dial func(context.Context) (net.Conn, error)) {
	conn, err := grpc.NewClient("passthrough:///"+node, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) }))
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { conn.Close() })
	w.conns[node] = conn
}

// serve starts nodes that all answer by one script. A node that is never started refuses connections.
func (w *world) serve(s *script, nodes ...string) *script {
	listener, server := bufconn.Listen(1<<20), grpc.NewServer(grpc.WaitForHandlers(true))
	peerpb.RegisterGroupsServer(server, s)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	w.t.Cleanup(func() { server.Stop(); serving.Wait() })
	for _, node := range nodes {
		w.connect(node, listener.DialContext)
	}
	return s
}

// expect checks how a call ended: "ok", "503" for an error that says nothing was written, or "504" for an unknown outcome.
func (w *world) expect(err error, want string) {
	w.t.Helper()
	got := "neither 503 nor 504"
	switch unavailable, unknown := errors.Is(err, failure.ErrUnavailable), errors.Is(err, failure.ErrUnknown); {
	case err == nil:
		got = "ok"
	case unavailable && !unknown:
		got = "503"
	case unknown && !unavailable:
		got = "504"
	}
	if got != want {
		w.t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

// script is a node's replicas.
type script struct {
	peerpb.UnimplementedGroupsServer
	// propose gives the result of every command in a batch. Its calls are numbered from 0.
	propose func(ctx context.Context, call int, group uint32) (*pb.Result, error)
	read    func(group uint32) (*pb.Answer, error)
	commit  error
	// link is what Peek finds. Without one, Peek refuses.
	link *pb.Link

	mu      sync.Mutex
	batches []*pb.Batch
}

func (s *script) proposed() []*pb.Batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.batches)
}

func (s *script) Propose(ctx context.Context, r *peerpb.ProposeRequest) (*peerpb.ProposeReply, error) {
	batch := new(pb.Batch)
	if err := proto.Unmarshal(r.Batch, batch); err != nil {
		return nil, err
	}
	s.mu.Lock()
	call := len(s.batches)
	s.batches = append(s.batches, batch)
	s.mu.Unlock()
	result, err := s.propose(ctx, call, r.Group)
	if result == nil {
		return &peerpb.ProposeReply{}, err
	}
	return &peerpb.ProposeReply{Results: slices.Repeat([]*pb.Result{result}, len(batch.Commands))}, err
}

func (s *script) Read(_ context.Context, r *peerpb.ReadRequest) (*peerpb.ReadReply, error) {
	answer, err := s.read(r.Group)
	return &peerpb.ReadReply{Answers: slices.Repeat([]*pb.Answer{answer}, len(r.Queries))}, err
}

func (s *script) Settle(context.Context, *peerpb.IndexRequest) (*peerpb.Empty, error) {
	return &peerpb.Empty{}, s.commit
}

func (s *script) Peek(context.Context, *peerpb.PeekRequest) (*peerpb.PeekReply, error) {
	if s.link == nil {
		return nil, refusal(peerpb.Refusal_NOT_LEADER, "")
	}
	return &peerpb.PeekReply{Link: s.link}, nil
}

func refusal(reason peerpb.Refusal_Reason, leader string) error {
	detailed, err := status.New(codes.FailedPrecondition, "refused").WithDetails(&peerpb.Refusal{Reason: reason, Leader: leader})
	if err != nil {
		panic(err)
	}
	return detailed.Err()
}

// replica is one of the node's own. It follows the node "a".
type replica struct {
	leased bool
	link   *pb.Link
}

func (replica) Leader() string { return "a" }
func (replica) Leads() bool    { return false }
func (replica) Seeded() bool   { return true }
func (r replica) Leased() bool { return r.leased }

func (r replica) Hit(time.Duration, uint32, string, string, *pb.Link) *pb.Link {
	if r.leased {
		return r.link
	}
	return nil
}
