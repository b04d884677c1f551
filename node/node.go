// Package node starts and stops one node of a punt cluster. It only wires parts together; each part is a package under
// internal.
package node

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punt/punt/node/internal/base/clock"
)

// closeWait bounds Close, which a full or hung disk could otherwise hold up for ever.
const closeWait = 25 * time.Second

// errClosed is the cause of an ordinary end.
var errClosed = errors.New("the node was closed")

// Node is a running node.
type Node struct {
	config Config
	// ctx ends when the node fails or is closed, and its cause says which.
	ctx context.Context
	end context.CancelCauseFunc

	httpPort, visitsPort, plainPort, metricsPort, peerPort port
	// newAddress is whether the node advertises a peer port that the system chose at this start.
	newAddress bool

	// assembling is held while the node's parts stop or start again.
	assembling sync.Mutex
	// running is the core of the last start that succeeded.
	running atomic.Pointer[core]
	// stops undo the start, last first.
	stops []func() error
	close func() error
}

// port is one of a node's listeners. Its address stays the same when the node's parts start again.
type port struct {
	address  string
	listener net.Listener
}

// Start returns a node that is listening. It may not have found its cluster yet; until it has, it answers 503. Ctx
// bounds only the start. The node runs until Close, which must be called even if it fails.
func Start(ctx context.Context, config Config) (*Node, error) {
	n := &Node{config: config.withDefaults()}
	if err := errors.Join(config.Check(), ctx.Err()); err != nil {
		return nil, err
	}
	n.ctx, n.end = context.WithCancelCause(context.Background())
	n.close = sync.OnceValue(n.stop)
	n.assembling.Lock()
	err := n.assemble()
	n.assembling.Unlock()
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// HTTPAddr is where the node serves visits, the API and the web pages.
func (n *Node) HTTPAddr() string { return n.httpPort.address }

// VisitsAddr is the port that serves only visits, or "".
func (n *Node) VisitsAddr() string { return n.visitsPort.address }

// PlainAddr is the port that serves plain HTTP beside HTTPS, or "".
func (n *Node) PlainAddr() string { return n.plainPort.address }

// MetricsAddr is the port that serves only metrics and profiles, or "".
func (n *Node) MetricsAddr() string { return n.metricsPort.address }

// PeerAddr is where the node listens for other nodes.
func (n *Node) PeerAddr() string { return n.peerPort.address }

// Done is closed when the node has failed or is being closed.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err says why the node failed, or is nil.
func (n *Node) Err() error {
	if err := context.Cause(n.ctx); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// Close serves on for Config.Drain, while the node reports that it is not ready. It then finishes the requests in
// progress, sends the visit counts, hands over leadership, and stops.
func (n *Node) Close() error { return n.close() }

func (n *Node) stop() error {
	// A node that has failed, or did not start, has nothing to serve with.
	if c := n.running.Load(); c != nil && n.config.Drain > 0 && n.ctx.Err() == nil {
		c.replicas.Drain()
		n.config.Logger.Info("draining: no longer ready, but still serving", "for", n.config.Drain)
		clock.Sleep(n.ctx, n.config.Drain)
	}
	n.end(errClosed)
	stopped := make(chan error, 1)
	go func() {
		n.assembling.Lock()
		defer n.assembling.Unlock()
		stopped <- n.disassemble()
	}()
	select {
	case err := <-stopped:
		return err
	case <-time.After(closeWait):
		return errors.New("the node did not stop in time; its disk may be full or hanging")
	}
}

func (n *Node) disassemble() error {
	var errs []error
	for _, stop := range slices.Backward(n.stops) {
		errs = append(errs, stop())
	}
	n.stops = nil
	return errors.Join(errs...)
}

// atStop adds a step to the node's shutdown, before those added earlier.
func (n *Node) atStop(stop func()) {
	n.stops = append(n.stops, func() error { stop(); return nil })
}

// background runs a task until the shutdown reaches this point. A task's error ends the node.
func (n *Node) background(task func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := task(ctx); err != nil && ctx.Err() == nil {
			n.end(err)
		}
	})
	n.atStop(func() { cancel(); running.Wait() })
}
