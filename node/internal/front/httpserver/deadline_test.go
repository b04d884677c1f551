package httpserver

import (
	"errors"
	"net"
	"os"
	"slices"
	"testing"
	"time"
)

func TestADeadlineMovesOnlyWhenThatMatters(t *testing.T) {
	start := time.Now()
	var moves []time.Time
	d := deadline{slack: time.Second, move: func(to time.Time) error { moves = append(moves, to); return nil }}
	transfer := func(meanwhile func()) {
		d.transfer = func([]byte) (int, error) { meanwhile(); return 0, nil }
		_, _ = d.bound(nil)
	}
	want := func(to time.Time) { _ = d.want(to) }

	want(start.Add(time.Hour))
	want(start)
	transfer(func() {})
	// Small steps must add up.
	for _, step := range []time.Duration{600, 1200} {
		want(start.Add(step * time.Millisecond))
		transfer(func() {})
	}
	want(time.Time{})
	// This is how net/http interrupts a read.
	transfer(func() { want(time.Unix(1, 0)) })
	if expected := []time.Time{start, start.Add(1200 * time.Millisecond), {}, time.Unix(1, 0)}; !slices.Equal(moves, expected) {
		t.Errorf("it moved to %v, want %v", moves, expected)
	}
}

func TestAnEarlierWriteDeadlineBeatsTimeout(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	conn, err := Guard(listener, 1, time.Hour).Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetWriteDeadline(time.Now())
	if _, err := conn.Write([]byte("late")); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a write past its deadline gave %v", err)
	}
}
