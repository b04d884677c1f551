// Package metadata reads and changes the meta group: the cluster's layout, counter blocks, users, keys, domains and
// settings. Every node has a replica of it.
package metadata

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/batch"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/failure"
	"github.com/punt/punt/rpc/peerpb"
)

const (
	// confirmTimeout bounds a confirmed read, and maxConfirming bounds the number of callers that wait for one.
	confirmTimeout = 3 * time.Second
	maxConfirming  = 4096
)

// Node is what a Client needs to know about the node that it runs on.
type Node interface {
	// Meta returns the node's copy of the meta state, which may be stale, and a channel that is closed when it changes.
	Meta() (*meta.State, <-chan struct{})
	// Client calls the replicas of the node with the given ID, which may be this node.
	Client(node string) peerpb.GroupsClient
}

// Replica is this node's copy of the meta group.
type Replica interface {
	// Meta is the state that the replica has applied.
	Meta() *meta.State
	// LastConflict is the log index of the last update, of any node, that was refused because another had come first.
	LastConflict() uint64
	// LeasedAt reports whether the replica may answer from its own copy at the given elapsed time.
	LeasedAt(now time.Duration) bool
	// Leader is the group's leader as far as the replica knows, or "".
	Leader() string
	// WaitApplied returns once the replica has applied a log index.
	WaitApplied(ctx context.Context, index uint64) error
}

// Router reaches the meta group's leader. Package route describes its methods.
type Router interface {
	Floor(ctx context.Context, group uint32) (*peerpb.FloorReply, error)
	Fence(ctx context.Context, group uint32, index uint64) error
	WriteGroup(ctx context.Context, group uint32, command *pb.Command) (*pb.Result, error)
	Leads(group uint32) bool
	Scaled(timeout time.Duration) time.Duration
}

// Config is what a Client works with.
type Config struct {
	Node Node
	// Replica returns this node's running replica of the meta group, or nil. Every visit calls it, so it must not block.
	Replica func() Replica
	Router  Router
	Clock   clock.Clock
}

// Client reads and changes the meta group on behalf of one node. Its errors wrap those of package failure.
type Client struct {
	node    Node
	replica func() Replica
	router  Router
	clock   clock.Clock

	// floors gathers concurrent calls of Confirmed, so that they share one request to the leader.
	floors *batch.Queue[struct{}, *meta.State]
	// turn lets the node run one update at a time. Concurrent updates would start from the same revision, so all but
	// one would conflict.
	turn chan struct{}
	// last is the node's last update that was committed. Only the holder of the turn uses it.
	last committed
}

// New returns a client.
func New(config Config) *Client {
	c := &Client{node: config.Node, replica: config.Replica, router: config.Router, clock: config.Clock, turn: make(chan struct{}, 1)}
	// The time scale is not known yet, so each caller's own timeout is what bounds its wait.
	c.floors = batch.New(batch.Limits{Batch: maxConfirming, Waiting: maxConfirming, Wait: time.Minute}, c.confirm)
	return c
}

// Close ends the reads in progress.
func (c *Client) Close() { c.floors.Close() }

// Local returns the node's own copy of the state, which may be stale. Its revision is 0 until the node has joined.
func (c *Client) Local() *meta.State {
	state, _ := c.node.Meta()
	return state
}

// Changed returns a channel that is closed when the node's own copy next changes.
func (c *Client) Changed() <-chan struct{} {
	_, changed := c.node.Meta()
	return changed
}

// Leased returns a state that includes every call of Update that has returned, on any node. It needs no network while
// the node holds a lease, and asks the leader otherwise.
func (c *Client) Leased(ctx context.Context) (*meta.State, error) {
	if state := c.Held(c.clock.Elapsed()); state != nil {
		return state, nil
	}
	return c.Confirmed(ctx)
}

// Held is Leased for a caller that cannot wait. It returns nil if the node holds no lease at now, which is the clock's
// elapsed time.
func (c *Client) Held(now time.Duration) *meta.State {
	if replica := c.replica(); replica != nil && replica.LeasedAt(now) {
		if state := replica.Meta(); state.Revision > 0 {
			return state
		}
	}
	return nil
}

