package links

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

const (
	// maxAttempts bounds how many codes are tried for one link, and how often a request competes for a claim.
	maxAttempts = 32
	// maxSkippedCodes bounds how many generated codes are skipped because their group cannot take a write. With only
	// one group in eight up, the search for a code fails once in five thousand times.
	maxSkippedCodes = 64
)

var errContended = errors.New("other requests kept getting there first")

// writer does the reads and writes that create one link.
type writer struct {
	*call
	shards shards
	// exposed says that a stored claim, not yet marked done, names this request's link. Any repeat of the request that
	// finds the claim will create the link, even if this request fails.
	exposed bool
}

// made is the outcome of a request for a link.
type made struct {
	*pb.Listed
	// fresh is false for a link that was there already.
	fresh bool
}

// create stores a draft as a new link. If the draft asks for reuse, it may return an earlier link instead.
func (w *writer) create(ctx context.Context, d *draft) (made, error) {
	if d.reuse != nil {
		return w.createOnce(ctx, d, sharing{expires: d.link.ExpiresAt, serves: w.reusable, finish: true})
	}
	for range maxAttempts {
		l, err := w.candidate(ctx, d)
		if err != nil {
			return made{}, err
		}
		// Another code may be tried only after a definite "taken". After an error the write may have succeeded, and a
		// second code would make a second link.
		switch stored, err := w.put(ctx, l, d.counts); {
		case err != nil:
			return made{}, err
		case stored:
			return made{&pb.Listed{Link: l}, true}, nil
		case d.link.Code != "":
			return made{}, w.codeTaken(l)
		}
	}
	return made{}, notWritten(errContended)
}

// reusable reports whether a link may answer a request for reuse: it has never been edited, and it works or is yet to
// start.
func (w *writer) reusable(l *pb.Link) bool {
	state := link.StateAt(l, nil, w.now)
	return l.Version == 1 && (state == link.Live || state == link.Scheduled)
}

// candidate returns a copy of the draft's link with a new origin and, unless the caller chose a code, a generated one.
// It skips generated codes whose group is down.
func (c *call) candidate(ctx context.Context, d *draft) (*pb.Link, error) {
	if d.link.Code != "" {
		return d.named(d.link.Code), nil
	}
	for skipped := 0; ; skipped++ {
		code, err := c.nextCode(ctx, d, skipped == 0)
		if err != nil {
			return nil, notWritten(err)
		}
		code = d.prefix + code
		writable := skipped >= maxSkippedCodes || c.router.Writable(topology.LinkSlot(d.link.Domain, code))
		if writable && c.mayGenerate(d.link.Domain, code) {
			return d.named(code), nil
		}
	}
}

// mayGenerate reports whether a generated code is neither reserved nor somebody's namespace.
func (c *call) mayGenerate(domain, code string) bool {
	return !link.Reserved(code) && c.namespaceOf(domain, code) == ""
}

// nextCode returns a generated code. Only a link's first code may come from a run (see runs). If that one was skipped
// because its group is down, the rest of the run would be too, since they all belong to that group.
func (c *call) nextCode(ctx context.Context, d *draft, first bool) (string, error) {
	if first {
		if code := c.codeFromRun(ctx, d); code != "" {
			return code, nil
		}
	}
	return c.codes.Next(ctx, c.state.CodeKey, d.length)
}

// put stores a link, and returns false if its code belongs to another link.
func (w *writer) put(ctx context.Context, l *pb.Link, counts *pb.Counts) (bool, error) {
	return w.try(ctx, w.createCommand(l, counts, nil), pb.Status_TAKEN)
}

func (c *call) createCommand(l *pb.Link, counts *pb.Counts, claim *pb.Claim) *pb.Command {
	return &pb.Command{Kind: &pb.Command_Create{Create: &pb.Create{Link: l, Counts: counts, Claim: claim, AnyCase: c.state.IgnoresCase(l.Domain)}}}
}

// try writes a command, and reports whether it was applied. The status refusal gives false, and any other refusal is an
// error.
func (w *writer) try(ctx context.Context, command *pb.Command, refusal pb.Status) (bool, error) {
	result, err := w.shards.Write(ctx, command)
	switch {
	case err != nil:
		return false, err
	case result.Status != pb.Status_OK && result.Status != refusal:
		return false, unexpected(result.Status)
	}
	return result.Status == pb.Status_OK, nil
}

// finalError returns the error to tell the client. "Unavailable" promises that the request has made no link and never
// will. That promise cannot be kept once the writer is exposed, so the error then becomes "outcome unknown".
func (w *writer) finalError(err error) error {
	if p := problem.From(err); p != nil && p.Code == api.CodeUnavailable && w.exposed {
		return api.NewProblem(api.CodeOutcomeUnknown, "the link may or may not have been created; send the same request again to finish it")
	}
	return err
}

func (c *call) codeTaken(l *pb.Link) error {
	if c.state.IgnoresCase(l.Domain) {
		return api.FieldProblem(api.CodeTaken, "short_code", "%q is taken, or was once, perhaps in other capitals; choose another", l.Code)
	}
	return api.FieldProblem(api.CodeTaken, "short_code", "%q is taken, or was once; choose another", l.Code)
}

// random returns a number for an origin or a claim's token. It is never 0, which stands for "none".
func random() uint64 { return max(rand.Uint64(), 1) }
