package control

import (
	"sync"
	"sync/atomic"
	"time"
)

// Skew is how wrong a node's clocks are. The zero value is a true clock.
type Skew struct {
	// Offset is added to the wall clock.
	Offset time.Duration
	// Drift is how much faster the lease clock runs: 0.04 is 4% fast, and -0.04 is 4% slow.
	Drift float64
}

// Clock is a node.Clock that can be skewed.
type Clock struct {
	bites atomic.Uint64

	mu   sync.Mutex
	skew Skew
	// The skew was set at `since`, when Elapsed was `base`. So a change of drift makes no jump.
	since time.Time
	base  time.Duration
}

// NewClock returns a true clock.
func NewClock() *Clock { return &Clock{since: time.Now()} }

// Set changes the skew.
func (c *Clock) Set(skew Skew) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.skew, c.since, c.base = skew, now, c.elapsedAt(now)
}

// Now implements node.Clock. The result has no monotonic reading, behind which a jump could hide.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.skew.Offset != 0 {
		c.bites.Add(1)
	}
	return time.Now().Round(0).Add(c.skew.Offset)
}

// Elapsed implements node.Clock.
func (c *Clock) Elapsed() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.skew.Drift != 0 {
		c.bites.Add(1)
	}
	return c.elapsedAt(time.Now())
}

func (c *Clock) elapsedAt(now time.Time) time.Duration {
	return c.base + time.Duration(float64(now.Sub(c.since))*(1+c.skew.Drift))
}
