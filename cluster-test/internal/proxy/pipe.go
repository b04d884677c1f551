package proxy

import (
	"bytes"
	"context"
	"net"
	"time"
)

// A pipe buffers at most maxChunks reads of chunkSize. Past that the sender blocks, as it would on a full TCP window.
const (
	chunkSize = 32 << 10
	maxChunks = 256
)

// A chunk is the bytes of one read. With none, it is the end of the stream, which a broken network hides as well.
type chunk struct {
	data []byte
	at   time.Time
}

// serve carries one call until either side or a rule ends it.
func (n *Network) serve(near net.Conn, callee int, target string) {
	ctx, hangUp := context.WithCancel(n.ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { near.Close() })

	caller, err := readCaller(near)
	if err != nil {
		return
	}
	p := pair{caller, callee}
	rule, changed := n.rule(p)
	if !rule.Refuse {
		far, err := new(net.Dialer).DialContext(ctx, "tcp", target)
		if err != nil {
			return
		}
		defer far.Close()
		n.pipe(ctx, hangUp, near, far, p, func(r Rule) Flow { return r.Requests })
		n.pipe(ctx, hangUp, far, near, p, func(r Rule) Flow { return r.Replies })
	}
	for ; !rule.Refuse; rule, changed = n.rule(p) {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
	n.bites.Add(1)
}

// pipe starts to copy one way. Reading runs ahead of writing, so that delays overlap as they do on a wire.
func (n *Network) pipe(ctx context.Context, hangUp func(), from, to net.Conn, p pair, flow func(Rule) Flow) {
	chunks := make(chan chunk, maxChunks)
	n.wg.Go(func() {
		buffer := make([]byte, chunkSize)
		for size := 1; size > 0; {
			size, _ = from.Read(buffer)
			select {
			case chunks <- chunk{bytes.Clone(buffer[:size]), time.Now()}:
			case <-ctx.Done():
				return
			}
		}
	})
	n.wg.Go(func() {
		defer hangUp()
		for {
			select {
			case c := <-chunks:
				if !n.admit(ctx, c, p, flow) || len(c.data) == 0 {
					return
				}
				if _, err := to.Write(c.data); err != nil {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	})
}

// admit waits until the rule lets a chunk through, and reports whether it should still be delivered.
func (n *Network) admit(ctx context.Context, c chunk, p pair, flow func(Rule) Flow) bool {
	lost := false
	for {
		rule, changed := n.rule(p)
		var due <-chan time.Time
		if flow(rule) == Pass {
			wait := time.Until(c.at.Add(rule.Delay))
			if wait <= 0 {
				return !lost && !rule.Refuse
			}
			due = time.After(wait)
		}
		lost = lost || flow(rule) == Drop
		n.bites.Add(1)
		select {
		case <-due:
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
