package group

import (
	"context"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/rpc/peer"
	"github.com/punt/punt/rpc/peerpb"
)

var errNotShard = errors.New("the meta group holds no links")

// leadership returns this node's leadership of a group, or a refusal.
func (s *Set) leadership(group uint32) (*leadership, error) {
	r := s.Replica(group)
	if r == nil {
		return nil, errNoReplica()
	}
	return r.leadership()
}

// Term implements peerpb.GroupsServer. With no replica the answer is an error, never a term: a deposed leader would
// count a low one as support.
func (s *Set) Term(_ context.Context, req *peerpb.GroupRequest) (*peerpb.TermReply, error) {
	r := s.Replica(req.Group)
	if r == nil {
		return nil, errNoReplica()
	}
	return &peerpb.TermReply{Term: r.raft.CurrentTerm()}, nil
}

// Floor implements peerpb.GroupsServer.
func (s *Set) Floor(ctx context.Context, req *peerpb.GroupRequest) (*peerpb.FloorReply, error) {
	l, err := s.leadership(req.Group)
	if err != nil {
		return nil, err
	}
	l.askers.note(peer.Caller(ctx), s.Clock.Elapsed())
	index, err := l.floor(ctx)
	reply := &peerpb.FloorReply{Index: index}
	if l.meta != nil && l.progress.Load().applied >= index {
		reply.Revision = l.Meta().Revision
	}
	return reply, err
}

// Applied implements peerpb.GroupsServer.
func (s *Set) Applied(ctx context.Context, req *peerpb.IndexRequest) (*peerpb.Empty, error) {
	r := s.Replica(req.Group)
	if r == nil {
		return nil, errNoReplica()
	}
	return &peerpb.Empty{}, r.WaitApplied(ctx, req.Index)
}

// Propose implements peerpb.GroupsServer.
func (s *Set) Propose(ctx context.Context, req *peerpb.ProposeRequest) (*peerpb.ProposeReply, error) {
	l, err := s.leadership(req.Group)
	if err != nil {
		return nil, err
	}
	// Meta's writes are small, and adding or removing a node is a way out of a full disk.
	if req.Group != topology.Meta && !s.hasRoomFor(req) {
		return nil, l.refuse(peerpb.Refusal_DISK_FULL)
	}
	done, err := l.propose(ctx, entryOf(req))
	if err != nil || len(done.results) == 0 {
		return &peerpb.ProposeReply{}, err
	}
	return &peerpb.ProposeReply{Results: done.results[0]}, nil
}

// Settle implements peerpb.GroupsServer.
func (s *Set) Settle(ctx context.Context, req *peerpb.IndexRequest) (*peerpb.Empty, error) {
	if req.Group == topology.Meta {
		return nil, errNotShard
	}
	l, err := s.leadership(req.Group)
	if err != nil {
		return nil, err
	}
	return &peerpb.Empty{}, l.awaitCommit(ctx, req.Index)
}

// Fence implements peerpb.GroupsServer.
func (s *Set) Fence(ctx context.Context, req *peerpb.IndexRequest) (*peerpb.Empty, error) {
	l, err := s.leadership(req.Group)
	if err != nil {
		return nil, err
	}
	return &peerpb.Empty{}, l.fence(ctx, req.Index)
}

// Read implements peerpb.GroupsServer.
func (s *Set) Read(ctx context.Context, req *peerpb.ReadRequest) (*peerpb.ReadReply, error) {
	l, err := s.leadership(req.Group)
	if err != nil {
		return nil, err
	}
	floor, err := l.floor(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.WaitApplied(ctx, floor); err != nil {
		return nil, err
	}
	answers := make([]*pb.Answer, len(req.Queries))
	for i, query := range req.Queries {
		if answers[i], err = l.answer(ctx, req.User, query); err != nil {
			return nil, err
		}
	}
	return &peerpb.ReadReply{Answers: answers}, nil
}

// Peek implements peerpb.GroupsServer.
func (s *Set) Peek(_ context.Context, req *peerpb.PeekRequest) (*peerpb.PeekReply, error) {
	r, now := s.Replica(req.Group), s.Clock.Elapsed()
	switch {
	case r == nil || r.shard == nil:
		return nil, errNoReplica()
	case req.Stale:
		answer, err := r.shard.Query(&pb.Query{Kind: &pb.Query_GetLink{GetLink: &pb.GetLink{Domain: req.Domain, Code: req.Code}}})
		return &peerpb.PeekReply{Link: answer.GetLink()}, err
	case !r.LeasedAt(now):
		// Another replica may hold a lease.
		return nil, r.refuse(peerpb.Refusal_NOT_LEADER)
	}
	return &peerpb.PeekReply{Link: r.Hit(now, topology.LinkSlot(req.Domain, req.Code), req.Domain, req.Code, &pb.Link{})}, nil
}

// Reconfigure implements peerpb.GroupsServer.
func (s *Set) Reconfigure(ctx context.Context, req *peerpb.ReconfigureRequest) (*peerpb.Empty, error) {
	l, err := s.leadership(req.Group)
	if err != nil {
		return nil, err
	}
	return &peerpb.Empty{}, l.reconfigure(ctx, req)
}

// Status implements peerpb.GroupsServer.
func (s *Set) Status(ctx context.Context, req *peerpb.StatusRequest) (*peerpb.NodeStatus, error) {
	state, _ := s.Meta()
	replicas := s.Replicas()
	status := &peerpb.NodeStatus{
		Id:           s.Self,
		Version:      s.Version,
		MaxFormat:    store.Format,
		HoldFormat:   s.HoldFormat,
		HasGeoip:     s.HasGeoIP,
		LacksJoin:    s.LacksJoin,
		MetaRevision: state.Revision,
		Draining:     s.Draining(),
		DiskFull:     s.diskFree.Load() < writeReserve,
		Replicas:     make([]*peerpb.ReplicaStatus, len(replicas)),
	}
	var confirming sync.WaitGroup
	for i, r := range replicas {
		confirming.Go(func() { status.Replicas[i] = r.status(r.Leads() && (!req.Confirm || r.confirmed(ctx))) })
	}
	confirming.Wait()
	status.Damage = s.damage()
	status.Now = s.Clock.Now().UnixMicro()
	return status, nil
}

// confirmed reports whether the replica leads, and has applied everything committed before the call.
func (r *Replica) confirmed(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*r.set.Timing.Election())
	defer cancel()
	reply, err := r.set.Floor(ctx, &peerpb.GroupRequest{Group: r.id})
	return err == nil && r.WaitApplied(ctx, reply.Index) == nil
}

func (r *Replica) status(leading bool) *peerpb.ReplicaStatus {
	leased, p := r.Leased(), r.progress.Load()
	status := &peerpb.ReplicaStatus{
		Group: r.id, Since: r.dir.Manifest().GetSince(),
		Leader: r.Leader(), Leading: leading, Term: r.raft.CurrentTerm(),
		Applied: p.applied, Members: p.members, Leased: leased, Disputed: r.scrubs.disputed.Load(),
	}
	if r.shard != nil {
		summary := r.shard.Summary()
		status.Seeded, status.Slots, status.Links = summary.Seeded, uint32(summary.Slots), summary.Links
	}
	// A replica that has just stopped has no size.
	_ = r.store.Read(func(db *pebble.DB) error {
		status.DiskBytes = db.Metrics().DiskSpaceUsage()
		return nil
	})
	return status
}
