package clock

import "golang.org/x/sys/unix"

// readElapsed reads the clock that counts time asleep.
func readElapsed() (now unix.Timespec, err error) {
	err = unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, &now)
	return now, err
}
