package group

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/db/datadir"
	"github.com/punt/punt/node/internal/db/raftstore"
)

// crampedDisk, once it is armed, is full for the first write from each call stack. So every way to a write meets a full
// disk, and every write that is repeated finds room in the end.
type crampedDisk struct {
	armed  atomic.Bool
	stacks sync.Map
}

func (d *crampedDisk) room() error {
	if !d.armed.Load() {
		return nil
	}
	var stack [64]uintptr
	runtime.Callers(0, stack[:])
	if _, met := d.stacks.LoadOrStore(stack, true); met {
		return nil
	}
	return syscall.ENOSPC
}

func (d *crampedDisk) files() vfs.FS {
	growing := []errorfs.OpKind{errorfs.OpCreate, errorfs.OpFileWrite, errorfs.OpLock, errorfs.OpMkdirAll, errorfs.OpRename, errorfs.OpReuseForWrite}
	return errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if slices.Contains(growing, op.Kind) {
			return d.room()
		}
		return nil
	}))
}

func (d *crampedDisk) openLog(path string) (raftstore.LogStore, error) {
	if err := d.room(); err != nil {
		return nil, err
	}
	return raftstore.OpenBolt(path)
}

func TestAReplicaWaitsForRoomToStartRestartBeReplacedOrBeDeleted(t *testing.T) {
	var disk crampedDisk
	s, fatal := startAloneOn(t, disk.files(), disk.openLog, 0.05)
	disk.armed.Store(true)
	var revision uint64
	publish := func(groups ...*pb.Group) {
		state := meta.Empty()
		revision++
		state.Revision, state.Cluster = revision, &pb.Cluster{Format: 2, LastGroup: 2, Groups: groups}
		s.publishMeta(state)
	}
	founded := func(id uint32) *pb.Group {
		return &pb.Group{Id: id, Since: 1, Founders: []string{"a"}, Hosts: []*pb.Host{{Node: "a", Since: 1}}}
	}
	check := func(step string, err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%s: %v", step, err)
		}
	}
	damage := func(id uint32) {
		r := s.Replica(id)
		r.noteDamage(errors.New("a block is damaged"))
		s.stopDamaged(r)
	}

	publish(founded(1), founded(2))
	await(t, fatal, "the new groups lead", func() bool {
		replicas := s.Replicas()
		return len(replicas) == 3 && replicas[1].Leads() && replicas[2].Leads()
	})
	check("a restart", s.restart(s.Replica(1), func() error { return nil }))

	publish(founded(2))
	await(t, fatal, "group 1's replica is deleted", func() bool {
		_, err := os.Stat(s.Data.GroupDir(1) + "/store")
		return errors.Is(err, os.ErrNotExist)
	})
	if got, want := s.Data.Expected(1), (datadir.Expected{Ballot: true, Checksums: true}); got != want {
		t.Errorf("the identity expects %+v of the deleted replica; want %+v", got, want)
	}

	damage(2)
	check("a replacement", s.replace(2))
	if aside, err := os.ReadDir(s.Data.Path() + "/damaged"); s.Replica(2) == nil || len(aside) != 1 {
		t.Errorf("the new replica is %v, and what was set aside is %v (%v)", s.Replica(2), aside, err)
	}

	damage(2)
	publish()
	await(t, fatal, "group 2 is forgotten", func() bool { return s.whyStopped(2) == nil })
	if _, err := s.Replica(topology.Meta).propose(t.Context(), nil); err != nil || len(fatal) > 0 {
		t.Errorf("a proposal got %v, and the node has failed %d times", err, len(fatal))
	}
}

func TestAStoreWaitsForRoomEvenWhileTheSetCloses(t *testing.T) {
	var full atomic.Bool
	var refused atomic.Int32
	files := errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".log") {
			refused.Add(1)
			return syscall.EDQUOT
		}
		return nil
	}))
	s, fatal := startAloneOn(t, files, raftstore.OpenBolt, 0.05)
	r, ended := s.Replica(topology.Meta), make(chan error, 2)
	full.Store(true)
	defer full.Store(false)
	go func() { ended <- r.store.Sync() }()
	await(t, fatal, "the store waits for room", func() bool { return s.stalled.Load() > 0 })
	go func() { ended <- s.Close() }()
	<-s.ctx.Done()
	before := refused.Load()
	await(t, fatal, "the store tries again", func() bool { return refused.Load() > before+2 })
	full.Store(false)
	await(t, fatal, "the set is closed", func() bool { return len(ended) == 2 })
	if err := errors.Join(<-ended, <-ended); err != nil {
		t.Error(err)
	}
}

func TestAFlushThatFindsNoRoomPausesBetweenTries(t *testing.T) {
	const failures = 3
	tries := make(chan time.Time, failures+1)
	files := errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".sst") && len(tries) < cap(tries) {
			if tries <- time.Now(); len(tries) <= failures {
				return syscall.ENOSPC
			}
		}
		return nil
	}))
	s, _ := startAloneOn(t, files, raftstore.OpenBolt, 0.05)
	r := s.Replica(topology.Meta)
	_, err := r.propose(t.Context(), nil)
	if err := errors.Join(err, r.store.Read((*pebble.DB).Flush), s.Close()); err != nil || len(tries) <= failures {
		t.Fatalf("the flush got %v, after %d tries", err, len(tries))
	}
	for last := <-tries; len(tries) > 0; {
		next := <-tries
		if pause := next.Sub(last); pause < s.Timing.Of(tablePause) {
			t.Errorf("the table was written again after %v", pause)
		}
		last = next
	}
}
