package links

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

const (
	// contentionTimeout bounds how long a change waits behind other changes to the same link. It is longer than a
	// change takes while a node is down, which is the length of a lease.
	contentionTimeout = 10 * time.Second
	firstPause        = 2 * time.Millisecond
	longPause         = 100 * time.Millisecond
)

// Match is the versions that an If-Match header allows. Nil allows any, and one that is empty but not nil allows none.
type Match []uint64

// Edit applies a patch to a link, and returns once every node shows it.
func (s *Service) Edit(ctx context.Context, caller Caller, domain, code string, patch api.LinkPatch, match Match) (*api.Link, error) {
	c, err := s.beginReading(ctx, caller)
	if err != nil {
		return nil, err
	}
	return c.edit(ctx, domain, code, match, func(*pb.Link) api.LinkPatch { return patch })
}

// edit applies the patch that patchFor makes for the link as it is. Those patches may differ only in their tags and
// in disabled.
func (c *call) edit(ctx context.Context, domain, code string, match Match, patchFor func(*pb.Link) api.LinkPatch) (*api.Link, error) {
	var edited *pb.Listed
	var hash string
	err := c.change(ctx, domain, code, match, false, func(current *pb.Listed) (_ *pb.Link, err error) {
		next, patch := proto.CloneOf(current.Link), patchFor(current.Link)
		if err := c.set(ctx, next, patch); err != nil {
			return nil, err
		}
		// The slow steps depend only on the patch, so later attempts skip them.
		if edited == nil {
			err = c.checkOutside(ctx, next, current.Link)
		}
		if edited == nil && err == nil {
			hash, err = c.hash(ctx, patch.Password.Value)
		}
		if patch.Password.Set {
			next.PasswordHash = hash
		}
		if c.batch != nil && err == nil && proto.Equal(next, current.Link) {
			edited = current
			return nil, errUnchanged
		}
		c.advance(next, pb.Link_EDITED)
		edited = &pb.Listed{Link: next, Visits: current.Visits, Bots: current.Bots, LastVisit: current.LastVisit}
		return next, err
	})
	if err != nil && !errors.Is(err, errUnchanged) {
		return nil, err
	}
	return c.show(edited), nil
}

// recount counts a link's latest visits against the max_visits that a change has just given it, and notes the result in
// the link. If that fails, the change still stands, and the link's next visitor does it.
func (c *call) recount(ctx context.Context, l *pb.Link) {
	stored := func() *pb.Link {
		if answer, err := readLink(ctx, c.router, l.Domain, l.Code); err == nil && answer.Link.GetOrigin() == l.Origin {
			return answer.Link
		}
		return nil
	}
	// The mark also shows that the link's group has format 2. At format 1, it would take a recount for a visit.
	latest := stored()
	if latest.GetNeedsRecount() && c.counter.Recount(ctx, latest) == nil {
		latest = stored()
	}
	l.UsedVisits = max(l.UsedVisits, latest.GetUsedVisits())
}

// Delete leaves a tombstone, so that the code is not given out again. With release, an admin frees the code instead,
// also that of a link deleted earlier. That leaves nothing of the link, so it erases too.
func (s *Service) Delete(ctx context.Context, caller Caller, domain, code string, release bool, match Match) error {
	c, err := s.beginReading(ctx, caller)
	if err != nil {
		return err
	}
	if refusal := c.caller.Require(access.ReleaseCodes, access.All); release && refusal != nil {
		// A link that the caller cannot read is not found, as for any other request, but the answer gives both reasons.
		_, err := c.find(ctx, domain, code, false)
		if p := problem.From(err); p != nil && p.Code == api.CodeNotFound {
			return api.NewProblem(api.CodeNotFound, "%s, and %s", p.Detail, problem.From(refusal).Detail)
		}
		return cmp.Or(err, refusal)
	}
	_, err = c.delete(ctx, domain, code, release, match)
	return err
}

