package clock

import "time"

// Elapsed implements Clock. Go's monotonic clock stops during suspension, which would stretch a lease.
func (System) Elapsed() time.Duration {
	now, err := readElapsed()
	if err != nil {
		panic("reading the clock that leases rely on: " + err.Error())
	}
	return time.Duration(now.Nano())
}
