package clock

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// readElapsed reads the monotonic clock that counts time in suspension. Every visit does so, and a raw call spares it the
// scheduler's preparations for a call that may block.
func readElapsed() (now unix.Timespec, err error) {
	if _, _, errno := unix.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_BOOTTIME, uintptr(unsafe.Pointer(&now)), 0); errno != 0 {
		err = errno
	}
	return now, err
}
