package backup

import (
	"context"
	"fmt"
	"slices"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/db/failure"
)

// source is what a backup reads from: the shard groups of a running cluster, or the replicas that a rescue has opened.
type source interface {
	// GroupOf returns the group to ask for a slot. The slot may have moved on, and the group then answers WRONG_SLOT.
	GroupOf(slot uint32) uint32
	ReadGroup(ctx context.Context, group uint32, q *pb.Query) (*pb.Answer, error)
}

// export calls visit once for each record in the cluster, reading a page at a time. A slot may move to another group at
// any point, even when half of it has been read: the slot's group is looked up again for every page, and the cursor is
// a record's key, which means the same in every group.
func export(ctx context.Context, from source, visit func(*pb.Record) error) error {
	// The slots in left have not been read to their end. The cursor says where to go on in the first of them.
	var cursor []byte
	left := make([]uint32, topology.Slots)
	for i := range left {
		left[i] = uint32(i)
	}
	for len(left) > 0 {
		var page *pb.Answer
		err := retry(ctx, func() (err error) {
			page, err = nextPage(ctx, from, left, cursor)
			return err
		})
		if err != nil {
			return err
		}
		for _, record := range page.Records {
			if err := visit(record); err != nil {
				return err
			}
		}
		left, cursor = left[page.Finished:], page.Cursor
	}
	return nil
}

// nextPage reads a page from the group that owns slots[0]. So that one page can cover many small slots, it first reorders
// slots to put all of that group's at the front. The page's Finished counts from the front of that order.
func nextPage(ctx context.Context, from source, slots []uint32, cursor []byte) (*pb.Answer, error) {
	group, n := from.GroupOf(slots[0]), 1
	for i := 1; i < len(slots); i++ {
		if from.GroupOf(slots[i]) == group {
			slots[n], slots[i] = slots[i], slots[n]
			n++
		}
	}
	q := &pb.Export{Slots: slices.Clone(slots[:n]), Cursor: cursor}
	page, err := from.ReadGroup(ctx, group, &pb.Query{Kind: &pb.Query_Export{Export: q}})
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading group %d: %w", group, err)
	case page.Status == pb.Status_WRONG_SLOT:
		return nil, fmt.Errorf("%w: slots of group %d are moving; see punt status", failure.ErrUnavailable, group)
	case page.Status != pb.Status_OK:
		return nil, fmt.Errorf("group %d answered an export with %v", group, page.Status)
	}
	return page, nil
}
