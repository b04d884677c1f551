package counts

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/fsm/visits"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/rpc/peerpb"
)

// A link's earlier visits count against a max_visits that an edit gives it, but the newest of them are still in the nodes'
// memories. So the state machine marks such a link with needs_recount, and no visit is taken from it until somebody has
// called Recount. The editor does, and so does any visitor who finds the mark, in case the editor's node has died.

const (
	// flushTimeout is how long Flush waits for a node. A visitor may be waiting for a recount meanwhile.
	flushTimeout = 2 * time.Second
	flushPause   = 5 * time.Millisecond
)

// Recount flushes a link's visits, and then has the link's group count them as used. If the link has changed meanwhile,
// it does nothing.
func (c *Counter) Recount(ctx context.Context, l *pb.Link) error {
	flushed := c.recounts.DoChan(strconv.FormatUint(l.Origin, 16)+" "+strconv.FormatUint(l.Version, 16), func() (any, error) {
		c.Flush(l)
		return nil, nil
	})
	select {
	case <-flushed:
	case <-ctx.Done():
		return ctx.Err()
	}
	use := &pb.Use{Domain: l.Domain, Code: l.Code, Version: l.Version, Origin: l.Origin, Recount: true}
	_, err := c.flusher.config.Router.Write(ctx, &pb.Command{Kind: &pb.Command_Use{Use: use}})
	return err
}

// Flush has every node send its visits to a link, and goes on without a node that does not answer. It has a timeout of
// its own, since it may serve several callers who are waiting for the link.
func (c *Counter) Flush(l *pb.Link) {
	request := &peerpb.FlushRequest{Domain: l.Domain, Code: l.Code, Origin: l.Origin}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	config := c.flusher.config
	var calls sync.WaitGroup
	for _, node := range config.Meta().Cluster.Nodes {
		calls.Go(func() {
			var err error
			if node.Id == config.Node {
				_, err = config.Server.Flush(ctx, request)
			} else {
				_, err = config.Peer(node.Id).Flush(ctx, request)
			}
			if err != nil {
				config.Logger.Warn("a node did not send its last visits to a link, so a new max_visits or a deletion of visits may miss them", "node", node.Name, "error", err)
			}
		})
	}
	calls.Wait()
}

// Server answers other nodes' calls of Flush. It exists apart from the Counter because the peer port opens first.
type Server struct {
	peerpb.UnimplementedCountsServer
	flusher atomic.Pointer[flusher]
}

// Flush implements peerpb.CountsServer.
func (s *Server) Flush(ctx context.Context, r *peerpb.FlushRequest) (*peerpb.FlushReply, error) {
	// Before its Counter has started, a node has answered no visit. Only the first step drains the stripes, since a busy
	// link would otherwise have new visits in the outbox at every look.
	for f, first := s.flusher.Load(), true; f != nil; first = false {
		if err := f.stepNow(ctx, first); err != nil {
			return nil, err
		}
		if !f.outbox.hurry(visits.Link{Domain: r.Domain, Code: r.Code, Origin: r.Origin}) {
			break
		}
		if !clock.Sleep(ctx, flushPause) {
			return nil, ctx.Err()
		}
	}
	return &peerpb.FlushReply{}, nil
}

// stepNow has the flusher take a step between its ticks, and waits for that.
func (f *flusher) stepNow(ctx context.Context, drain bool) error {
	done := make(chan struct{})
	select {
	case f.extraSteps <- extraStep{drain, done}:
		<-done
	case <-f.stopped:
		return context.Canceled
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// hurry makes a link's slot due if the outbox holds any visit to the link, and reports whether it does.
func (o *outbox) hurry(l visits.Link) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := &o.slots[topology.LinkSlot(l.Domain, l.Code)]
	holds := slices.ContainsFunc(s.singles, func(v single) bool { return v.link == l })
	for r := range s.open {
		holds = holds || r.link == l
	}
	if s.sealed != nil {
		holds = holds || slices.ContainsFunc(s.sealed.singles, func(v visits.Visit) bool { return v.Link == l }) ||
			slices.ContainsFunc(s.sealed.links, func(c *pb.LinkCounts) bool { return c.Origin == l.Origin })
	}
	s.due = s.due || holds
	return holds
}
