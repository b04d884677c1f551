package route

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/shard"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/base/batch"
	"github.com/punt/punt/rpc/peerpb"
)

// Reads of one record go to a leader in batches. These limits bound one batch, and each group's queue.
const (
	batchReads  = 256
	queuedReads = 4096
)

// Read answers a query about one slot, as of some moment during the call.
func (r *Router) Read(ctx context.Context, q *pb.Query) (*pb.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Scaled(readTimeout))
	defer cancel()
	return r.readThrough(ctx, q, func(p *path) *batch.Queue[*pb.Query, *pb.Answer] { return p.reads })
}

// readThrough sends a query through one of the queues of the group that owns its slot, and follows the slot if it moves.
func (r *Router) readThrough(ctx context.Context, q *pb.Query, queue func(*path) *batch.Queue[*pb.Query, *pb.Answer]) (*pb.Answer, error) {
	if err := r.Suspended(); err != nil {
		return nil, err
	}
	slot, _ := shard.QuerySlot(q)
	for attempt := 0; ; attempt++ {
		id := r.guess(slot, attempt)
		if id == topology.Meta {
			return nil, unavailable(errNoTable)
		}
		answer, err := queue(r.path(id)).Add(q, 1).Wait(ctx)
		if err == nil && answer.Status != pb.Status_WRONG_SLOT {
			return answer, nil
		}
		if err == nil {
			err = errMoving
		}
		if errors.Is(err, batch.ErrFull) || errors.Is(err, batch.ErrNotRun) || !pause(ctx, attempt) {
			return nil, unavailable(err)
		}
	}
}

// read sends one batch of queries. It gives up well before its readers do, because their slots may have moved to
// another group, which they then need time to try.
func (p *path) read(ctx context.Context, queries []*pb.Query) ([]*pb.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, p.router.Scaled(time.Second))
	defer cancel()
	return p.ask(ctx, p.router.Scaled(firstAttemptTimeout), queries)
}

func (p *path) ask(ctx context.Context, timeout time.Duration, queries []*pb.Query) ([]*pb.Answer, error) {
	request := &peerpb.ReadRequest{Group: p.group, Queries: queries, User: admission.User(ctx)}
	var reply *peerpb.ReadReply
	_, err := p.atLeader(ctx, timeout, func(ctx context.Context, leader peerpb.GroupsClient, o grpc.CallOption) (err error) {
		reply, err = leader.Read(ctx, request, o)
		return err
	})
	if err == nil && len(reply.Answers) != len(queries) {
		err = errors.New("the leader's answer does not fit the batch")
	}
	return reply.GetAnswers(), err
}

// askAll puts a query to every shard group. It repeats the query until the answers, between them, cover each slot
// exactly once.
func (r *Router) askAll(ctx context.Context, q *pb.Query) ([]*pb.Answer, error) {
	if err := r.Suspended(); err != nil {
		return nil, err
	}
	for attempt := 0; ; attempt++ {
		ids := owners(r.state().Cluster)
		if len(ids) == 0 {
			return nil, unavailable(errNoTable)
		}
		answers := make([]*pb.Answer, len(ids))
		var groups errgroup.Group
		for i, id := range ids {
			groups.Go(func() (err error) {
				answers[i], err = r.askGroup(ctx, id, q)
				return err
			})
		}
		err := groups.Wait()
		if err == nil && coverOnce(answers) {
			return answers, nil
		}
		if err == nil {
			err = unavailable(errMoving)
		}
		if errors.Is(err, admission.ErrOverloaded) || !pause(ctx, attempt) {
			return nil, err
		}
	}
}

// owners lists the groups that have slots or are getting some.
func owners(c *pb.Cluster) (ids []uint32) {
	for _, g := range c.Groups {
		if slices.Contains(c.Slots, g.Id) || slices.ContainsFunc(c.Moves, func(m *pb.Move) bool { return m.To == g.Id }) {
			ids = append(ids, g.Id)
		}
	}
	return ids
}

// coverOnce reports whether each slot is in exactly one answer. That fails if a slot changed hands between two of them.
func coverOnce(answers []*pb.Answer) bool {
	var covered [topology.Slots / 8]byte
	for _, answer := range answers {
		for i, bits := range answer.Owned {
			if covered[i]&bits != 0 {
				return false
			}
			covered[i] |= bits
		}
	}
	return !slices.ContainsFunc(covered[:], func(bits byte) bool { return bits != 0xff })
}

// Floor asks a group's leader for an index that covers every write that has returned.
func (r *Router) Floor(ctx context.Context, id uint32) (*peerpb.FloorReply, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Scaled(readTimeout))
	defer cancel()
	var reply *peerpb.FloorReply
	_, err := r.path(id).atLeader(ctx, r.Scaled(firstAttemptTimeout), func(ctx context.Context, leader peerpb.GroupsClient, o grpc.CallOption) (err error) {
		reply, err = leader.Floor(ctx, &peerpb.GroupRequest{Group: id}, o)
		return err
	})
	if err != nil {
		return nil, unavailable(err)
	}
	return reply, nil
}
