package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/raftstore"
	"github.com/punt/punt/rpc/peerpb"
)

// repair replaces damaged replicas with empty ones, which their leaders then refill. It asks the other nodes directly,
// since the replica of meta may be the damaged one.
func (s *Set) repair() {
	for clock.Sleep(s.ctx, clock.UntilBeat(time.Now(), 240*time.Millisecond)) {
		if err := s.repairOnce(); err != nil && s.ctx.Err() == nil {
			s.Log.Error("a damaged replica could not be replaced, which will be tried again", "error", err)
			clock.Sleep(s.ctx, s.Timing.Length())
		}
	}
}

func (s *Set) repairOnce() (err error) {
	damage := slices.DeleteFunc(s.damage(), (*peerpb.Damage).GetRefilling)
	if len(damage) == 0 {
		return nil
	}
	for _, r := range s.Replicas() {
		if r.ctx.Err() != nil {
			s.stopDamaged(r)
		}
	}
	others := survey(askAll(s.ctx, s, func(ctx context.Context, node peerpb.GroupsClient) (*peerpb.NodeStatus, error) {
		return node.Status(ctx, &peerpb.StatusRequest{Confirm: true})
	}))
	own := others[s.Self]
	delete(others, s.Self)
	for _, d := range damage {
		if r := s.Replica(d.Group); r != nil && others.soundLeader(d.Group) {
			s.stopDamaged(r)
		}
		switch why := s.whyStopped(d.Group); {
		case why == nil:
		case s.dropped(d.Group):
			err = errors.Join(err, s.forget(d.Group))
		case errors.Is(why, raftstore.ErrBallotLost):
			if own != nil && others.mayRejoin(own) {
				s.Log.Warn("rejoining the cluster under a new ID, since a term and a vote are lost", "group", d.Group)
				s.Rejoin()
				<-s.ctx.Done()
				return nil
			}
		case others.holds(d.Group):
			err = errors.Join(err, s.replace(d.Group))
		}
	}
	return err
}

// askAll makes a call to every node that this one has heard of, and to itself. It returns the answers by node.
func askAll[T any](ctx context.Context, s *Set, call func(context.Context, peerpb.GroupsClient) (T, error)) map[string]T {
	ctx, cancel := context.WithTimeout(ctx, max(time.Second, s.Timing.Of(time.Second)))
	defer cancel()
	var mu sync.Mutex
	var calls sync.WaitGroup
	answers := map[string]T{}
	for node := range s.Network.Addresses() {
		calls.Go(func() {
			if answer, err := call(ctx, s.Client(node)); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[node] = answer
			}
		})
	}
	calls.Wait()
	return answers
}

// stopDamaged stops a replica in which damage was found.
func (s *Set) stopDamaged(r *Replica) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if damage := r.damage.Load(); damage != nil && s.Replica(r.id) == r {
		s.setStopped(r.id, *damage)
		_ = s.stop(r) // Closing damaged files may fail, which is no news.
	}
}

// dropped reports whether a group has been removed from the cluster. Its ID is never used again.
func (s *Set) dropped(id uint32) bool {
	state, _ := s.Meta()
	return state.Revision > 0 && id <= state.Cluster.LastGroup && topology.FindGroup(state.Cluster, id) == nil
}

// forget deletes what is left of a dropped group, whose slots other groups have.
func (s *Set) forget(id uint32) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if err := s.expect(id, false, false); err != nil {
		return err
	}
	s.setStopped(id, nil)
	return s.FS.RemoveAll(s.Data.GroupDir(id))
}

// replace sets a stopped replica's files aside, and starts an empty replica if the node should still have one.
func (s *Set) replace(id uint32) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if err := s.ctx.Err(); err != nil {
		return err
	}
	dir, err := s.openDir(id)
	if errors.Is(err, raftstore.ErrBallotLost) {
		s.setStopped(id, err)
		return nil
	}
	end := s.endOfLog(dir)
	aside, err := s.newAside(id)
	if err != nil {
		return err
	}
	if err := dir.SetAside(aside, end); err != nil {
		return err
	}
	if err := s.expect(id, true, false); err != nil {
		return err
	}
	s.Log.Warn("the damaged replica was set aside, and will be refilled from the other nodes", "group", id, "files", aside)
	state, _ := s.Meta()
	host := topology.FindHost(topology.FindGroup(state.Cluster, id), s.Self)
	s.setStopped(id, nil)
	switch {
	case id == topology.Meta:
		err = s.open(id, 1, nil)
	case host != nil:
		err = s.open(id, host.Since, nil)
	}
	// The replica is no longer listed as damaged, so nothing would try again. As at any other start, the node ends.
	if err != nil && s.ctx.Err() == nil {
		s.Fatal(fmt.Errorf("starting an empty replica of group %d: %w", id, err))
	}
	return nil
}

// endOfLog returns where a stopped replica's log ends, or nil if the log or the manifest is damaged.
func (s *Set) endOfLog(dir *raftstore.Dir) *raftstore.Position {
	if dir.Manifest() == nil {
		return nil
	}
	log, err := dir.OpenLog(s.OpenLog, func(error) {})
	if err != nil {
		return nil
	}
	defer log.Close()
	end, err := log.End()
	if err != nil {
		return nil
	}
	return &end
}

// renewBallot replaces a lost ballot if this node is the group's only member, and reports whether it did.
func (s *Set) renewBallot(dir *raftstore.Dir) bool {
	if dir.Manifest() == nil || dir.ProbeStore() != nil {
		return false
	}
	state, err := store.Open(dir.StorePath(), store.Options{FS: s.FS, ReadOnly: true})
	if err != nil {
		return false
	}
	defer state.Close()
	log, err := dir.OpenLog(s.OpenLog, func(error) {})
	if err != nil {
		return false
	}
	defer log.Close()
	members := state.Members()
	end, err := log.End()
	for index := state.Applied() + 1; index <= end.Index && err == nil; index++ {
		var entry raft.Log
		if err = log.GetLog(index, &entry); entry.Type == raft.LogConfiguration {
			members = membersOf(raft.DecodeConfiguration(entry.Data))
		}
	}
	return err == nil && slices.Equal(members.All(), []string{s.Self}) && dir.Ballot().Renew(end.Term) == nil
}
