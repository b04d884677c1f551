// Package group runs a node's replicas: Raft over a store, the read index and leases that make reads linearizable, and
// the second half of every edit. docs/architecture.md has the argument for why these rules suffice.
package group

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/shard"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/lease"
	"github.com/punt/punt/node/internal/db/linkcache"
	"github.com/punt/punt/node/internal/db/raftstore"
	"github.com/punt/punt/rpc/peerpb"
)

// Replica is one run of a node's copy of a group. Its store is never replaced and its applied index only rises: to take
// a snapshot from the leader, the Set stops it and starts another, which has no lease and nothing cached.
type Replica struct {
	set *Set
	id  uint32
	log *slog.Logger

	dir       *raftstore.Dir
	entries   *raftstore.Log
	ballot    *raftstore.Ballot
	store     *store.Store
	transport *transport
	raft      *raft.Raft

	// One of meta and shard is set. Only a shard has links.
	meta  *meta.Machine
	shard *shard.Machine
	links *linkcache.View

	applier  applier
	progress atomic.Pointer[progress]
	lease    *lease.Lease
	// leading is set from the moment that this replica has applied its own first command of a term.
	leading atomic.Pointer[leadership]
	// proposals holds a token for each entry in flight.
	proposals chan struct{}
	// futures counts the goroutines that wait for Raft.
	futures atomic.Int32
	// failingSince is when proposals began to fail at a leader; nil after a success.
	failingSince atomic.Pointer[time.Time]
	// transfers counts snapshots on their way to followers, and transferred is when the last one arrived.
	transfers   atomic.Int32
	transferred atomic.Pointer[time.Time]
	// damage is the first fault that was found in the replica's files, or nil.
	damage  atomic.Pointer[error]
	scrubs  scrubs
	started time.Time
	// end is where the log ended when the replica stopped.
	end raftstore.Position

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// startReplica opens a directory's replica.
func startReplica(s *Set, id uint32, dir *raftstore.Dir) (*Replica, error) {
	r := &Replica{
		set: s, id: id, dir: dir, ballot: dir.Ballot(), started: time.Now(),
		log:       s.Log.With("group", id),
		lease:     lease.New(s.Clock, s.Timing),
		proposals: make(chan struct{}, maxProposals),
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	if err := errors.Join(r.openStore(), r.openLog()); err != nil {
		return nil, errors.Join(fmt.Errorf("group %d: %w", id, err), r.stop())
	}
	if err := r.startRaft(); err != nil {
		return nil, errors.Join(fmt.Errorf("group %d: %w", id, err), r.stop())
	}
	r.workers.Go(r.watchLeadership)
	r.workers.Go(r.renewLease)
	r.workers.Go(r.keepHouse)
	r.workers.Go(r.watch)
	r.workers.Go(r.refill)
	r.workers.Go(r.scrub)
	return r, nil
}

func (r *Replica) openLog() (err error) {
	r.entries, err = r.dir.OpenLog(r.set.OpenLog, r.failLog)
	return err
}

// prepare makes the replica's files fit for Raft to start on, and records that they exist.
func (r *Replica) prepare() error {
	if r.ballot.Doubt() == pb.Doubt_TORN {
		if err := r.entries.AdoptStore(r.store.Head()); err != nil {
			return err
		}
	}
	// A replica that has ever had a term has a history, or had one, and must not start the group anew.
	if founders := r.dir.Manifest().Founders; len(founders) > 0 && r.ballot.Term() == 0 {
		members := raft.EncodeConfiguration(raftstore.Configuration(&pb.Members{Voters: founders}))
		if err := r.entries.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: members}); err != nil {
			return err
		}
		if err := r.ballot.RaiseTerm(1); err != nil {
			return err
		}
	}
	return r.set.expect(r.id, true, true)
}

func (r *Replica) startRaft() error {
	err := r.prepare()
	if err != nil {
		return err
	}
	config := r.raftConfig()
	r.transport = newTransport(r, config.Logger)
	log, stable := leaderLog{r.entries, r}, ownBallot{r.ballot, r}
	if r.raft, err = raft.NewRaft(config, &r.applier, log, stable, raftstore.Snapshots{Dir: r.dir}, r.transport); err != nil {
		return err
	}
	close(r.transport.raftStarted)
	if voters := r.voters(); len(voters) == 1 && voters[0] == r.set.Self {
		return r.campaignNow()
	}
	return nil
}

