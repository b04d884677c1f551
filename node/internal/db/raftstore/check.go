package raftstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/hashicorp/raft"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/node/internal/db/datadir"
)

// notDamage lists the errors that say nothing against a replica's files.
var notDamage = []error{
	context.Canceled, context.DeadlineExceeded, store.ErrClosed, store.ErrNewerFormat, store.ErrNotPinned,
	bolterrors.ErrTimeout, bolterrors.ErrDatabaseNotOpen,
	syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EAGAIN,
	syscall.EACCES, syscall.EPERM, syscall.EROFS,
}

// IsDamage reports whether an error from reading a replica's files means that they are damaged. Pebble and bbolt have
// too many ways of saying so to list, so it is any error that has no other known cause.
func IsDamage(err error) bool {
	return err != nil && !slices.ContainsFunc(notDamage, func(cause error) bool { return errors.Is(err, cause) })
}

// ProbeStore fails if the store is missing, has a gap, or lacks entries that the log may have dropped.
func (d *Dir) ProbeStore() error {
	snapshot := d.Manifest().GetSnapshot()
	if !d.expect.Replica && snapshot == nil {
		// The replica may be new. If it is not, its log still has every entry.
		return nil
	}
	return store.Probe(d.fs, d.StorePath(), snapshot.GetIndex())
}

// Check reads every file of a running replica from the disk. It calls pause as it goes, and gives up if that fails.
func (d *Dir) Check(ctx context.Context, s *store.Store, log *Log, pause func() error) error {
	if err := d.Rewrite(); err != nil {
		return err
	}
	// An open file can still be read and written after it was deleted.
	if _, err := os.Stat(d.join(logFile)); err != nil {
		return err
	}
	if err := readAll(log.disk, pause); err != nil {
		return fmt.Errorf("reading %s: %w", d.join(logFile), err)
	}
	applied := s.Applied()
	return d.withCheckpoint(ctx, s, datadir.NewID(), func(path string) error { return store.Check(d.fs, path, applied, pause) })
}

// AdoptStore makes a store that is ahead of a torn log the replica's snapshot, and empties the log. The store has then
// applied entries that the log has lost. Were Raft to give their indexes to other entries, the store would skip those.
func (l *Log) AdoptStore(head *pb.Head) error {
	end, err := l.End()
	if err != nil || head.Applied <= end.Index {
		return err
	}
	if head.Term == 0 {
		return damagedLog("it ends at entry %d, and the store at %d", end.Index, head.Applied)
	}
	snapshot := &pb.Snapshot{
		Index: head.Applied, Term: head.Term,
		Configuration: raft.EncodeConfiguration(Configuration(head.Members)), ConfigurationIndex: head.Members.Index,
	}
	if err := l.dir.change(func(m *pb.Manifest) { m.Snapshot = snapshot }); err != nil {
		return err
	}
	return fit(l, snapshot)
}

// Configuration returns some members as Raft's configuration, in which a node's address is its ID.
func Configuration(members *pb.Members) (c raft.Configuration) {
	for _, node := range members.All() {
		server := raft.Server{Suffrage: raft.Nonvoter, ID: raft.ServerID(node), Address: raft.ServerAddress(node)}
		if slices.Contains(members.Voters, node) {
			server.Suffrage = raft.Voter
		}
		c.Servers = append(c.Servers, server)
	}
	return c
}
