package route

import (
	"context"
	"slices"
	"time"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/batch"
	"github.com/punt/punt/rpc/peerpb"
)

const (
	// maxPeeks bounds the calls in flight to other replicas. Past it, visits join the batches to the leader.
	maxPeeks = 256
	// peekTimeout is how long one replica gets before the next is asked.
	peekTimeout = 250 * time.Millisecond
)

// Hit returns a live link if this node's own replica may answer for it, and otherwise nil. It never waits, and keeps
// neither string. The caller must have read now, the clock's elapsed time, after the visit arrived. The link has only the
// fields that a visit needs, and may be built in room.
func (r *Router) Hit(now time.Duration, domain, code string, room *pb.Link) *pb.Link {
	slot := topology.LinkSlot(domain, code)
	id := r.GroupOf(slot)
	if replica := r.replica(id); replica != nil && id != topology.Meta {
		if l := replica.Hit(now, slot, domain, code, room); r.live(l) {
			r.localReads.Inc()
			return l
		}
	}
	return nil
}

// Visit returns what a code holds, or nil: a link that may be expired, or a tombstone. A replica under lease answers
// for a link that is there, and the leader for everything else.
func (r *Router) Visit(ctx context.Context, domain, code string) (*pb.Link, error) {
	return r.visit(ctx, domain, code, false)
}

// VisitAnyCase is Visit, except that a free code leads to the one that differs from it only in case. Only the leader
// gives such an answer, since a replica cannot know that the exact code is still free.
func (r *Router) VisitAnyCase(ctx context.Context, domain, code string) (*pb.Link, error) {
	return r.visit(ctx, domain, code, true)
}

func (r *Router) visit(ctx context.Context, domain, code string, anyCase bool) (*pb.Link, error) {
	if l := r.Hit(r.clock.Elapsed(), domain, code, &pb.Link{}); l != nil {
		return l, nil
	}
	r.forwarded.Inc()
	if id := r.GroupOf(topology.LinkSlot(domain, code)); !r.leased(id) {
		if l := r.peek(ctx, &peerpb.PeekRequest{Group: id, Domain: domain, Code: code}).GetLink(); r.live(l) {
			return l, nil
		}
	}
	query := &pb.Query{Kind: &pb.Query_GetLink{GetLink: &pb.GetLink{Domain: domain, Code: code, AnyCase: anyCase}}}
	answer, err := r.readThrough(ctx, query, func(p *path) *batch.Queue[*pb.Query, *pb.Answer] { return p.misses })
	return answer.GetLink(), err
}

// live reports whether a replica's copy of a link may answer a visit. Only the leader may say that a link does not work.
func (r *Router) live(l *pb.Link) bool {
	var now time.Time
	if link.IsTimed(l) {
		now = r.clock.Now()
	}
	return link.StateAt(l, nil, now) == link.Live
}

// Lapsed reports whether no replica with a lease can answer for a code. If this node has a replica of the code's group,
// only that one counts; otherwise every replica within reach does.
func (r *Router) Lapsed(ctx context.Context, domain, code string) bool {
	id := r.GroupOf(topology.LinkSlot(domain, code))
	if replica := r.replica(id); replica != nil {
		return !replica.Leased()
	}
	return r.peek(ctx, &peerpb.PeekRequest{Group: id, Domain: domain, Code: code}) == nil
}

// Stale returns a live link from any copy, lease or no lease. Nil does not mean that the link is not there.
func (r *Router) Stale(ctx context.Context, domain, code string) *pb.Link {
	request := &peerpb.PeekRequest{Group: r.GroupOf(topology.LinkSlot(domain, code)), Domain: domain, Code: code, Stale: true}
	reply, err := r.node.Client(r.self).Peek(ctx, request)
	if err != nil {
		reply = r.peek(ctx, request)
	}
	if l := reply.GetLink(); r.live(l) && l.MaxVisits == 0 {
		return l
	}
	return nil
}

// peek asks the group's other replicas in turn for a link, without involving the leader. It returns the first answer,
// or nil if none of them answers.
func (r *Router) peek(ctx context.Context, request *peerpb.PeekRequest) *peerpb.PeekReply {
	select {
	case r.peeks <- struct{}{}:
		defer func() { <-r.peeks }()
	default:
		return nil
	}
	p := r.path(request.Group)
	hosts := slices.DeleteFunc(p.hosts(), func(node string) bool { return node == r.self })
	// The node that answered last is asked first, so that a silent node delays only one visit.
	if last := p.peeked.Load(); last != nil {
		if i := slices.Index(hosts, *last); i > 0 {
			hosts[0], hosts[i] = hosts[i], hosts[0]
		}
	}
	for _, node := range hosts {
		ctx, cancel := context.WithTimeout(ctx, r.Scaled(peekTimeout))
		reply, err := r.node.Client(node).Peek(ctx, request)
		cancel()
		if err == nil {
			p.peeked.Store(&node)
			return reply
		}
	}
	return nil
}
