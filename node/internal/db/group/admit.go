package group

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/journal"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/shard"
	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/rpc/peerpb"
)

// deleteReserve is the free space below which a leader refuses deletes too. It lies above appendReserve, so that
// followers whose disks are as full still take the deletes and their commits.
const deleteReserve = 48 << 20

// hasRoomFor reports whether the disk has room for a shard group's proposal. Deletes go on below writeReserve,
// since they are how users make room. The proposal is decoded only then.
func (s *Set) hasRoomFor(request *peerpb.ProposeRequest) bool {
	free := s.diskFree.Load()
	if free >= writeReserve {
		return true
	}
	var entry pb.Entry
	return free >= deleteReserve && proto.Unmarshal(entryOf(request), &entry) == nil &&
		!slices.ContainsFunc(entry.Batches, func(batch *pb.Batch) bool { return !OnlyDeletes(batch.Commands) })
}

// OnlyDeletes reports whether every command deletes a link, so that a leader with a nearly full disk takes them.
func OnlyDeletes(commands []*pb.Command) bool {
	return !slices.ContainsFunc(commands, func(c *pb.Command) bool {
		change := c.GetChange()
		return change == nil || change.Link != nil && !change.Link.Deleted
	})
}

// answer runs one of a user's queries. A scan waits for that user's turn on a core, and is dropped if its caller goes
// meanwhile. The state machine bounds the work of one scan, so a scan that has begun is left to finish.
func (r *Replica) answer(ctx context.Context, user string, query *pb.Query) (*pb.Answer, error) {
	if _, oneRecord := shard.QuerySlot(query); !oneRecord && query.GetListStreams() == nil {
		ctx, end := r.set.Admission.Begin(ctx, user)
		defer end()
		done, err := admission.TurnForPart(ctx, admission.Compute)
		if err != nil {
			return nil, refusal(&peerpb.Refusal{Reason: peerpb.Refusal_OVERLOADED})
		}
		defer done()
	}
	switch {
	case journal.Asks(query):
		return journal.Answer(r.store, query)
	case r.shard == nil:
		return nil, errNotShard
	}
	return r.shard.Query(query)
}
