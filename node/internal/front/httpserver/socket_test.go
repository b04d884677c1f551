package httpserver

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }

func socketPair(t *testing.T) (server, client *net.TCPConn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client = dial(t, listener.Addr().String(), "").(*net.TCPConn)
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { accepted.Close() })
	_ = accepted.SetDeadline(time.Now().Add(longEnough))
	return accepted.(*net.TCPConn), client
}

func TestASocketCarriesMoreThanItsBuffersHold(t *testing.T) {
	server, client := socketPair(t)
	read, write := transfersOf(server)
	sent := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		_, _ = io.CopyN(client, client, int64(len(sent)))
		client.Close()
	}()
	written := make(chan int)
	go func() {
		n, _ := write(sent)
		written <- n
	}()
	echoed, err := io.ReadAll(readerFunc(read))
	if n := receive(t, written); err != nil || n != len(sent) || !bytes.Equal(echoed, sent) {
		t.Errorf("of %d bytes, %d were written and %d came back: %v", len(sent), n, len(echoed), err)
	}
}

func TestASocketSaysWhyAReadFailed(t *testing.T) {
	for want, cause := range map[error]func(server, client *net.TCPConn){
		os.ErrDeadlineExceeded: func(server, _ *net.TCPConn) { _ = server.SetReadDeadline(time.Now()) },
		net.ErrClosed:          func(server, _ *net.TCPConn) { server.Close() },
		io.EOF:                 func(_, client *net.TCPConn) { client.Close() },
		syscall.ECONNRESET:     func(_, client *net.TCPConn) { _ = client.SetLinger(0); client.Close() },
	} {
		server, client := socketPair(t)
		read, _ := transfersOf(server)
		go cause(server, client)
		if n, err := read(make([]byte, 1)); n != 0 || !errors.Is(err, want) {
			t.Errorf("got %d, %v; want %v", n, err, want)
		}
	}
}
