package raftstore

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/db/datadir"
)

// cachedEntries is how many of the newest entries stay in memory for replication.
const cachedEntries = 64

// LogStore is a durable Raft log.
type LogStore interface {
	raft.LogStore
	io.Closer
}

// Log is a replica's LogStore, with a cache. It has one append at a time on its way to the disk.
type Log struct {
	cached raft.LogStore
	disk   *recording
	// writing is nil between appends, and stays set after one that failed. Only Raft's main loop starts one.
	writing atomic.Pointer[write]
	fatal   func(error)
	dir     *Dir
}

// OpenLog opens the directory's log, reads all of it, and empties it if a snapshot from the leader has overtaken or
// contradicted it. Fatal is told of damage or a failed append, after which Raft's idea of the log may be wrong.
func (d *Dir) OpenLog(open func(path string) (LogStore, error), fatal func(error)) (*Log, error) {
	path := d.join(logFile)
	var disk LogStore
	err := d.inspectLog()
	if err == nil {
		disk, err = open(path)
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	if err := readAll(disk, func() error { return nil }); err != nil {
		return nil, errors.Join(fmt.Errorf("reading %s: %w", path, err), disk.Close())
	}
	recorded := &recording{LogStore: disk}
	cached, err := raft.NewLogCache(cachedEntries, recorded)
	// The file may be new, and its entries are only as durable as its name.
	if err = errors.Join(err, datadir.SyncDir(d.fs, d.path), fit(disk, d.Manifest().GetSnapshot())); err != nil {
		return nil, errors.Join(err, disk.Close())
	}
	return &Log{cached: cached, disk: recorded, fatal: fatal, dir: d}, nil
}

// inspectLog looks at the log's file before bbolt does. If the file may have lost its last write, the ballot must say so
// first, since bbolt's next commit overwrites the only sign of that.
func (d *Dir) inspectLog() error {
	if !d.expect.Replica && isBlank(d.join(logFile)) {
		return nil
	}
	torn, err := inspectBolt(d.join(logFile))
	if err != nil || !torn {
		return err
	}
	return d.ballot.doubt(pb.Doubt_TORN)
}

// readAll reads every entry of a log, which fails at one that is damaged. It calls pause after each.
func readAll(log raft.LogStore, pause func() error) error {
	first, err := log.FirstIndex()
	last, lastErr := log.LastIndex()
	err = errors.Join(err, lastErr)
	for index := max(first, 1); index <= last && err == nil; index++ {
		// A replica that is running may drop entries meanwhile.
		if err = log.GetLog(index, &raft.Log{}); err == nil || errors.Is(err, raft.ErrLogNotFound) {
			err = pause()
		}
	}
	return err
}

// fit keeps a log only if it carries on from the snapshot. Entries that it drops are covered or were never committed.
func fit(log raft.LogStore, s *pb.Snapshot) error {
	first, err := log.FirstIndex()
	if err != nil || s == nil || first == 0 || first == s.Index+1 {
		return err
	}
	if holds, err := Holds(log, s); holds || err != nil {
		return err
	}
	last, err := log.LastIndex()
	if err != nil {
		return err
	}
	return log.DeleteRange(first, last)
}

// Holds reports whether the log has the snapshot's last entry, and so matches the leader's up to there.
func Holds(log raft.LogStore, s *pb.Snapshot) (bool, error) {
	var entry raft.Log
	err := log.GetLog(s.Index, &entry)
	if errors.Is(err, raft.ErrLogNotFound) {
		return false, nil
	}
	return err == nil && entry.Term == s.Term, err
}

// Position is the term and index of an entry.
type Position struct{ Term, Index uint64 }

// Before reports whether a log that ends at p would lose an election to one that ends at other.
func (p Position) Before(other Position) bool {
	return p.Term < other.Term || p.Term == other.Term && p.Index < other.Index
}

// End is the last entry of the log, or of the snapshot if that is later.
func (l *Log) End() (Position, error) {
	snapshot := l.dir.Manifest().GetSnapshot()
	index, err := l.LastIndex()
	if err != nil || index <= snapshot.GetIndex() {
		return Position{snapshot.GetTerm(), snapshot.GetIndex()}, err
	}
	var entry raft.Log
	err = l.GetLog(index, &entry)
	return Position{entry.Term, index}, err
}
