package links

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

// errUnchanged ends the edit of a link that already is as a bulk change asks. Leaving such a link alone makes the
// request safe to repeat.
var errUnchanged = errors.New("the link needs no change")

// EditBatch edits links that succeed or fail one by one, and returns their results in order.
func (s *Service) EditBatch(ctx context.Context, caller Caller, refs []api.LinkRef, update api.LinkUpdate) (*api.BatchReply, error) {
	c, err := s.beginChanges(ctx, caller, len(refs))
	if err != nil {
		return nil, err
	}
	patchFor, err := patcher(update)
	if err != nil {
		return nil, err
	}
	return c.changeAll(ctx, refs, func(ctx context.Context, c *call, ref api.LinkRef) (*api.Link, error) {
		return c.edit(ctx, ref.Domain, ref.ShortCode, matchOf(ref), patchFor)
	}), nil
}

// DeleteBatch deletes links that succeed or fail one by one. Each result holds the link as it was.
func (s *Service) DeleteBatch(ctx context.Context, caller Caller, refs []api.LinkRef) (*api.BatchReply, error) {
	c, err := s.beginChanges(ctx, caller, len(refs))
	if err != nil {
		return nil, err
	}
	return c.changeAll(ctx, refs, func(ctx context.Context, c *call, ref api.LinkRef) (*api.Link, error) {
		was, err := c.delete(ctx, ref.Domain, ref.ShortCode, false, matchOf(ref))
		if err != nil {
			return nil, err
		}
		return c.show(was), nil
	}), nil
}

func (s *Service) beginChanges(ctx context.Context, caller Caller, size int) (*call, error) {
	c, err := s.beginReading(ctx, caller)
	if err != nil {
		return nil, err
	}
	return c, cmp.Or(c.caller.Require(access.ChangeLinks, access.Own), checkBatchSize(size))
}

func matchOf(ref api.LinkRef) Match {
	if ref.Version == 0 {
		return nil
	}
	return Match{ref.Version}
}

// patcher returns the function that turns an update into a patch of one link.
func patcher(update api.LinkUpdate) (func(*pb.Link) api.LinkPatch, error) {
	add, err := link.NormalizeTags(update.AddTags)
	if err != nil {
		return nil, problem.Invalid("add_tags", "%v", err)
	}
	remove, err := link.NormalizeTags(update.RemoveTags)
	if err != nil {
		return nil, problem.Invalid("remove_tags", "%v", err)
	}
	retags := len(add)+len(remove) > 0
	if !retags && reflect.ValueOf(update.Patch).IsZero() {
		return nil, api.NewProblem(api.CodeInvalidRequest, "there is nothing to change; give patch, add_tags or remove_tags")
	}
	removed := func(tag string) bool { return slices.Contains(remove, link.NormalizeTag(tag)) }
	return func(l *pb.Link) api.LinkPatch {
		patch := update.Patch
		if retags {
			patch.Tags = api.Some(append(slices.DeleteFunc(slices.Clone(patch.Tags.Or(l.Tags)), removed), add...))
		}
		return patch
	}, nil
}

// changeAll runs one change for each link, side by side. Their intents go out together, so they share a fence in each
// group.
func (c *call) changeAll(ctx context.Context, refs []api.LinkRef, change func(context.Context, *call, api.LinkRef) (*api.Link, error)) *api.BatchReply {
	results, repeated := make([]api.BatchResult, len(refs)), c.repeats(refs)
	shared := &batch{done: map[string]outcome{}}
	c.inBulk(ctx, len(refs), func(ctx context.Context, i int, via shards) {
		switch {
		case refs[i].ShortCode == "":
			results[i].Error = problem.Invalid("short_code", "is required")
		case repeated[i]:
			results[i].Error = problem.Invalid("short_code", "names a link that the request has named before")
		default:
			one := *c
			one.via, one.batch = via, shared
			l, err := change(ctx, &one, refs[i])
			results[i] = api.BatchResult{Link: l, Error: refusalInBatch(err)}
		}
	})
	return &api.BatchReply{Results: results}
}

// refusalInBatch returns the problem of one link of a batch, where the field version stands in for the header If-Match.
func refusalInBatch(err error) *api.Problem {
	p := problem.From(err)
	if p != nil && p.Code == api.CodeVersionMismatch {
		return api.FieldProblem(p.Code, "version", "%s", problem.Cause(p))
	}
	return p
}

// repeats says which references name the same link as an earlier one. Each repeat would have to wait for a fence of its
// own.
func (c *call) repeats(refs []api.LinkRef) []bool {
	repeated, seen := make([]bool, len(refs)), map[[2]string]bool{}
	for i, ref := range refs {
		domain, badDomain := c.domainKey(ref.Domain)
		code, badCode := link.NormalizeCode(ref.ShortCode)
		if name := [2]string{domain, code}; badDomain == nil && badCode == nil {
			repeated[i], seen[name] = seen[name], true
		}
	}
	return repeated
}

// batch is what the links of one bulk change share. On a nil batch, each method just calls its function.
type batch struct {
	// mu lets one link at a time be judged, so that a thousand links do not all queue for a core.
	mu   sync.Mutex
	done map[string]outcome
}

type outcome struct {
	text string
	err  error
}

func (b *batch) inTurn(decide func(*pb.Listed) (*pb.Link, error), current *pb.Listed) (*pb.Link, error) {
	if b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
	}
	return decide(current)
}

// once runs a slow step, such as hashing a password, for the first link that needs it. It must be called inside inTurn.
func (b *batch) once(key string, step func() (string, error)) (string, error) {
	if b == nil {
		return step()
	}
	result, known := b.done[key]
	if !known {
		result.text, result.err = step()
		b.done[key] = result
	}
	return result.text, result.err
}
