package group

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/datadir"
	"github.com/punt/punt/node/internal/db/lease"
	"github.com/punt/punt/node/internal/db/linkcache"
	"github.com/punt/punt/node/internal/db/raftstore"
	"github.com/punt/punt/rpc/peerpb"
)

// nobody is the network of a node that is alone.
type nobody struct{ Network }

func (nobody) Addresses() map[string]string { return nil }

func (nobody) ListenRaft(uint32) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	return listener
}

// startAlone returns a set that leads a meta group of one, and the errors that would end its node.
func startAlone(t *testing.T) (*Set, <-chan error) {
	return startAloneOn(t, vfs.Default, raftstore.OpenBolt, 1)
}

func startAloneOn(t *testing.T, files vfs.FS, openLog func(string) (raftstore.LogStore, error), timing lease.Timing) (*Set, <-chan error) {
	data, err := datadir.Open(files, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	fatal, links := make(chan error, 8), linkcache.New(1<<20)
	s := NewSet(Config{
		Self: "a", Data: data, FS: files, OpenLog: openLog, Clock: clock.System{}, Network: nobody{}, Links: links,
		SnapshotEvery: 4096, Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(), Fatal: func(err error) { fatal <- err },
	})
	t.Cleanup(func() { s.Close(); links.Close(); data.Close() })
	if err := s.Start(timing, []string{"a"}); err != nil {
		t.Fatal(err)
	}
	await(t, fatal, "the only voter leads", s.Replica(topology.Meta).Leads)
	return s, fatal
}

// await fails the test if the node ends before something is so.
func await(t *testing.T, fatal <-chan error, what string, done func() bool) {
	t.Helper()
	for limit := time.After(time.Minute); !done(); {
		select {
		case err := <-fatal:
			t.Fatalf("the node ended before %s: %v", what, err)
		case <-limit:
			t.Fatalf("a minute has passed, and it is not so that %s", what)
		case <-time.After(time.Millisecond):
		}
	}
}

func TestOnlyTheLeaderOfTheCurrentTermFences(t *testing.T) {
	s, _ := startAlone(t)
	l := s.Replica(topology.Meta).leading.Load()
	index := l.progress.Load().applied
	if err := l.fence(t.Context(), index); err != nil {
		t.Errorf("the leader got %v", err)
	}
	deposed := &leadership{Replica: l.Replica, term: l.term - 1, ctx: t.Context()}
	if err := deposed.fence(t.Context(), index); RefusalOf(err) == nil || RefusalOf(err).Reason != peerpb.Refusal_NOT_LEADER {
		t.Errorf("a leader that has not yet heard of its end got %v", err)
	}
}

func TestTheScrubMendsTheIdentityAtFormat1(t *testing.T) {
	s, _ := startAlone(t)
	path := filepath.Join(s.Data.Path(), "identity")
	sound, err := os.ReadFile(path)
	if err := errors.Join(err, os.Remove(path)); err != nil {
		t.Fatal(err)
	}
	if err := s.Replica(topology.Meta).check(t.Context(), true); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); !slices.Equal(got, sound) {
		t.Errorf("the identity was %q, and is now %q (%v)", sound, got, err)
	}
}

func TestAReplacementThatCannotStartEndsTheNode(t *testing.T) {
	s, fatal := startAlone(t)
	r := s.Replica(topology.Meta)
	r.noteDamage(errors.New("a block is damaged"))
	s.stopDamaged(r)
	s.OpenLog = func(string) (raftstore.LogStore, error) { return nil, syscall.EMFILE }
	if err := s.replace(topology.Meta); err != nil || len(fatal) != 1 || !errors.Is(<-fatal, syscall.EMFILE) {
		t.Errorf("the node runs on without its replica, after %v", err)
	}
}

func TestTheMetaGroupForgetsWhatWasDeleted(t *testing.T) {
	s, _ := startAlone(t)
	r := s.Replica(topology.Meta)
	for range 5 {
		if _, err := r.propose(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
	}
	tableValues := func() (n uint64) {
		_ = r.store.Read(func(db *pebble.DB) error {
			levels, err := db.SSTables(pebble.WithProperties())
			for _, table := range slices.Concat(levels...) {
				n += table.Properties.NumEntries
			}
			return errors.Join(err, db.Flush())
		})
		return n
	}
	tableValues()
	if _, err := r.propose(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	tableValues()
	before := tableValues()
	r.forget()
	first, _ := r.entries.FirstIndex()
	last, _ := r.entries.LastIndex()
	if after := tableValues(); first != last || after == 0 || after >= before {
		t.Errorf("the log has entries %d to %d, and the store's tables went from %d values to %d", first, last, before, after)
	}
}