// delete returns the link as it was. The caller has checked the right to release.
func (c *call) delete(ctx context.Context, domain, code string, release bool, match Match) (was *pb.Listed, err error) {
	err = c.change(ctx, domain, code, match, release, func(current *pb.Listed) (*pb.Link, error) {
		if was = current; release {
			c.noteRelease(ctx, current.Link)
			return nil, nil
		}
		return c.tombstoneOf(current.Link), nil
	})
	return was, err
}

// advance raises a link's version and its time of update. That time always rises, whatever the nodes' clocks say.
func (c *call) advance(l *pb.Link, action pb.Link_Action) {
	l.Version++
	l.UpdatedAt = max(c.clock().UnixMicro(), l.CreatedAt+1, l.UpdatedAt+1)
	l.Intent = 0
	c.sign(l, action)
}

// sign records in a new version who makes it, and how. At format 1 it records nothing.
func (c *call) sign(l *pb.Link, action pb.Link_Action) {
	l.ChangedBy, l.KeyId, l.Action, l.RevertedTo, l.UndoneKey = "", "", pb.Link_UNRECORDED, 0, ""
	if c.state.Format() >= 2 {
		l.ChangedBy, l.KeyId, l.Action = c.caller.Name(), c.caller.KeyID, action
	}
}

// change edits or deletes a link by compare-and-swap. It reads the link, asks decide what the link becomes (nil frees
// its code), and writes that if the link still has the version that was read. Otherwise it starts again. With
// orTombstone it also finds a deleted link. Each read is confirmed by the leader, so every refusal was true at some
// moment during the request.
func (c *call) change(ctx context.Context, domain, code string, match Match, orTombstone bool, decide func(*pb.Listed) (*pb.Link, error)) error {
	giveUp := time.Now().Add(contentionTimeout)
	for pause := firstPause; time.Now().Before(giveUp); pause = min(2*pause, longPause) {
		answer, err := c.find(ctx, domain, code, orTombstone)
		if err != nil {
			return err
		}
		l := answer.Link
		if err := c.mayChange(l, match); err != nil {
			return err
		}
		change := &pb.Change{Domain: l.Domain, Code: l.Code, Version: l.Version, Origin: l.Origin}
		change.Cause = &pb.Cause{User: c.caller.Name(), KeyId: c.caller.KeyID}
		if change.Link, err = c.batch.inTurn(decide, listed(answer)); err != nil {
			return err
		}
		result, err := c.via.Write(ctx, &pb.Command{Kind: &pb.Command_Change{Change: change}})
		if err != nil {
			return err
		}
		if result.Status == pb.Status_OK {
			if next := change.Link; next.GetMaxVisits() != 0 && !next.Deleted && (l.MaxVisits == 0 || l.NeedsRecount) {
				c.recount(ctx, next)
			}
			return nil
		}
		if !slices.Contains([]pb.Status{pb.Status_BUSY, pb.Status_CONFLICT, pb.Status_NOT_FOUND}, result.Status) {
			return unexpected(result.Status)
		}
		select {
		case <-ctx.Done():
			return notWritten(ctx.Err())
		case <-time.After(rand.N(pause)):
		}
	}
	return notWritten(errContended)
}

// mayChange returns the refusal of a change that the caller may not make, or that was meant for another version.
func (c *call) mayChange(l *pb.Link, match Match) error {
	if err := c.caller.Require(access.ChangeLinks, access.Link(l)); err != nil {
		return err
	}
	if l.Disabled != "" && !c.caller.Can(access.DisableLinks, access.Link(l)) {
		return api.NewProblem(api.CodeForbidden, "an admin has disabled this link (%s), so only an admin may change it", l.Disabled)
	}
	if match != nil && !slices.Contains(match, l.Version) {
		return api.FieldProblem(api.CodeVersionMismatch, "If-Match", "the link is at version %d; read it again", l.Version)
	}
	return nil
}
