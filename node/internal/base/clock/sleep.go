package clock

import (
	"context"
	"time"
)

// Sleep pauses for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// SleepUntil pauses until c's elapsed time reaches a moment, and reports whether it did so before ctx ended.
func SleepUntil(ctx context.Context, c Clock, moment time.Duration) bool {
	for {
		left := moment - c.Elapsed()
		if left <= 0 {
			return true
		}
		if !Sleep(ctx, left) {
			return false
		}
	}
}

// UntilBeat returns how long it is from now until the first beat after a time. A beat is a multiple of period on the
// wall clock. Waking up costs an idle node more CPU than its recurring work does, so all such work waits for these
// beats and shares one wake-up.
func UntilBeat(after time.Time, period time.Duration) time.Duration {
	return min(time.Until(after.Truncate(period).Add(period)), period)
}

// Stretch multiplies a timeout by a cluster's time scale. A scale below 1 leaves the timeout as it is, because the
// machines of a fast cluster can be busy too.
func Stretch(timeout time.Duration, timeScale float64) time.Duration {
	return time.Duration(float64(timeout) * max(1, timeScale))
}
