package group

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/shard"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/db/raftstore"
)

var errStopped = errors.New("the replica has stopped")

// progress is how far a replica has applied. Raft's own applied index counts entries that are only queued.
type progress struct {
	applied uint64
	members *pb.Members
	// member says whether members lists this node.
	member bool
	// removedAt is the elapsed time when a member was last removed, if members.Removals is not 0.
	removedAt time.Duration
	// passed is closed when there is a later progress.
	passed chan struct{}
}

// applied is what the proposer of an entry gets back.
type applied struct {
	index, term uint64
	results     store.Results
}

// applier is the replica as Raft's state machine.
type applier struct {
	replica *Replica
	machine store.Machine
	closed  atomic.Bool
	// Bytes of log since the last snapshot.
	bytes               atomic.Int64
	lastIndex, lastTerm uint64
}

func (r *Replica) openStore() (err error) {
	if err := r.dir.ProbeStore(); err != nil {
		return err
	}
	options := store.Options{FS: r.set.storeFS, Cache: r.set.Blocks, Logger: r.log, Damaged: r.noteDamage, Fatal: r.set.die}
	if r.store, err = store.Open(r.dir.StorePath(), options); err != nil {
		return err
	}
	r.applier.replica = r
	if r.id == topology.Meta {
		r.meta, err = meta.Open(r.store)
		r.applier.machine = r.meta
	} else {
		r.shard, err = shard.Open(r.store)
		r.applier.machine, r.links = r.shard, r.set.Links.View(r.shard.Peek)
	}
	if err != nil {
		return err
	}
	// The replica starts as if no member had ever been removed, so that publish takes any removal in the store as new. It
	// cannot tell how long ago that removal was, and a fence must outlast the removed member's lease.
	r.progress.Store(&progress{members: &pb.Members{}, passed: make(chan struct{})})
	r.publish()
	return nil
}

// ApplyBatch implements raft.BatchingFSM.
func (a *applier) ApplyBatch(logs []*raft.Log) []any {
	responses := make([]any, len(logs))
	for done := 0; done < len(logs) && !a.closed.Load(); {
		// A write to the store ends at an entry that asks for a comparison, so that every replica pins the same state.
		run := logs[done:]
		compare := slices.IndexFunc(run, func(log *raft.Log) bool { return log.Type == raft.LogCommand && store.AsksToCompare(log.Data) })
		if compare >= 0 {
			run = run[:compare+1]
		}
		results, err := a.apply(run)
		if err != nil {
			a.replica.fail(err)
			break
		}
		if compare >= 0 {
			a.replica.pin()
		}
		// The order matters: the store, then the cache, then the index that others wait for.
		a.replica.invalidate()
		a.replica.publish()
		for i, log := range run {
			responses[done+i] = applied{index: log.Index, term: log.Term, results: results[i]}
		}
		done += len(run)
	}
	return responses
}

func (a *applier) apply(logs []*raft.Log) ([]store.Results, error) {
	entries := make([]store.Entry, len(logs))
	for i, log := range logs {
		// Raft passes on every entry except the no-op that opens a term, so a gap within a term means that one was dropped.
		if log.Term == a.lastTerm && log.Index != a.lastIndex+1 {
			return nil, fmt.Errorf("entry %d came right after entry %d", log.Index, a.lastIndex)
		}
		if err := raftstore.CheckEntry(log); err != nil {
			return nil, err
		}
		a.lastIndex, a.lastTerm = log.Index, log.Term
		a.bytes.Add(int64(len(log.Data)))
		entries[i] = store.Entry{Index: log.Index, Term: log.Term, Data: log.Data}
		if log.Type == raft.LogConfiguration {
			entries[i].Members = membersOf(raft.DecodeConfiguration(log.Data))
		}
	}
	return a.replica.store.Apply(a.machine, entries)
}

func (r *Replica) invalidate() {
	if r.shard == nil {
		return
	}
	links, slots := r.shard.Changed()
	for _, name := range links {
		r.links.Invalidate(topology.LinkSlot(name.Domain, name.Code))
	}
	for _, slot := range slots {
		r.links.Invalidate(slot)
	}
}

func (r *Replica) publish() {
	last, members := r.progress.Load(), r.store.Members()
	next := &progress{
		applied:   r.store.Applied(),
		members:   members,
		member:    members.Has(r.set.Self),
		removedAt: last.removedAt,
		passed:    make(chan struct{}),
	}
	if members.GetRemovals() != last.members.GetRemovals() {
		next.removedAt = r.set.Clock.Elapsed()
	}
	if r.meta != nil {
		r.set.publishMeta(r.meta.State())
	}
	r.progress.Store(next)
	close(last.passed)
}

// WaitApplied returns once the store holds an index, and the cache holds nothing older.
func (r *Replica) WaitApplied(ctx context.Context, index uint64) error {
	return r.waitFor(ctx, func(p *progress) bool { return p.applied >= index })
}

func (r *Replica) waitFor(ctx context.Context, reached func(*progress) bool) error {
	for {
		p := r.progress.Load()
		if reached(p) {
			return nil
		}
		select {
		case <-p.passed:
		case <-ctx.Done():
			return ctx.Err()
		case <-r.ctx.Done():
			return errStopped
		}
	}
}

func membersOf(c raft.Configuration) *pb.Members {
	members := &pb.Members{}
	for _, server := range c.Servers {
		if server.Suffrage == raft.Voter {
			members.Voters = append(members.Voters, string(server.ID))
		} else {
			members.Nonvoters = append(members.Nonvoters, string(server.ID))
		}
	}
	return members
}

// Apply implements raft.FSM.
func (a *applier) Apply(log *raft.Log) any { return a.ApplyBatch([]*raft.Log{log})[0] }

// Snapshot implements raft.FSM. Once closed, the store is behind the index that Raft would record.
func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	if a.closed.Load() {
		return nil, errStopped
	}
	return durableStore{a.replica.store}, nil
}

// Restore implements raft.FSM. Raft never sees a leader's snapshot; see Set.Install.
func (a *applier) Restore(io.ReadCloser) error {
	return errors.New("a running replica cannot be restored")
}

// durableStore is a snapshot: the store, synced, so that Raft may drop the log behind it.
type durableStore struct{ store *store.Store }

func (s durableStore) Persist(raft.SnapshotSink) error { return s.store.Sync() }
func (durableStore) Release()                          {}
