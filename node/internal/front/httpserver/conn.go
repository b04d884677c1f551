package httpserver

import (
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"time"
)

// notIdle is the idleSince of a connection whose client is waiting for the node.
const notIdle = 0

// guarded is a connection that a guard has accepted.
type guarded struct {
	net.Conn
	guard         *guard
	reads, writes deadline
	// writeBy is the server's own deadline, such as the short one for TLS's closing message.
	writeBy atomic.Pointer[time.Time]
	// idleSince is the guard's time when the node began to wait for the client, or notIdle.
	idleSince atomic.Int64
	// handling is set while a handler runs. headBytes counts what has been read since the last handler returned.
	handling  atomic.Bool
	headBytes atomic.Int64
	// hasLargeHead is set while the connection holds one of guard.largeHeads.
	hasLargeHead atomic.Bool
}

// BeginRequest says that a handler has begun on a connection from Guard, which is then not idle.
func BeginRequest(conn net.Conn) {
	c := guardedOf(conn)
	c.handling.Store(true)
	c.idleSince.Store(notIdle)
}

// EndRequest says that the handler has returned.
func EndRequest(conn net.Conn) {
	c := guardedOf(conn)
	c.releaseLargeHead()
	c.headBytes.Store(0)
	c.handling.Store(false)
	c.idleSince.Store(c.guard.now())
}

func guardedOf(conn net.Conn) *guarded {
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	return conn.(*guarded)
}

// whileIdle runs a read or a write that waits for the client.
func (c *guarded) whileIdle(transfer func([]byte) (int, error), data []byte) (int, error) {
	if c.idleSince.Load() == notIdle {
		c.idleSince.Store(c.guard.now())
		defer c.idleSince.Store(notIdle)
	}
	return transfer(data)
}

// Read closes the connection if its request has a large head, and the port has no room for another.
func (c *guarded) Read(into []byte) (int, error) {
	if c.headBytes.Load() > largeHead && !c.handling.Load() && !c.hasLargeHead.Load() {
		select {
		case c.guard.largeHeads <- struct{}{}:
			c.hasLargeHead.Store(true)
		default:
			c.Close()
			return 0, net.ErrClosed
		}
	}
	n, err := c.reads.bound(into)
	if !c.handling.Load() {
		c.headBytes.Add(int64(n))
	}
	return n, err
}

func (c *guarded) releaseLargeHead() {
	if c.hasLargeHead.CompareAndSwap(true, false) {
		<-c.guard.largeHeads
	}
}

func (c *guarded) SetReadDeadline(t time.Time) error { return c.reads.want(t) }

func (c *guarded) SetWriteDeadline(t time.Time) error {
	c.writeBy.Store(&t)
	return c.writes.want(t)
}

func (c *guarded) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// Write gives each piece its own deadline, so that a client who stops reading is cut off as soon in a large reply as in
// a small one.
func (c *guarded) Write(data []byte) (written int, err error) {
	const piece = 64 << 10
	for written < len(data) && err == nil {
		due := time.Now().Add(c.guard.timeout)
		if by := c.writeBy.Load(); by != nil && !by.IsZero() && by.Before(due) {
			due = *by
		}
		if err = c.writes.want(due); err == nil {
			var n int
			n, err = c.whileIdle(c.writes.bound, data[written:min(written+piece, len(data))])
			written += n
		}
	}
	return written, err
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *guarded) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

func (c *guarded) Close() error {
	c.guard.mu.Lock()
	delete(c.guard.open, c)
	c.guard.mu.Unlock()
	c.releaseLargeHead()
	return c.Conn.Close()
}
