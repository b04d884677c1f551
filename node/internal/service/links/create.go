package links

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

const (
	// draftTimeout bounds the time that a batch spends hashing passwords and checking targets. The links that are left
	// when it runs out are refused as unavailable.
	draftTimeout = 15 * time.Second
	checksAtOnce = 8
)

// Create makes a link. It returns false for one that request.Reuse found. The idempotency key may be empty.
func (s *Service) Create(ctx context.Context, caller Caller, request api.NewLink, idempotencyKey string) (*api.Link, bool, error) {
	s.runs.creating.Add(1)
	defer s.runs.creating.Add(-1)
	c, err := s.begin(ctx, caller)
	if err != nil {
		return nil, false, err
	}
	if !c.caller.Anonymous() || !c.settings.AnonymousCreate {
		if err := c.caller.Require(access.CreateLinks, access.Own); err != nil {
			return nil, false, err
		}
	}
	t, err := c.ticketFor(ctx, idempotencyKey, "link", []api.NewLink{request})
	if err != nil {
		return nil, false, err
	}
	d, refusal := c.draftOf(ctx, request)
	if l, err := c.createDirectly(ctx, d, t); err != nil {
		return nil, false, err
	} else if l != nil {
		return c.show(&pb.Listed{Link: l}), true, nil
	}
	result, err := c.fulfil(ctx, s.router, d, refusal, t)
	if err != nil {
		return nil, false, err
	}
	return c.show(result.Listed), result.fresh, nil
}

// fulfil finishes a request that the rules have turned into either a draft or a refusal. The ticket is nil if the
// request has no idempotency key. With a key, even a refused request may be the repeat of one that succeeded.
func (c *call) fulfil(ctx context.Context, via shards, d *draft, refusal error, t *ticket) (result made, _ error) {
	w, err := &writer{call: c, shards: via}, refusal
	switch {
	case refusal == nil && t == nil:
		result, err = w.create(ctx, d)
	case refusal == nil:
		result, err = w.createWithTicket(ctx, d, t)
	case t != nil:
		result, err = w.replay(ctx, t, refusal)
	}
	return result, w.finalError(err)
}

// CreateBatch makes links that succeed or fail one by one, and returns their results in order.
func (s *Service) CreateBatch(ctx context.Context, caller Caller, requests []api.NewLink, idempotencyKey string) (*api.BatchReply, error) {
	c, err := s.beginBatch(ctx, caller, len(requests))
	if err != nil {
		return nil, err
	}
	whole, err := c.ticketFor(ctx, idempotencyKey, "batch", requests)
	if err != nil {
		return nil, err
	}
	// The batch's own claim only ties the key to the body. Each link has a claim of its own.
	w := &writer{call: c, shards: s.router}
	var proposal, claim *pb.Claim
	if whole != nil {
		proposal = w.proposalFor(whole)
		if claim, err = w.hold(ctx, proposal, nil); err != nil {
			return nil, notWritten(err)
		}
		if err := whole.matches(claim); err != nil {
			return nil, err
		}
	}

	tickets := make([]*ticket, len(requests))
	for i := 0; whole != nil && i < len(tickets); i++ {
		tickets[i] = &ticket{key: c.claimKey("batch", idempotencyKey, string(whole.request), strconv.Itoa(i))}
	}
	results := c.createAll(ctx, requests, tickets)
	if claim != nil && claim == proposal && !slices.ContainsFunc(results, mayExist) {
		w.drop(ctx, claim)
	}
	return &api.BatchReply{Results: results}, nil
}

// createAll makes the links of a batch: first all that a direct create can make, and then the others.
func (c *call) createAll(ctx context.Context, requests []api.NewLink, tickets []*ticket) []api.BatchResult {
	drafts, refusals := c.draftAll(ctx, requests)
	ctx, cancel := bulkContext(ctx)
	defer cancel()
	results := make([]api.BatchResult, len(requests))
	var others []int
	links, errs := c.createAllDirectly(ctx, drafts, tickets)
	for i, l := range links {
		if results[i].Error = problem.From(errs[i]); l != nil {
			results[i].Link = c.show(&pb.Listed{Link: l})
		} else if errs[i] == nil {
			others = append(others, i)
		}
	}
	c.inBulk(ctx, len(others), func(ctx context.Context, job int, via shards) {
		i := others[job]
		result, err := c.fulfil(ctx, via, drafts[i], refusals[i], tickets[i])
		if results[i].Error = problem.From(err); err == nil {
			results[i].Link = c.show(result.Listed)
		}
	})
	return results
}

// mayExist reports whether a link of a batch was created, or may have been.
func mayExist(r api.BatchResult) bool {
	return r.Error == nil || r.Error.Status >= http.StatusInternalServerError
}

func (s *Service) beginBatch(ctx context.Context, caller Caller, size int) (*call, error) {
	c, err := s.begin(ctx, caller)
	if err != nil {
		return nil, err
	}
	if err := c.caller.Require(access.CreateLinks, access.Own); err != nil {
		return nil, err
	}
	return c, checkBatchSize(size)
}

func checkBatchSize(size int) error {
	if size > api.MaxBatch {
		return problem.Invalid("links", "there are %d, and one request may have %d", size, api.MaxBatch)
	}
	return nil
}

// draftAll returns, for each request, either a draft or a refusal.
func (c *call) draftAll(ctx context.Context, requests []api.NewLink) ([]*draft, []error) {
	ctx, cancel := context.WithTimeout(ctx, draftTimeout)
	defer cancel()
	drafts, refusals := make([]*draft, len(requests)), make([]error, len(requests))
	// Only target checks are faster side by side. Passwords would only queue for the hasher, and could time out there.
	workers := 1
	if c.settings.CheckTargets {
		workers = checksAtOnce
	}
	var group sync.WaitGroup
	for first := range workers {
		group.Go(func() {
			for i := first; i < len(requests); i += workers {
				drafts[i], refusals[i] = c.draftOf(ctx, requests[i])
			}
		})
	}
	group.Wait()
	return drafts, refusals
}
