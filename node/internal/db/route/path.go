package route

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/base/batch"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/failure"
	"github.com/punt/punt/node/internal/db/group"
	"github.com/punt/punt/rpc/peerpb"
)

// Each group has several lanes, so that a write which a user waits for does not queue behind imports, counts and moves.
// Deletes have a lane of their own, because a leader whose disk is nearly full takes a batch only if it holds nothing else.
const (
	foreground = iota
	bulk
	deletes
	laneCount
)

// firstAttemptTimeout is how long the first attempt waits for a leader that may have gone silent. The timeout doubles
// each time that it runs out, in case the leader is only slow.
const firstAttemptTimeout = 750 * time.Millisecond

// path holds what this node keeps for one group: the queues of requests for it, and where its leader was last found.
type path struct {
	router *Router
	group  uint32
	// leader is the last node that answered as the leader.
	leader atomic.Pointer[string]
	// peeked is the last other node whose replica answered a visit.
	peeked atomic.Pointer[string]
	// failedAt is when an attempt last failed, if none has succeeded since.
	failedAt atomic.Pointer[time.Time]

	lanes [laneCount]*batch.Queue[[]byte, *pb.Result]
	// reads holds reads of single records. Visits that missed wait in misses, so that a flood of unknown codes fills
	// only that queue and delays nothing else.
	reads, misses *batch.Queue[*pb.Query, *pb.Answer]
}

func (r *Router) path(id uint32) *path {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.paths[id]
	if p == nil {
		p = &path{router: r, group: id}
		for number := range p.lanes {
			l := &lane{path: p, number: uint32(number)}
			p.lanes[number] = batch.New(batch.Limits{Batch: batchBytes, Waiting: queuedBytes, Wait: r.Scaled(writeTimeout)}, l.send)
		}
		limits := batch.Limits{Batch: batchReads, Waiting: queuedReads, Wait: r.Scaled(readTimeout)}
		p.reads, p.misses = batch.New(limits, p.read), batch.New(limits, p.read)
		r.paths[id] = p
		if r.closed {
			p.close()
		}
	}
	return p
}

func (p *path) close() {
	p.reads.Close()
	p.misses.Close()
	for _, lane := range p.lanes {
		lane.Close()
	}
}

// failedRecently reports whether the leader was out of reach within the last second, and has not answered since.
func (p *path) failedRecently() bool {
	failed := p.failedAt.Load()
	return failed != nil && time.Since(*failed) < time.Second
}

// call is one attempt at a node that may be the leader. It must pass the option on to gRPC, since atLeader learns from
// that option whether the request left this node.
type call func(context.Context, peerpb.GroupsClient, grpc.CallOption) error

// atLeader repeats a call until the leader takes it or ctx ends. The timeout is that of the first attempt. If atLeader
// fails, sent says whether any attempt may have had its effect, which decides between a 503 and a 504.
func (p *path) atLeader(ctx context.Context, timeout time.Duration, try call) (sent bool, err error) {
	var failed, hinted string
	var timedOut []string
	for attempt := 0; ; attempt++ {
		node := p.candidate(failed, hinted)
		if node == "" {
			return sent, fmt.Errorf("this node knows of no replica of group %d", p.group)
		}
		// gRPC fills in reached only once it has a stream to the other node. Without a stream, nothing left this node.
		var reached peer.Peer
		attemptCtx, cancel := context.WithTimeout(ctx, timeout)
		err = try(attemptCtx, p.router.node.Client(node), grpc.Peer(&reached))
		if attemptCtx.Err() != nil {
			timeout, timedOut = 2*timeout, append(timedOut, node)
		}
		cancel()
		if err == nil {
			p.leader.Store(&node)
			p.failedAt.Store(nil)
			return true, nil
		}
		refusal := group.RefusalOf(err)
		sent = sent || refusal == nil && (reached.Addr != nil || node == p.router.self)
		failed, hinted = node, refusal.GetLeader()
		// Neither a busy leader nor a caller who has gone is a sign that the leader is out of reach.
		if refusal.GetReason() == peerpb.Refusal_OVERLOADED {
			return sent, fmt.Errorf("the leader of group %d is %w", p.group, admission.ErrOverloaded)
		}
		if errors.Is(ctx.Err(), context.Canceled) {
			return sent, errors.New("the request was cancelled")
		}
		if attempt > 0 || hinted == "" || hinted == node {
			p.failedAt.Store(new(time.Now()))
		}
		switch {
		case refusal.GetReason() == peerpb.Refusal_DISK_FULL:
			return sent, fmt.Errorf("the disk of group %d's leader is full", p.group)
		case attempt > 1 && !timeToAttempt(ctx, 0), !clock.Sleep(ctx, min(time.Duration(attempt)*2*time.Millisecond, 20*time.Millisecond)):
			return sent, p.whyNoAnswer(timedOut)
		}
	}
}

// whyNoAnswer explains why time ran out, given the nodes at which attempts timed out. A request waits for longer than a
// lease lasts, so if the local replica still has a lease, its leader has been in touch and is only slow.
func (p *path) whyNoAnswer(timedOut []string) error {
	if replica := p.router.replica(p.group); replica != nil && replica.Leased() && slices.Contains(timedOut, replica.Leader()) {
		return fmt.Errorf("the leader of group %d is %w, and did not answer in time", p.group, admission.ErrOverloaded)
	}
	return fmt.Errorf("group %d has no leader that this node can reach", p.group)
}

// timeToAttempt reports whether an attempt that starts after a wait would have time to be answered. A write that times
// out in flight has an unknown outcome, so giving up a little early lets the caller say for certain that it was not applied.
func timeToAttempt(ctx context.Context, wait time.Duration) bool {
	deadline, ok := ctx.Deadline()
	return !ok || time.Until(deadline) >= wait+250*time.Millisecond
}

// candidate returns the node that is likeliest to lead, other than the one that just failed. Hinted is the leader that
// the failed node named, if it named one.
func (p *path) candidate(failed, hinted string) string {
	if hinted != "" && hinted != failed {
		return hinted
	}
	if replica := p.router.replica(p.group); replica != nil {
		if leader := replica.Leader(); leader != "" && leader != failed {
			return leader
		}
		// Asking the local replica again, until it hears of a leader, is safer than trying nodes that may have gone
		// silent. But a replica with no lease may never hear: it may have been removed, or be cut off from the leader
		// alone.
		if replica.Leased() || p.router.state().Revision == 0 {
			return p.router.self
		}
	}
	if last := p.leader.Load(); last != nil && failed == "" {
		return *last
	}
	hosts := p.hosts()
	for _, node := range hosts {
		if node != failed || len(hosts) == 1 {
			return node
		}
	}
	return ""
}

// hosts lists the nodes that keep a replica of the group, in random order.
func (p *path) hosts() (nodes []string) {
	for _, host := range topology.FindGroup(p.router.state().Cluster, p.group).GetHosts() {
		nodes = append(nodes, host.Node)
	}
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

func unavailable(cause error) error { return fmt.Errorf("%w: %w", failure.ErrUnavailable, cause) }
func unknown(cause error) error     { return fmt.Errorf("%w: %w", failure.ErrUnknown, cause) }
