package links

import (
	"bytes"
	"context"
	"time"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

const (
	keyHeader   = "Idempotency-Key"
	keyLifetime = 24 * time.Hour
	maxKeyBytes = 255
)

// ticket names a request that came with an idempotency key, and so may be repeated.
type ticket struct {
	// key is the key of the request's claim.
	key []byte
	// request is the fingerprint of the request's body.
	request []byte
}

// ticketFor returns nil when there is no idempotency key. The kind, "link" or "batch", keeps a batch of one link from
// counting as a repeat of a single create.
func (c *call) ticketFor(ctx context.Context, key, kind string, requests []api.NewLink) (*ticket, error) {
	if key == "" {
		return nil, nil
	}
	if len(key) > maxKeyBytes {
		return nil, problem.Invalid(keyHeader, "is over %d bytes", maxKeyBytes)
	}
	sum, err := c.fingerprint(ctx, requests)
	return &ticket{key: c.claimKey("idempotency", key), request: append(sum, kind...)}, err
}

func (c *call) proposalFor(t *ticket) *pb.Claim {
	return &pb.Claim{Key: t.key, Request: t.request, ExpiresAt: c.now.Add(keyLifetime).UnixMicro()}
}

// matches refuses a request whose idempotency key is claimed by a request with another body.
func (t *ticket) matches(claim *pb.Claim) error {
	if !bytes.Equal(claim.Request, t.request) {
		return api.FieldProblem(api.CodeIdempotencyMismatch, keyHeader, "was used with another request; use a new key for this one")
	}
	return nil
}

// createWithTicket answers every repeat of a request with the link as it was first made. The claim holds all of that
// link, so whoever finds the claim unfinished creates exactly the same one.
func (w *writer) createWithTicket(ctx context.Context, d *draft, t *ticket) (made, error) {
	ctx, cancel := outliveClient(ctx)
	defer cancel()
	// In a later round this is the claim whose generated code turned out to be taken, which hold then replaces.
	var claim *pb.Claim
	for range maxAttempts {
		proposal := w.proposalFor(t)
		var err error
		if d.reuse == nil {
			if proposal.Link, err = w.candidate(ctx, d); err != nil {
				return made{}, err
			}
		}
		if claim, err = w.hold(ctx, proposal, claim); err != nil {
			return made{}, err
		}
		if err := t.matches(claim); err != nil {
			return made{}, err
		}
		created := claim.Done
		if !created && claim != proposal {
			if created, err = w.wasReleased(ctx, claim); err != nil {
				return made{}, err
			}
		}
		if created {
			return w.replayed(ctx, claim.Link)
		}
		switch result, err := w.carryOut(ctx, d, claim); {
		case err == nil:
			if w.markDone(ctx, claim, result.Link); claim != proposal && claim.Link != nil {
				return w.replayed(ctx, claim.Link)
			}
			return result, nil
		case problem.From(err).Code != api.CodeTaken:
			return made{}, err
		case d.link.Code != "":
			w.drop(ctx, claim)
			return made{}, err
		}
	}
	return made{}, notWritten(errContended)
}

// carryOut creates the link of an unfinished claim.
func (w *writer) carryOut(ctx context.Context, d *draft, claim *pb.Claim) (made, error) {
	if claim.Link == nil {
		return w.create(ctx, d) // The request has reuse, and the claim for that decides the link.
	}
	w.exposed = true
	stored, err := w.put(ctx, claim.Link, nil)
	if err == nil && !stored {
		err = w.codeTaken(claim.Link)
	}
	return made{&pb.Listed{Link: claim.Link}, true}, err
}

// replay answers a request that the rules refuse now. They may have accepted it the first time, when its expiry was still
// ahead or its host not yet blocked. If that made a link, the repeat gets the link; otherwise it gets the refusal.
func (w *writer) replay(ctx context.Context, t *ticket, refusal error) (made, error) {
	claim, err := w.readClaim(ctx, t.key)
	if err != nil {
		return made{}, err
	}
	if !w.inForce(claim) {
		return made{}, refusal
	}
	if err := t.matches(claim); err != nil {
		return made{}, err
	}
	if claim.Link == nil {
		return made{}, refusal
	}
	if !claim.Done {
		w.exposed = true
		if found, err := w.findClaimed(ctx, claim.Link); err != nil {
			return made{}, err
		} else if found == nil {
			return made{}, refusal
		}
	}
	return w.replayed(ctx, claim.Link)
}
