package admission

import (
	"context"
	"sync"
)

// request is what a context holds from Begin until its end.
type request struct {
	node *Node

	// mu is held while the request waits for memory, so that it asks for one amount at a time.
	mu sync.Mutex
	// user is whose turn the request takes. spend is nil until Identify.
	user  string
	spend func(tokens int)
	// owed is the part of a token that has been used and not yet spent.
	owed float64
	reservation
}

type contextKey struct{}

func requestOf(ctx context.Context) *request {
	r, _ := ctx.Value(contextKey{}).(*request)
	return r
}

// Begin returns the context of a request, and a function that gives back its memory when it has been answered. Until
// Identify, user may be any name for the caller, such as an address. A nil Node admits everything.
func (n *Node) Begin(ctx context.Context, user string) (_ context.Context, end func()) {
	if n == nil {
		return ctx, func() {}
	}
	r := &request{node: n, user: user}
	return context.WithValue(ctx, contextKey{}, r), r.releaseMemory
}

// Identify says which user has made the request, and how to take their rate tokens.
func Identify(ctx context.Context, user string, spend func(tokens int)) {
	if r := requestOf(ctx); r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.user, r.spend = user, spend
	}
}

// User returns whose turn the request takes, so that another node can do its part of the work in the same user's turn.
// It is "" for the cluster's own work.
func User(ctx context.Context) string {
	r := requestOf(ctx)
	if r == nil {
		return ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.user
}

// Charge takes rate tokens for work that has been done, even if that puts the user into debt. Fractions add up within a
// request, and what is left of one at its end is free.
func Charge(ctx context.Context, tokens float64) {
	r := requestOf(ctx)
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.owed += tokens; r.owed >= 1 && r.spend != nil {
		whole := int(r.owed)
		r.owed -= float64(whole)
		r.spend(whole)
	}
}

// Turn waits for one turn at a resource. Unless it fails, the caller must call done exactly once.
func Turn(ctx context.Context, resource Resource) (done func(), _ error) {
	return turn(ctx, resource, whole(1))
}

// TurnForPart is Turn for one group's part of a request that asks all groups at once. Such a request counts as one
// towards MaxWaiting, however many of the groups this node leads.
func TurnForPart(ctx context.Context, resource Resource) (done func(), _ error) {
	return turn(ctx, resource, demand{amount: 1, parts: 1})
}

func turn(ctx context.Context, resource Resource, d demand) (done func(), _ error) {
	r := requestOf(ctx)
	if r == nil {
		return func() {}, nil
	}
	p, user := r.node.pools[resource], User(ctx)
	if err := p.acquire(ctx, user, d); err != nil {
		return nil, err
	}
	return func() { p.release(user, d.amount) }, nil
}

// Do runs work in one turn at a resource.
func Do[T any](ctx context.Context, resource Resource, work func() (T, error)) (none T, _ error) {
	done, err := Turn(ctx, resource)
	if err != nil {
		return none, err
	}
	defer done()
	return work()
}
