package links

import (
	"context"
	"errors"
	"time"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/rpc/api"
)

// Erasing a link is one change in its own group, which drops its content, history and counts. What other groups hold
// about the link is checked against that group whenever it is read: events and visits by Find, and the claim of an
// idempotency key by replayed and by backups.

// releaseNoteTimeout is how long a release waits for the group that takes its note.
const releaseNoteTimeout = time.Second

// Erase deletes a link, or one that was deleted before, so that only its code stays taken.
func (s *Service) Erase(ctx context.Context, caller Caller, domain, code string, match Match) error {
	c, err := s.beginReading(ctx, caller)
	if err != nil {
		return err
	}
	if err := c.caller.Require(access.EraseLinks, access.All); err != nil {
		return err
	}
	if err := c.requireFormat2(ctx); err != nil {
		return err
	}
	err = c.change(ctx, domain, code, match, true, func(current *pb.Listed) (*pb.Link, error) {
		if current.Link.Erased {
			return nil, errUnchanged
		}
		tombstone := link.Bare(current.Link)
		tombstone.Erased = true
		c.advance(tombstone, pb.Link_DELETED)
		return tombstone, nil
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// noteRelease stores the claim under link.ReleaseKey, which outlasts that of the link's idempotency key. If that one was
// left unfinished, nothing else would keep a repeat from creating the link again. An error is ignored, so that a code can
// be freed while another group is down or the disk is nearly full.
func (c *call) noteRelease(ctx context.Context, l *pb.Link) {
	if c.state.Format() < 2 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, clock.Stretch(releaseNoteTimeout, c.state.Cluster.TimeScale))
	defer cancel()
	w, key := &writer{call: c, shards: c.via}, link.ReleaseKey(l.Origin)
	_, _ = w.swap(ctx, key, nil, &pb.Claim{Key: key, ExpiresAt: c.now.Add(keyLifetime).UnixMicro()})
}

// wasReleased reports whether an admin has asked to free the code of a claim's link, which shows that the link was created.
func (w *writer) wasReleased(ctx context.Context, claim *pb.Claim) (bool, error) {
	if claim.Link == nil || w.state.Format() < 2 {
		return false, nil
	}
	w.exposed = true
	note, err := w.readClaim(ctx, link.ReleaseKey(claim.Link.Origin))
	return note != nil, err
}

// replayed answers the repeat of a request that has created the link l, unless that link has since been erased or its
// code freed.
func (w *writer) replayed(ctx context.Context, l *pb.Link) (made, error) {
	if w.state.Format() >= 2 {
		w.exposed = true
		found, err := w.findClaimed(ctx, l)
		if err != nil {
			return made{}, err
		}
		// A backup that ran during the erasure may hold the link as it was, beside a claim that has lost its content.
		if found == nil || found.Link.Erased || l.Url == "" {
			return made{}, api.NewProblem(api.CodeNotFound, "the link that this request made has been erased; send it with a new %s to make another", keyHeader)
		}
	}
	return made{&pb.Listed{Link: l}, true}, nil
}
