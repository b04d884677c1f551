// Package proxy stands between the nodes of a test cluster, and breaks the network between any two of them. Each node
// advertises a front of the proxy, and dials through Dialer, which tells the front who is calling.
package proxy

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Flow is what happens to the bytes that go one way along a connection.
type Flow int

const (
	// Pass delivers them.
	Pass Flow = iota
	// Hold keeps them, and delivers them late, once the flow is Pass again.
	Hold
	// Drop loses them without a word. The connection is closed once the flow is Pass again, as its stream has a hole.
	Drop
)

// Rule is the state of the connections that one node makes to another. The zero value is a sound network.
type Rule struct {
	// Refuse closes them, the open ones too.
	Refuse bool
	// Requests go from the caller to the callee, and Replies come back.
	Requests, Replies Flow
	// Delay is added each way.
	Delay time.Duration
}

type pair struct{ caller, callee int }

// Network is the fronts of a cluster's nodes, which it knows by number, and the rules between them.
type Network struct {
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup
	bites  atomic.Uint64

	mu      sync.Mutex
	rules   map[pair]Rule
	changed chan struct{} // closed and replaced at each change of rules
}

// New returns a sound network with no fronts.
func New() *Network {
	n := &Network{rules: map[pair]Rule{}, changed: make(chan struct{})}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n
}

// Close ends every front and connection.
func (n *Network) Close() {
	n.cancel()
	n.wg.Wait()
}

// Front listens on host for calls to node callee, whose peer port is target. It returns the address to advertise.
func (n *Network) Front(callee int, host, target string) (string, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return "", err
	}
	context.AfterFunc(n.ctx, func() { listener.Close() })
	n.wg.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			n.wg.Go(func() { n.serve(conn, callee, target) })
		}
	})
	return listener.Addr().String(), nil
}

// Dialer returns the function by which node caller reaches the fronts.
func Dialer(caller int) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		if err := binary.Write(conn, binary.BigEndian, uint16(caller)); err != nil {
			conn.Close()
			return nil, err
		}
		return conn, nil
	}
}

func readCaller(conn io.Reader) (int, error) {
	var caller uint16
	err := binary.Read(conn, binary.BigEndian, &caller)
	return int(caller), err
}

// Change edits the rule for the connections that caller makes to callee.
func (n *Network) Change(caller, callee int, edit func(*Rule)) {
	n.update(func() {
		rule := n.rules[pair{caller, callee}]
		edit(&rule)
		n.rules[pair{caller, callee}] = rule
	})
}

// Cut closes and refuses all connections between a and b.
func (n *Network) Cut(a, b int) {
	n.Change(a, b, func(r *Rule) { r.Refuse = true })
	n.Change(b, a, func(r *Rule) { r.Refuse = true })
}

// SetFlow decides what happens to all bytes that go from one node to another, whichever of them made the call.
func (n *Network) SetFlow(from, to int, flow Flow) {
	n.Change(from, to, func(r *Rule) { r.Requests = flow })
	n.Change(to, from, func(r *Rule) { r.Replies = flow })
}

// Delay makes all bytes between a and b take that much longer, each way.
func (n *Network) Delay(a, b int, delay time.Duration) {
	n.Change(a, b, func(r *Rule) { r.Delay = delay })
	n.Change(b, a, func(r *Rule) { r.Delay = delay })
}

// Heal drops every rule.
func (n *Network) Heal() { n.update(func() { clear(n.rules) }) }

// Bites counts the times that a rule has closed a connection, or lost, held or delayed bytes.
func (n *Network) Bites() uint64 { return n.bites.Load() }

func (n *Network) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	close(n.changed)
	n.changed = make(chan struct{})
}

// rule returns a pair's rule, and a channel that is closed when it may have changed.
func (n *Network) rule(p pair) (Rule, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.rules[p], n.changed
}
