package group

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/datadir"
	"github.com/punt/punt/node/internal/db/raftstore"
)

// Neither Raft nor Pebble can go on after a failed write. So if something else fills the disk, a write stalls until there
// is room. To the other nodes, the replica then looks like one whose disk hangs, and they go on without it.

// At a time scale of 1, a stalled write is tried again after roomPause. A table is after tablePause, since each try writes
// it anew and logs an error.
const (
	roomPause  = 200 * time.Millisecond
	tablePause = time.Second
)

// stall repeats a write for as long as the disk is full and the set is open.
func (s *Set) stall(write func() error) error { return s.stallUntil(s.ctx, write) }

// stallStore repeats a store's write even while the set closes, since Pebble panics or hangs at one that fails.
func (s *Set) stallStore(write func() error) error { return s.stallUntil(context.Background(), write) }

func (s *Set) stallUntil(ctx context.Context, write func() error) error {
	err := write()
	if !datadir.IsFull(err) {
		return err
	}
	if s.stalled.Add(1) == 1 {
		s.Log.Error("the disk is full, so this node's replicas wait; make room or add a larger disk", "error", err)
	}
	defer s.stalled.Add(-1)
	for datadir.IsFull(err) && clock.Sleep(ctx, s.Timing.Of(roomPause)) {
		err = write()
	}
	return err
}

// failSlowly pauses after a table's write has met a full disk, since Pebble starts that table again at once.
func (s *Set) failSlowly(write func() error) error {
	err := write()
	if datadir.IsFull(err) {
		time.Sleep(s.Timing.Of(tablePause))
	}
	return err
}

// The data directory's own writes are repeated whole, so that it is not locked while they wait.

func (s *Set) expect(group uint32, ballot, replica bool) error {
	return s.stall(func() error { return s.Data.Expect(group, ballot, replica) })
}

func (s *Set) raiseDataFormat(cluster uint32) error {
	return s.stall(func() error { return s.Data.RaiseFormat(cluster) })
}

func (s *Set) newAside(group uint32) (path string, err error) {
	now := s.Clock.Now()
	err = s.stall(func() (err error) { path, err = s.Data.NewAside(group, now); return err })
	return path, err
}

// stallingFS is a file system whose writes stall on a full disk, except those of tables and of copies of a store. When
// those fail, their partial files are deleted, which makes room.
type stallingFS struct {
	vfs.FS
	set   *Set
	stall func(write func() error) error
}

// inCopy reports whether a file belongs to a copy of a store.
func (f stallingFS) inCopy(name string) bool { return raftstore.IsCopy(f.PathBase(f.PathDir(name))) }

func (f stallingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	create := func() (vfs.File, error) { return f.FS.Create(name, category) }
	switch {
	case f.inCopy(name):
		return create()
	case strings.HasSuffix(name, ".sst"):
		return openStalling(create, f.set.failSlowly)
	}
	return openStalling(create, f.stall)
}

func (f stallingFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return openStalling(func() (vfs.File, error) { return f.FS.ReuseForWrite(old, name, category) }, f.stall)
}

func (f stallingFS) Lock(name string) (held io.Closer, err error) {
	if f.inCopy(name) {
		return f.FS.Lock(name)
	}
	err = f.stall(func() (err error) { held, err = f.FS.Lock(name); return err })
	return held, err
}

func (f stallingFS) MkdirAll(dir string, mode os.FileMode) error {
	if raftstore.IsCopy(f.PathBase(dir)) {
		return f.FS.MkdirAll(dir, mode)
	}
	return f.stall(func() error { return f.FS.MkdirAll(dir, mode) })
}

func (f stallingFS) Rename(from, to string) error {
	return f.stall(func() error { return f.FS.Rename(from, to) })
}

func openStalling(open func() (vfs.File, error), stall func(write func() error) error) (vfs.File, error) {
	var file vfs.File
	if err := stall(func() (err error) { file, err = open(); return err }); err != nil {
		return nil, err
	}
	return stallingFile{file, stall}, nil
}

// stallingFile does not repeat a failed Sync, since the system may have dropped the data by then.
type stallingFile struct {
	vfs.File
	stall func(write func() error) error
}

func (f stallingFile) Write(data []byte) (written int, err error) {
	err = f.stall(func() error {
		n, err := f.File.Write(data[written:])
		written += n
		return err
	})
	return written, err
}

// stallingLog is a Raft log whose writes stall on a full disk. A failed transaction changes nothing, so it can be repeated.
type stallingLog struct {
	raftstore.LogStore
	set *Set
}

func (s *Set) stallingLogs(open func(string) (raftstore.LogStore, error)) func(string) (raftstore.LogStore, error) {
	return func(path string) (raftstore.LogStore, error) {
		var log raftstore.LogStore
		err := s.stall(func() (err error) { log, err = open(path); return err })
		return stallingLog{log, s}, err
	}
}

func (l stallingLog) StoreLogs(entries []*raft.Log) error {
	return l.set.stall(func() error { return l.LogStore.StoreLogs(entries) })
}

func (l stallingLog) DeleteRange(first, last uint64) error {
	return l.set.stall(func() error { return l.LogStore.DeleteRange(first, last) })
}