func (r *Replica) raftConfig() *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(r.set.Self)
	c.HeartbeatTimeout = r.set.Timing.Election()
	c.ElectionTimeout = c.HeartbeatTimeout
	c.LeaderLeaseTimeout = c.HeartbeatTimeout
	// This is how late an idle follower hears of a commit. A caller that cannot wait that long proposes an empty entry.
	c.CommitTimeout = c.HeartbeatTimeout
	c.MaxAppendEntries = 16
	c.BatchApplyCh = true
	// Raft's own shutdown can leave a hole in what the state machine gets; stop closes that first.
	c.ShutdownOnRemove = false
	// The store is the snapshot, and keepHouse decides when to take one.
	c.NoSnapshotRestoreOnStart = true
	c.SnapshotInterval, c.SnapshotThreshold = time.Hour, 1<<62
	c.NoLegacyTelemetry = true
	// Raft logs an error for every message to a node that is down.
	c.Logger = hclog.NewNullLogger()
	if r.log.Enabled(r.ctx, slog.LevelDebug) {
		c.Logger = hclog.FromStandardLogger(slog.NewLogLogger(r.log.Handler(), slog.LevelDebug), &hclog.LoggerOptions{Level: hclog.Info})
	}
	return c
}

// campaignNow spares a sole voter the wait for a leader that cannot exist. Raft looks again when its timeout shrinks.
func (r *Replica) campaignNow() error {
	usual := r.raft.ReloadableConfig()
	longer := usual
	longer.HeartbeatTimeout++
	longer.ElectionTimeout++
	return errors.Join(r.raft.ReloadConfig(longer), r.raft.ReloadConfig(usual))
}

// stop closes whatever part of the replica is open.
func (r *Replica) stop() error {
	// The applier closes first, because a Raft that is shutting down may skip a batch of entries and deliver the next.
	r.applier.closed.Store(true)
	r.cancel()
	var errs []error
	if r.transport != nil {
		errs = append(errs, r.transport.Close())
	}
	if r.raft != nil {
		r.awaitFutures()
		errs = append(errs, r.raft.Shutdown().Error())
	}
	r.workers.Wait()
	r.scrubs.wait()
	r.lease.Drop()
	if r.entries != nil {
		end, err := r.entries.End()
		r.end, errs = end, append(errs, err, r.entries.Close())
	}
	if r.store != nil {
		errs = append(errs, r.store.Close())
	}
	return errors.Join(errs...)
}

// Leader is the group's leader as far as this replica knows, or "".
func (r *Replica) Leader() string {
	_, id := r.raft.LeaderWithID()
	return string(id)
}

// voters are those of Raft's latest configuration, committed or not.
func (r *Replica) voters() []string {
	return r.latestMembers().Voters
}

func (r *Replica) latestMembers() *pb.Members {
	return membersOf(r.raft.GetConfiguration().Configuration())
}

// Leased reports whether the replica may answer from its own copy. Ask before reading the copy.
func (r *Replica) Leased() bool { return r.LeasedAt(r.set.Clock.Elapsed()) }

// LeasedAt is Leased for a caller that has read the clock since its request came. Reading it is a system call.
func (r *Replica) LeasedAt(now time.Duration) bool {
	// A removed replica can still get a floor, but no leader waits for it any more.
	return r.lease.Held(now) && r.progress.Load().member
}

// Hit returns a link if the replica may answer with it by itself, and otherwise nil. The link and room are as in
// linkcache.View.Get.
func (r *Replica) Hit(now time.Duration, slot uint32, domain, code string, room *pb.Link) *pb.Link {
	if !r.LeasedAt(now) {
		return nil
	}
	// The error is dropped because the caller asks the leader whenever it gets no link.
	link, _ := r.links.Get(slot, domain, code, room)
	return link
}

// Shard is the state machine of a shard group's replica. What it says may be stale.
func (r *Replica) Shard() *shard.Machine { return r.shard }

// Seeded reports whether the replica's shard group has been told which slots it starts with.
func (r *Replica) Seeded() bool { return r.shard != nil && r.shard.Summary().Seeded }

// Meta is the state of the meta group's replica. It is stale unless the replica was Leased just before. It is the node's
// one copy, so whoever has seen a format here proposes in that format.
func (r *Replica) Meta() *meta.State { return r.set.metaCopy.Load().state }

// LastConflict is that of meta.Machine, for the meta group's replica.
func (r *Replica) LastConflict() uint64 { return r.meta.LastConflict() }

// AskFloor implements lease.Replica.
func (r *Replica) AskFloor(ctx context.Context) (uint64, error) {
	leader := r.Leader()
	if leader == "" {
		return 0, r.refuse(peerpb.Refusal_NOT_LEADER)
	}
	// A leader that has gone silent must not hold up the request to its successor.
	ctx, cancel := context.WithTimeout(ctx, 3*r.set.Timing.Election())
	defer cancel()
	reply, err := r.set.Client(leader).Floor(ctx, &peerpb.GroupRequest{Group: r.id})
	return reply.GetIndex(), err
}

func (r *Replica) renewLease() {
	for {
		asked, pause := time.Now(), r.set.Timing.Election()/10
		if r.lease.Renew(r.ctx, r) == nil {
			pause = clock.UntilBeat(asked, r.set.Timing.Renewal())
		}
		if !clock.Sleep(r.ctx, pause) {
			return
		}
	}
}