// Confirmed returns a state that includes every update that was committed before the call. It always asks the leader.
func (c *Client) Confirmed(ctx context.Context) (*meta.State, error) {
	ctx, cancel := context.WithTimeout(ctx, c.router.Scaled(confirmTimeout))
	defer cancel()
	state, err := c.floors.Add(struct{}{}, 1).Wait(ctx)
	if err == nil && state.Revision == 0 {
		err = errors.New("the cluster is still forming")
	}
	if err != nil && !errors.Is(err, failure.ErrUnavailable) {
		err = fmt.Errorf("%w: %w", failure.ErrUnavailable, err)
	}
	return state, err
}

// confirm serves one batch of Confirmed's callers: it asks the leader for a floor, and waits for the local replica to
// reach it.
func (c *Client) confirm(ctx context.Context, readers []struct{}) ([]*meta.State, error) {
	// The batch gives up a little before its readers do, so that they get the cause and not just their own timeout.
	ctx, cancel := context.WithTimeout(ctx, c.router.Scaled(confirmTimeout)*9/10)
	defer cancel()
	replica := c.replica()
	if replica == nil {
		return nil, errors.New("this node is not ready yet")
	}
	floor, err := c.router.Floor(ctx, topology.Meta)
	if err != nil {
		return nil, err
	}
	if err := c.catchUp(ctx, replica, floor); err != nil {
		return nil, fmt.Errorf("this node has not caught up with the meta group: %w", err)
	}
	states := make([]*meta.State, len(readers))
	for i := range states {
		states[i] = replica.Meta()
	}
	return states, nil
}

// catchUp waits until the node's replica has every update up to a floor. A follower learns that an entry is committed
// only when the next entry arrives. So if the replica is behind, catchUp asks the leader to append an empty entry.
func (c *Client) catchUp(ctx context.Context, replica Replica, floor *peerpb.FloorReply) error {
	// A replica that has the leader's revision lacks only entries that change nothing. Waiting for those would never
	// let the log rest: each read would wait for the last read's empty entry, and append another.
	if floor.Revision > 0 && replica.Meta().Revision >= floor.Revision {
		return nil
	}
	moment, cancel := context.WithTimeout(ctx, 2*time.Millisecond)
	defer cancel()
	if replica.WaitApplied(moment, floor.Index) == nil {
		return nil
	}
	if leader := replica.Leader(); leader != "" {
		// The error is ignored, because without the empty entry the wait below is only longer.
		_, _ = c.node.Client(leader).Propose(ctx, &peerpb.ProposeRequest{Group: topology.Meta})
	}
	return replica.WaitApplied(ctx, floor.Index)
}

// AwaitGenesis waits until the node's copy has the genesis, which is the update that creates a cluster's first state.
// It returns false if ctx ends first. Only the cluster's founders pass a genesis, and the one that leads proposes it.
func (c *Client) AwaitGenesis(ctx context.Context, genesis *pb.Update) bool {
	for c.Local().Revision == 0 {
		if genesis != nil && c.router.Leads(topology.Meta) {
			// The result is ignored, because the loop's condition shows whether any genesis was applied.
			_, _ = c.router.WriteGroup(ctx, topology.Meta, &pb.Command{Kind: &pb.Command_Update{Update: genesis}})
		}
		if !clock.Sleep(ctx, 10*time.Millisecond) {
			return false
		}
	}
	return true
}

// TakeBlock takes counter values for codes of one length. No node has had these values before, and none will get them
// again. It returns nil once that length has no values left.
func (c *Client) TakeBlock(ctx context.Context, length int, size uint64) (*pb.Block, error) {
	result, err := c.router.WriteGroup(ctx, topology.Meta, &pb.Command{Kind: &pb.Command_TakeBlock{TakeBlock: &pb.TakeBlock{Length: uint32(length), Size: size}}})
	switch {
	case errors.Is(err, failure.ErrUnknown):
		// The block may have been taken, but an unused block is only a gap in the counter. So the call is safe to
		// repeat.
		return nil, fmt.Errorf("%w: the meta group did not answer", failure.ErrUnavailable)
	case result.GetStatus() == pb.Status_INVALID:
		return nil, fmt.Errorf("there are no codes of length %d", length)
	}
	return result.GetBlock(), err
}
