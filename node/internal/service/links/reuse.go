package links

import (
	"context"
	"errors"

	"github.com/punt/punt/fsm/pb"
)

// Requests that describe the same link can share it: those with reuse, and an import's rows that have no code. They
// meet at a claim whose key is a hash of the description. Any of them can create the link, so the claim holds only what
// they could not agree on otherwise: its code and its origin. Its created_at is when the claim was made.

// errDeadClaim says that a claim will never lead to a link that answers the request, so a new claim must replace it.
var errDeadClaim = errors.New("the claim leads to no usable link")

// sharing says how requests for the same link share a claim.
type sharing struct {
	// expires is when the claim lapses, in Unix microseconds, or 0 for never.
	expires int64
	// serves reports whether the link that a claim led to, as it is now, still answers the request.
	serves func(*pb.Link) bool
	// finish has the claim marked done once its link exists, so that the link's code is not used again after it has been
	// freed. An import does without, which saves it a write for each row.
	finish bool
}

// createOnce makes one link for all the requests that have the draft's reuse key, and returns it to each of them.
func (w *writer) createOnce(ctx context.Context, d *draft, how sharing) (made, error) {
	ctx, cancel := outliveClient(ctx)
	defer cancel()
	var dead *pb.Claim
	for range maxAttempts {
		l, err := w.candidate(ctx, d)
		if err != nil {
			return made{}, err
		}
		named := &pb.Link{Domain: l.Domain, Code: l.Code, Origin: l.Origin, CreatedAt: w.now.UnixMicro()}
		proposal := &pb.Claim{Key: d.reuse, ExpiresAt: how.expires, Link: named}
		claim, err := w.hold(ctx, proposal, dead)
		if err != nil {
			return made{}, err
		}
		w.exposed = w.exposed || !claim.Done
		l.Code, l.Origin = claim.Link.Code, claim.Link.Origin
		shared := sharedLink{writer: w, sharing: how, draft: d, claim: claim, link: l}

		result := made{Listed: &pb.Listed{Link: l}, fresh: true}
		if claim == proposal {
			err = shared.store(ctx)
		} else {
			result, err = shared.join(ctx)
		}
		if !errors.Is(err, errDeadClaim) {
			return result, err
		}
		dead = claim
	}
	return made{}, notWritten(errContended)
}

// sharedLink is one request's attempt to get the link that a claim names.
type sharedLink struct {
	*writer
	sharing
	draft *draft
	claim *pb.Claim
	// link is the draft's link with the claim's code and origin.
	link *pb.Link
}

// store creates the link. It also succeeds if another request with this claim has done so first.
func (s sharedLink) store(ctx context.Context) error {
	switch stored, err := s.put(ctx, s.link, s.draft.counts); {
	case err != nil:
		return err
	case !stored && s.draft.link.Code != "":
		s.drop(ctx, s.claim)
		return s.codeTaken(s.link)
	case !stored:
		return errDeadClaim // An unrelated link has the generated code.
	}
	if s.finish {
		s.markDone(ctx, s.claim, s.claim.Link)
	}
	return nil
}

// join returns the link of a claim that another request made, and creates it if that request has not.
func (s sharedLink) join(ctx context.Context) (made, error) {
	found, err := s.findClaimed(ctx, s.link)
	missing := err == nil && found == nil && !s.claim.Done
	if missing {
		if err := s.refuseIfReleased(ctx); err != nil {
			return made{}, err
		}
		if err := s.store(ctx); err != nil {
			return made{}, err
		}
		// The other request may have stored the link just before this one, with its own times, so read what is there.
		found, err = s.findClaimed(ctx, s.link)
	}
	switch {
	case err != nil:
		return made{}, err
	case found == nil || !s.serves(found.Link):
		return made{}, errDeadClaim
	}
	// An import counts a link that it had to store as added. To a request with reuse, any link of another's is an old one.
	return made{Listed: found, fresh: missing && !s.finish}, nil
}

// refuseIfReleased returns errDeadClaim if the claim's link may have been made and then released. Making it again under
// the same origin would bring its erased visits back. A release's note lasts for keyLifetime, so for an older claim
// nothing can rule a release out.
func (s sharedLink) refuseIfReleased(ctx context.Context) error {
	released, err := s.wasReleased(ctx, s.claim)
	if released || s.state.Format() >= 2 && s.claim.Link.CreatedAt <= s.now.Add(-keyLifetime).UnixMicro() {
		return errDeadClaim
	}
	return err
}
