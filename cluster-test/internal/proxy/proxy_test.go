package proxy

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// call connects node 0 to node 1 through the network, and returns both ends.
func call(t *testing.T) (n *Network, caller, callee net.Conn) {
	t.Helper()
	n = New()
	t.Cleanup(n.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	front, err := n.Front(1, "127.0.0.1", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	if caller, err = Dialer(0)(t.Context(), "tcp", front); err != nil {
		t.Fatal(err)
	}
	if callee, err = listener.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { caller.Close(); callee.Close() })
	return n, caller, callee
}

// expect reads a byte, and checks how that ends.
func expect(t *testing.T, conn net.Conn, want error) {
	t.Helper()
	wait := 30 * time.Second
	if errors.Is(want, os.ErrDeadlineExceeded) {
		wait = 50 * time.Millisecond
	}
	_ = conn.SetReadDeadline(time.Now().Add(wait))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, want) {
		t.Fatalf("read: %v, want %v", err, want)
	}
}

func TestOneWayFaults(t *testing.T) {
	for flow, afterHealing := range map[Flow]error{Hold: nil, Drop: io.EOF} {
		n, caller, callee := call(t)
		n.SetFlow(1, 0, flow)
		_, _ = io.WriteString(caller, "q")
		_, _ = io.WriteString(callee, "a")
		expect(t, callee, nil)
		for n.Bites() == 0 {
			time.Sleep(time.Millisecond)
		}
		expect(t, caller, os.ErrDeadlineExceeded)
		n.Heal()
		expect(t, caller, afterHealing)
	}
}

func TestCutClosesOnlyItsPair(t *testing.T) {
	n, caller, callee := call(t)
	n.Cut(2, 1)
	_, _ = io.WriteString(caller, "q")
	expect(t, callee, nil)
	n.Cut(1, 0)
	expect(t, caller, io.EOF)
	expect(t, callee, io.EOF)
}

func TestDelay(t *testing.T) {
	const delay = 40 * time.Millisecond
	n, caller, callee := call(t)
	n.Delay(0, 1, delay)
	start := time.Now()
	_, _ = io.WriteString(caller, "q")
	expect(t, callee, nil)
	if took := time.Since(start); took < delay {
		t.Errorf("arrived after %v, want at least %v", took, delay)
	}
}
