package httpserver

import (
	"cmp"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// minIdle is how long a client must have kept its connection waiting before it can lose it to another client.
	minIdle = 100 * time.Millisecond
	// A port has up to maxLargeHeads requests whose line and headers are over largeHead bytes.
	largeHead     = 32 << 10
	maxLargeHeads = 256
)

// Guard keeps a listener within maxConns connections, and fails a write that its client is too slow to receive. When
// the port is full, the connections that have been idle longest make room. A connection is idle whenever the node waits
// for its client, whether for a request, for more of a body, or for the client to take a reply. If none is idle, the
// new connection is closed at once. The server must call BeginRequest and EndRequest around each handler.
func Guard(listener net.Listener, maxConns int, timeout time.Duration) net.Listener {
	return &guard{
		Listener: listener, maxConns: maxConns, timeout: timeout, started: time.Now(),
		largeHeads: make(chan struct{}, maxLargeHeads), open: map[*guarded]struct{}{},
	}
}

type guard struct {
	net.Listener
	maxConns   int
	timeout    time.Duration
	started    time.Time
	largeHeads chan struct{}

	mu   sync.Mutex
	open map[*guarded]struct{}
}

// now is the time since the port opened, in nanoseconds. It is never notIdle.
func (g *guard) now() int64 { return int64(time.Since(g.started)) + 1 }

func (g *guard) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		slack := g.timeout / 64
		read, write := transfersOf(conn)
		c := &guarded{
			Conn: conn, guard: g,
			reads:  deadline{transfer: read, move: conn.SetReadDeadline, slack: slack},
			writes: deadline{transfer: write, move: conn.SetWriteDeadline, slack: slack},
		}
		c.idleSince.Store(g.now())
		if g.add(c) || g.makeRoom() && g.add(c) {
			return c, nil
		}
		conn.Close()
	}
}

func (g *guard) add(c *guarded) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.open) == g.maxConns {
		return false
	}
	g.open[c] = struct{}{}
	return true
}

// makeRoom closes the connections that have been idle longest, and reports whether it found any. It closes a 64th of
// the port's connections at a time, because finding them means looking at all of them.
func (g *guard) makeRoom() bool {
	type candidate struct {
		conn  *guarded
		since int64
	}
	var idle []candidate
	latest := g.now() - int64(minIdle)
	g.mu.Lock()
	for c := range g.open {
		if since := c.idleSince.Load(); since != notIdle && since <= latest {
			idle = append(idle, candidate{c, since})
		}
	}
	g.mu.Unlock()
	slices.SortFunc(idle, func(a, b candidate) int { return cmp.Compare(a.since, b.since) })
	for _, c := range idle[:min(len(idle), max(1, g.maxConns/64))] {
		if c.conn.idleSince.Load() == c.since {
			c.conn.Close()
		}
	}
	return len(idle) > 0
}
