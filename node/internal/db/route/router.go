// Package route sends each read or write to the leader of the group that owns its slot, and keeps trying through
// elections and moves. Every call has a timeout of its own. A call that fails wraps failure.ErrUnavailable if it
// changed nothing, and failure.ErrUnknown if it may have.
package route

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/batch"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/rpc/peerpb"
)

const (
	// readTimeout keeps the promise that a visitor has an answer within five seconds.
	readTimeout = 4 * time.Second
	// writeTimeout bounds a write's search for a leader and for a slot that is not moving.
	writeTimeout = 5 * time.Second
	// fenceTimeout bounds the wait for a fence. It leaves room for an election, and for a whole lease after that.
	fenceTimeout = 10 * time.Second
)

// Node is what a Router needs to know about the node that it runs on.
type Node interface {
	// Meta returns the node's copy of the meta state, which may be stale, and a channel that is closed when it changes.
	Meta() (*meta.State, <-chan struct{})
	// Client calls the replicas of the node with the given ID, which may be this node.
	Client(node string) peerpb.GroupsClient
	// Draining reports whether the node is about to stop.
	Draining() bool
}

// Replica is this node's copy of one group.
type Replica interface {
	// Leader is the group's leader as far as the replica knows, or "".
	Leader() string
	// Leads reports whether the replica believes that it leads.
	Leads() bool
	// Leased reports whether the replica may answer from its own copy.
	Leased() bool
	// Seeded reports whether the replica's shard group has been told which slots it starts with.
	Seeded() bool
	// Hit returns a link if the replica may answer with it by itself, and otherwise nil.
	Hit(now time.Duration, slot uint32, domain, code string, room *pb.Link) *pb.Link
}

// Config is what a Router works with.
type Config struct {
	// Self is this node's ID, and Boot counts its starts. Together they name the node's batches of writes.
	Self string
	Boot uint64
	Node Node
	// Replica returns this node's running replica of a group, or nil. Every visit calls it, so it must not block.
	Replica func(group uint32) Replica
	Clock   clock.Clock
	Metrics prometheus.Registerer
}

// Router sends a node's requests to the groups that can answer them.
type Router struct {
	self    string
	boot    uint64
	node    Node
	replica func(group uint32) Replica
	clock   clock.Clock

	// suspended holds the reason that was given to Suspend, or nil.
	suspended atomic.Pointer[error]

	mu     sync.Mutex
	paths  map[uint32]*path
	closed bool

	// peeks holds a token for each call in flight that asks another node's replica for a link.
	peeks                 chan struct{}
	localReads, forwarded prometheus.Counter
	// surveys gathers the probes that have to ask every node.
	surveys *batch.Queue[struct{}, map[string]*peerpb.NodeStatus]
}

// New returns a router over a node's replicas.
func New(config Config) *Router {
	with := promauto.With(config.Metrics)
	reads := with.NewCounterVec(prometheus.CounterOpts{
		Name: "punt_reads_total", Help: "Visits' reads: under this node's lease, or through a leader or another replica."}, []string{"path"})
	r := &Router{
		self: config.Self, boot: config.Boot, node: config.Node, replica: config.Replica, clock: config.Clock,
		paths: map[uint32]*path{}, peeks: make(chan struct{}, maxPeeks),
		localReads: reads.WithLabelValues("local"), forwarded: reads.WithLabelValues("forwarded"),
	}
	r.surveys = r.newSurveys()
	for name, length := range map[string]func(*path) int{
		"writes": func(p *path) int { return p.lanes[foreground].Len() + p.lanes[deletes].Len() },
		"bulk":   func(p *path) int { return p.lanes[bulk].Len() },
		"reads":  func(p *path) int { return p.reads.Len() },
		"misses": func(p *path) int { return p.misses.Len() },
	} {
		with.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "punt_queue_depth", Help: "Requests that wait for a batch to a leader.", ConstLabels: prometheus.Labels{"queue": name},
		}, func() float64 { return r.sum(length) })
	}
	return r
}

func (r *Router) sum(length func(*path) int) (total float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.paths {
		total += float64(length(p))
	}
	return total
}

// Close ends the requests in progress, and refuses later ones.
func (r *Router) Close() {
	r.surveys.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for _, p := range r.paths {
		p.close()
	}
}

func (r *Router) state() *meta.State {
	state, _ := r.node.Meta()
	return state
}

// GroupOf is the group that owns a slot, by this node's table. It is topology.Meta while the node has no table.
func (r *Router) GroupOf(slot uint32) uint32 {
	if slots := r.state().Cluster.Slots; len(slots) == topology.Slots {
		return slots[slot]
	}
	return topology.Meta
}

// moveOf returns the move that a slot is part of, or nil.
func (r *Router) moveOf(slot uint32) *pb.Move {
	for _, move := range r.state().Cluster.Moves {
		if move.Phase != pb.Move_PURGING && slices.Contains(move.Slots, slot) {
			return move
		}
	}
	return nil
}

// guess returns the group to try for a slot on a given attempt. Every second attempt at a moving slot goes to the
// move's destination, because the destination starts to answer before the slot table names it.
func (r *Router) guess(slot uint32, attempt int) uint32 {
	if attempt%2 == 1 {
		if move := r.moveOf(slot); move != nil {
			return move.To
		}
	}
	return r.GroupOf(slot)
}

// Writable guesses whether a write to a slot would go through at once: the slot is not moving, and its group seems to
// have a leader.
func (r *Router) Writable(slot uint32) bool {
	id := r.GroupOf(slot)
	if id == topology.Meta || r.moveOf(slot) != nil || r.path(id).failedRecently() {
		return false
	}
	replica := r.replica(id)
	return replica == nil || replica.Leader() != ""
}

// Leads reports whether this node believes that it leads a group.
func (r *Router) Leads(id uint32) bool {
	replica := r.replica(id)
	return replica != nil && replica.Leads()
}

// Reconfigure asks a leader for one change of members.
func (r *Router) Reconfigure(ctx context.Context, leader string, request *peerpb.ReconfigureRequest) error {
	ctx, cancel := context.WithTimeout(ctx, r.Scaled(writeTimeout))
	defer cancel()
	_, err := r.node.Client(leader).Reconfigure(ctx, request)
	return err
}

// Scaled stretches a timeout by the cluster's time scale.
func (r *Router) Scaled(d time.Duration) time.Duration {
	return clock.Stretch(d, r.state().Cluster.TimeScale)
}
