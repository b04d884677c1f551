package httpserver

import (
	"sync"
	"time"
)

// deadline is a connection's deadline in one direction. A server moves it several times for each request, and moving the
// socket's real deadline costs a twentieth of a redirect. So the real one is moved only while a read or a write is in
// progress, and only if it differs from the wanted one by more than slack.
type deadline struct {
	// transfer is the socket's read or write, and move sets its real deadline.
	transfer func([]byte) (int, error)
	move     func(time.Time) error
	slack    time.Duration

	mu           sync.Mutex
	wanted, real time.Time
	// users counts the reads or writes in progress.
	users int
}

func (d *deadline) want(t time.Time) error { return d.update(func() { d.wanted = t }) }

// bound runs a read or a write under the deadline.
func (d *deadline) bound(data []byte) (int, error) {
	err := d.update(func() { d.users++ })
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.users--
	}()
	if err != nil {
		return 0, err
	}
	return d.transfer(data)
}

func (d *deadline) update(change func()) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	if d.users == 0 || d.wanted.Sub(d.real).Abs() <= d.slack {
		return nil
	}
	d.real = d.wanted
	return d.move(d.real)
}
