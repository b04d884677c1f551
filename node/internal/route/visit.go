package route

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/batch"
	"github.com/punt/punt/rpc/peerpb"
)

const (
	// maxPeeks bounds the calls to other replicas. Past it, visits join the batches to the leader.
	maxPeeks = 256
	// peekWait is how long one replica gets before the next is asked.
	peekWait = 250 * time.Millisecond
)

// Visit returns what a code holds, or nil: a link that may be expired, or a tombstone. A replica under lease answers
// for a link that is there, and the leader for everything else. Neither string is kept.
func (r *Router) Visit(ctx context.Context, domain, code string) (*pb.Link, error) {
	slot := topology.LinkSlot(domain, code)
	id := r.GroupOf(slot)
	replica := r.set.Replica(id)
	if replica != nil && id != topology.Meta {
		if link := replica.Hit(slot, domain, code); r.live(link) {
			r.localReads.Inc()
			return link, nil
		}
	}
	r.forwarded.Inc()
	ctx, cancel := context.WithTimeout(ctx, readWait)
	defer cancel()
	domain, code = strings.Clone(domain), strings.Clone(code)
	if replica == nil || !replica.Leased() {
		if link := r.peek(ctx, &peerpb.PeekRequest{Group: id, Domain: domain, Code: code}); r.live(link) {
			return link, nil
		}
	}
	query := &pb.Query{Kind: &pb.Query_GetLink{GetLink: &pb.GetLink{Domain: domain, Code: code}}}
	answer, err := r.confirm(ctx, query, func(p *path) *batch.Queue[*pb.Query, *pb.Answer] { return p.misses })
	return answer.GetLink(), err
}

// live is false for a link whose answer would be a 404. Only the leader gives those.
func (r *Router) live(link *pb.Link) bool {
	if link == nil || link.ExpiresAt == 0 && link.StartsAt == 0 {
		return link != nil
	}
	now := r.set.Clock.Now().UnixMicro()
	return link.StartsAt <= now && (link.ExpiresAt == 0 || now < link.ExpiresAt)
}

// Stale returns a live link from any copy, lease or no lease. It never says that a link is not there.
func (r *Router) Stale(ctx context.Context, domain, code string) (*pb.Link, error) {
	request := &peerpb.PeekRequest{Group: r.GroupOf(topology.LinkSlot(domain, code)), Domain: strings.Clone(domain), Code: strings.Clone(code), Stale: true}
	own, err := r.set.Peek(ctx, request)
	link := own.GetLink()
	if err != nil {
		link = r.peek(ctx, request)
	}
	if !r.live(link) || link.Deleted || link.MaxVisits != 0 {
		return nil, unavailable(errors.New("no copy within reach can answer for the link"))
	}
	return link, nil
}

// peek returns the answer of the first other replica that gives one.
func (r *Router) peek(ctx context.Context, request *peerpb.PeekRequest) *pb.Link {
	select {
	case r.peeks <- struct{}{}:
		defer func() { <-r.peeks }()
	default:
		return nil
	}
	p := r.path(request.Group)
	hosts := slices.DeleteFunc(p.hosts(), func(node string) bool { return node == r.set.Self })
	// Staying with the one that answered last keeps a silent node from delaying more than one visit.
	if last := p.peeked.Load(); last != nil {
		if i := slices.Index(hosts, *last); i > 0 {
			hosts[0], hosts[i] = hosts[i], hosts[0]
		}
	}
	for _, node := range hosts {
		ctx, cancel := context.WithTimeout(ctx, r.scaled(peekWait))
		reply, err := r.set.Client(node).Peek(ctx, request)
		cancel()
		if err == nil {
			p.peeked.Store(&node)
			return reply.Link
		}
	}
	return nil
}
