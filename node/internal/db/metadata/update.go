package metadata

import (
	"context"
	"fmt"
	"time"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/db/failure"
	"github.com/punt/punt/rpc/peerpb"
)

const (
	// updateTimeout bounds an update's wait for its turn and its retries after conflicts.
	updateTimeout = 10 * time.Second
	// giveWayTimeout is how long after its own update a node leaves the next one to a node that has lost a conflict.
	giveWayTimeout = 250 * time.Millisecond
)

// Update calls decide with the newest state, and commits the update that it returns. It then waits until every node has
// applied the update or lost its lease, so that no node answers from the old state afterwards.
//
// If the state changes meanwhile, decide is called again. It may return a nil update to say that there is nothing to
// do. An error from decide is returned as it is.
func (c *Client) Update(ctx context.Context, decide func(*meta.State) (*pb.Update, error)) error {
	index, err := c.update(ctx, decide)
	if err == nil && index == 0 {
		// There was nothing to do, perhaps because the caller is repeating an update that was committed but timed out
		// in its fence. The caller is about to report success, so that earlier update still needs a fence.
		var floor *peerpb.FloorReply
		floor, err = c.router.Floor(ctx, topology.Meta)
		index = floor.GetIndex()
	}
	if err != nil {
		return err
	}
	return c.router.Fence(ctx, topology.Meta, index)
}

// Record is Update without the wait for other nodes. Use it for changes that no node reads under a lease.
func (c *Client) Record(ctx context.Context, decide func(*meta.State) (*pb.Update, error)) error {
	_, err := c.update(ctx, decide)
	return err
}

// update commits the update that decide returns, and returns its log index. The index is 0 if there was nothing to do.
func (c *Client) update(ctx context.Context, decide func(*meta.State) (*pb.Update, error)) (index uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.router.Scaled(updateTimeout))
	defer cancel()
	busy := fmt.Errorf("%w: too many changes are being made at once", failure.ErrUnavailable)
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return 0, busy
	}
	for ctx.Err() == nil {
		state, err := c.Confirmed(ctx)
		if err != nil {
			return 0, err
		}
		if c.giveWay(ctx, state) {
			continue
		}
		update, err := decide(state)
		if update == nil || err != nil {
			return 0, err
		}
		command, err := state.Propose(update)
		if err != nil {
			return 0, err
		}
		result, err := c.router.WriteGroup(ctx, topology.Meta, command)
		switch status := result.GetStatus(); {
		case err != nil:
			return 0, err
		case status == pb.Status_OK:
			c.last = committed{revision: state.Revision + 1, index: result.GetIndex(), at: time.Now()}
			return result.GetIndex(), nil
		case status != pb.Status_CONFLICT:
			return 0, fmt.Errorf("the meta group refused the change as %v", status)
		}
	}
	return 0, busy
}

// committed describes an update that this node has made.
type committed struct {
	// revision is the one that the update made, and index is its place in the log.
	revision, index uint64
	at              time.Time
}

// giveWay waits for another node's update, if this node made the newest one and another has lost a conflict since. It
// reports whether it waited. The leader's node reads and writes faster than the others, so without this wait it would
// win every conflict for as long as it had updates to make.
func (c *Client) giveWay(ctx context.Context, state *meta.State) bool {
	replica, until := c.replica(), c.last.at.Add(c.router.Scaled(giveWayTimeout))
	if replica == nil || state.Revision != c.last.revision || replica.LastConflict() < c.last.index || !time.Now().Before(until) {
		return false
	}
	// The loser may find that it has nothing left to do, so the wait has a limit.
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	if local, changed := c.node.Meta(); local.Revision == state.Revision {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return true
}
