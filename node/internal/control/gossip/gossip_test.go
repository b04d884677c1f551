package gossip

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"go.uber.org/goleak"

	"github.com/punt/punt/node/internal/db/datadir"
	"github.com/punt/punt/rpc/peer"
)

func TestNodesFindAndLoseEachOther(t *testing.T) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	log, path := slog.New(slog.DiscardHandler), filepath.Join(t.TempDir(), "secret")
	check(os.WriteFile(path, []byte(peer.NewSecret()), 0o600))
	secrets, err := peer.LoadSecrets(path, log)
	check(err)
	ids := []string{datadir.NewID(), datadir.NewID(), datadir.NewID()}

	type member struct {
		*Gossip
		network *peer.Network
		stop    func()
	}
	var seed string // the only address that a member is told
	start := func(i int, boot uint64) member {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		check(err)
		_, port, _ := net.SplitHostPort(l.Addr().String())
		address := "localhost:" + port
		network := peer.New(peer.Config{ID: ids[i], Cluster: "one", Advertise: address, Listener: l, Secrets: secrets})
		network.Hint(ids[0], seed)
		g, err := Start(Config{ID: ids[i], Boot: boot, Advertise: address, Network: network, Nodes: func() []string { return ids }, Logger: log})
		check(err)
		stop := sync.OnceFunc(func() { network.Close(); g.Close() }) // in this order, it says no goodbye
		t.Cleanup(stop)
		return member{g, network, stop}
	}
	await := func(what string, done func() bool) {
		t.Helper()
		began := time.Now()
		for !done() {
			if time.Since(began) > 30*time.Second {
				t.Fatal("never: " + what)
			}
			time.Sleep(10 * time.Millisecond)
		}
		t.Log(what, "after", time.Since(began))
	}

	a := start(0, 1)
	seed = a.config.Advertise
	b, c := start(1, 1), start(2, 1)
	await("they met through the seed", func() bool { return b.Alive(ids[2]) && c.Alive(ids[1]) && a.Alive(ids[1]) && a.Alive(ids[2]) })
	c.stop()
	await("a killed node was missed", func() bool { return !a.Alive(ids[2]) && !b.Alive(ids[2]) && a.Alive(ids[1]) })
	c = start(2, 2)
	await("it was found at a new address", func() bool {
		return b.Alive(ids[2]) && c.Alive(ids[1]) && b.network.Addresses()[ids[2]] == c.config.Advertise
	})

	a.stop()
	b.stop()
	c.stop()
	// A suspicion timer may fire after Close, when the logger's owner has gone.
	var late strings.Builder
	b.mu.Lock()
	b.config.Logger = slog.New(slog.NewTextHandler(&late, &slog.HandlerOptions{Level: slog.LevelDebug}))
	b.mu.Unlock()
	delegate{b.Gossip}.NotifyLeave(&memberlist.Node{Name: ids[2] + "-2"})
	_, _ = delegate{b.Gossip}.Write([]byte("a probe has failed"))
	if late.Len() > 0 {
		t.Errorf("a member that was closed logged %q", late.String())
	}
	// memberlist's Shutdown leaves a probe that is under way to time out.
	await("every goroutine had ended", func() bool { return goleak.Find() == nil })
}
