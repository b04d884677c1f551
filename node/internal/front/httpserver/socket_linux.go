//go:build !race

package httpserver

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// transfersOf returns the functions that read from and write to a connection.
//
// Go's own would tell the scheduler that each system call may block, although a socket's never does. The scheduler takes a
// slow write for a blocked one, hands the core to another thread, and looks again every 20 µs, which costs a busy node a
// tenth of its time. These make raw calls, and still wait in Go's poller, so deadlines and Close work as usual.
//
// The race detector learns from Go's own calls that a request comes after what its sender did, so it gets socket_other.go.
func transfersOf(conn net.Conn) (read, write func([]byte) (int, error)) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn.Read, conn.Write
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn.Read, conn.Write
	}
	return newDirection("read", syscall.SYS_READ, raw.Read).transfer, newDirection("write", syscall.SYS_WRITE, raw.Write).transfer
}

// direction is a socket's reading or its writing.
type direction struct {
	name string
	trap uintptr
	// poll calls try, and again whenever the socket is ready, until try returns true.
	poll func(try func(fd uintptr) bool) error
	// try is the method attempt, bound once so that a transfer allocates nothing.
	try func(fd uintptr) bool

	// mu is held for a whole transfer, and guards what it has to move, how much it has moved, and how it failed.
	mu    sync.Mutex
	data  []byte
	moved int
	errno syscall.Errno
}

func newDirection(name string, trap uintptr, poll func(func(uintptr) bool) error) *direction {
	d := &direction{name: name, trap: trap, poll: poll}
	d.try = d.attempt
	return d
}

func (d *direction) transfer(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.data, d.moved, d.errno = data, 0, 0
	err := d.poll(d.try)
	d.data = nil
	switch {
	case err != nil:
		return d.moved, err
	case d.errno != 0:
		return d.moved, &net.OpError{Op: d.name, Net: "tcp", Err: os.NewSyscallError(d.name, d.errno)}
	case d.moved == 0:
		return 0, io.EOF
	}
	return d.moved, nil
}

// attempt returns false if the transfer must wait. A read ends with the first bytes that come, and a write with its last.
func (d *direction) attempt(fd uintptr) bool {
	for {
		left := d.data[d.moved:]
		n, _, errno := syscall.RawSyscall(d.trap, fd, uintptr(unsafe.Pointer(&left[0])), uintptr(len(left)))
		switch errno {
		case syscall.EAGAIN:
			return false
		case syscall.EINTR:
		case 0:
			if d.moved += int(n); d.trap == syscall.SYS_READ || d.moved == len(d.data) {
				return true
			}
		default:
			d.errno = errno
			return true
		}
	}
}
