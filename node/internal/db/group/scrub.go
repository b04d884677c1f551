package group

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/raftstore"
)

// The scrub looks for damage that no request has met yet. Each replica reads its own files soon after it starts. After
// that, the leader has all of them do so and compare their digests, once in every scrubInterval.
const (
	firstCheck      = 2 * time.Second
	firstComparison = 5 * time.Minute
	scrubInterval   = time.Hour
	// scrubTick is how often a replica looks whether a scrub is due, and how long it keeps a view that nobody asks for.
	scrubTick = 30 * time.Second
	// scrubShare is the share of one core that a node's scrubs use together, after a first scrubBurst.
	scrubShare = 0.015
	scrubBurst = 500 * time.Millisecond
	// scrubSlice is how long a scrub works before it pays for that time.
	scrubSlice = 2 * time.Millisecond
)

// scrubs is a replica's memory of its checks and comparisons.
type scrubs struct {
	// running is held shared by each check, so that the replica's files stay open until it has ended.
	running sync.RWMutex
	// checked is when the replica's files were last read in full and found sound. Pinned is when it last applied an entry
	// that asked for a comparison.
	checked, pinned atomic.Pointer[time.Time]
	// digested is the index of the replica's last digest.
	digested atomic.Uint64
	// disputed means that the last comparison, which this replica led, found no majority for any digest.
	disputed atomic.Bool
}

// wait returns once the checks of a replica whose context has ended have noticed.
func (s *scrubs) wait() {
	s.running.Lock()
	defer s.running.Unlock()
}

func (r *Replica) scrub() {
	older := func(t *time.Time, age time.Duration) bool { return t == nil || time.Since(*t) > r.set.Timing.Of(age) }
	for pause := firstCheck; clock.Sleep(r.ctx, r.set.Timing.Of(pause)); pause = scrubTick {
		if older(r.scrubs.pinned.Load(), scrubTick) {
			r.store.Unpin()
		}
		// What either call finds is noted by the replica that has it, and a failure leaves the work due.
		switch l := r.leading.Load(); {
		case r.damage.Load() != nil:
		case older(r.scrubs.checked.Load(), 2*scrubInterval):
			// Without a leader, or at format 1, there are no comparisons.
			_ = r.check(r.ctx, true)
		case l != nil && r.store.Format() > 1 && older(&r.started, firstComparison) && older(r.scrubs.pinned.Load(), scrubInterval):
			_, _ = l.compare(l.ctx, true)
		}
	}
}

// pin keeps a view of the store for a comparison.
func (r *Replica) pin() {
	r.scrubs.pinned.Store(new(time.Now()))
	r.store.Pin()
}

// check reads all of the replica's files, and notes any damage. It also mends the node's identity.
func (r *Replica) check(ctx context.Context, slow bool) error {
	// A check first has the store write out its memory.
	if r.set.diskFree.Load() < appendReserve {
		return errNoRoom
	}
	return r.examine(ctx, slow, func(ctx context.Context, pause func() error) error {
		// This is inside examine so that it ends before the replica stops, while the node still has the directory's lock.
		r.set.mendIdentity()
		err := r.dir.Check(ctx, r.store, r.entries, pause)
		if err == nil {
			r.scrubs.checked.Store(new(time.Now()))
		}
		return err
	})
}

// mendIdentity only logs a failure. That says nothing against any replica's files, and the next check tries again.
func (s *Set) mendIdentity() {
	if damaged, err := s.Data.Mend(); err != nil {
		s.Log.Error("an identity file is wrong or missing and cannot be written again, so this node may not start next time; check the disk", "error", err)
	} else if damaged {
		s.Log.Warn("an identity file was wrong or missing, and has been written again from memory; check the disk")
	}
}

// examine runs a read of the replica's files, and notes the damage that it meets. The read calls pause between small steps.
func (r *Replica) examine(ctx context.Context, slow bool, read func(ctx context.Context, pause func() error) error) error {
	r.scrubs.running.RLock()
	defer r.scrubs.running.RUnlock()
	if r.ctx.Err() != nil {
		return errStopped
	}
	ctx, cancel := within(ctx, r.ctx)
	defer cancel()
	pause := ctx.Err
	if slow {
		pause = pace(ctx, r.set.scrubbing)
	}
	err := read(ctx, pause)
	if raftstore.IsDamage(err) {
		r.noteDamage(err)
	}
	return err
}

func newScrubLimiter() *rate.Limiter {
	return rate.NewLimiter(scrubShare*rate.Limit(time.Second.Microseconds()), int(scrubBurst.Microseconds()))
}

// pace returns a function that charges the time since its last call to a limiter, and waits until that is paid for.
func pace(ctx context.Context, limiter *rate.Limiter) func() error {
	resumed := time.Now()
	return func() error {
		if worked := time.Since(resumed); worked >= scrubSlice {
			clock.Sleep(ctx, limiter.ReserveN(time.Now(), int(min(worked, scrubBurst).Microseconds())).Delay())
			resumed = time.Now()
		}
		return ctx.Err()
	}
}
