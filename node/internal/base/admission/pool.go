package admission

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/punt/punt/node/internal/base/clock"
)

// pool is a weighted semaphore that serves users in turn, and each user's requests in order of arrival.
type pool struct {
	limits
	timeScale func() float64
	onRefusal func()

	mu   sync.Mutex
	used int
	// users has exactly the users who hold something or wait.
	users map[string]*account
	// line has exactly the users who wait, the next to be served first. No user's first waiter fits.
	line []*account
}

// account is what one user holds and waits for.
type account struct {
	name    string
	held    int
	waiters []*waiter
	// queued is the sum of the waiters' parts.
	queued int
}

// demand is an amount of at most the share. Its parts are the room that it takes in its user's queue while it waits.
type demand struct{ amount, parts int }

// whole returns the demand of a whole request.
func whole(amount int) demand { return demand{amount, maxParts} }

type waiter struct {
	demand
	granted chan struct{}
}

func newPool(l limits, timeScale func() float64, onRefusal func()) *pool {
	return &pool{limits: l, timeScale: timeScale, onRefusal: onRefusal, users: map[string]*account{}}
}

// acquire takes a demand's amount. If its wait or ctx ends first, it takes nothing.
func (p *pool) acquire(ctx context.Context, user string, d demand) error {
	if ctx.Err() != nil {
		return p.refusal()
	}
	w, granted := p.enter(user, d)
	if granted {
		return nil
	}
	if w != nil {
		timeout := time.NewTimer(clock.Stretch(p.wait, p.timeScale()))
		defer timeout.Stop()
		select {
		case <-w.granted:
			return nil
		case <-timeout.C:
		case <-ctx.Done():
		}
		if !p.withdraw(user, w) {
			return nil
		}
	}
	p.onRefusal()
	return p.refusal()
}

func (p *pool) refusal() error { return fmt.Errorf("this node is %w: %s", ErrOverloaded, p.shortage) }

// enter grants the amount or queues a waiter for it. It does neither if too many of the user's requests wait already.
func (p *pool) enter(user string, d demand) (_ *waiter, granted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.users[user]
	if a == nil {
		a = &account{name: user}
		p.users[user] = a
	}
	switch {
	case a.queued+d.parts > MaxWaiting*maxParts:
		return nil, false
	case len(a.waiters) == 0 && p.fits(a, d.amount):
		a.held, p.used = a.held+d.amount, p.used+d.amount
		return nil, true
	case len(a.waiters) == 0:
		p.line = append(p.line, a)
	}
	w := &waiter{demand: d, granted: make(chan struct{})}
	a.waiters, a.queued = append(a.waiters, w), a.queued+d.parts
	return w, false
}

// withdraw takes a waiter out of the queue. It returns false if the waiter has been granted its amount meanwhile.
func (p *pool) withdraw(user string, w *waiter) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.users[user]
	at := slices.Index(a.waiters, w)
	if at < 0 {
		return false
	}
	a.queued -= w.parts
	if a.waiters = slices.Delete(a.waiters, at, at+1); len(a.waiters) == 0 {
		p.line = slices.DeleteFunc(p.line, func(other *account) bool { return other == a })
	}
	p.changed(a)
	return true
}

func (p *pool) release(user string, amount int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.users[user]
	a.held, p.used = a.held-amount, p.used-amount
	p.changed(a)
}

// changed forgets an account that has become empty, and grants whatever fits now. A user who is served goes to the end
// of the line. A user whose amount does not fit keeps their place, but holds up nobody behind them.
func (p *pool) changed(a *account) {
	if a.held == 0 && len(a.waiters) == 0 {
		delete(p.users, a.name)
	}
	for i := 0; i < len(p.line) && p.used < p.capacity; {
		next := p.line[i]
		w := next.waiters[0]
		if !p.fits(next, w.amount) {
			i++
			continue
		}
		next.held, next.queued, p.used = next.held+w.amount, next.queued-w.parts, p.used+w.amount
		close(w.granted)
		next.waiters, p.line = slices.Delete(next.waiters, 0, 1), slices.Delete(p.line, i, i+1)
		if len(next.waiters) > 0 {
			p.line = append(p.line, next)
		}
	}
}

func (p *pool) fits(a *account, amount int) bool {
	return p.used+amount <= p.capacity && a.held+amount <= p.share
}

func (p *pool) usedRatio() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return float64(p.used) / float64(p.capacity)
}
