package group

import (
	"errors"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/topology"
)

// follow keeps the node's directory in line with the meta group, until the set is closed.
func (s *Set) follow() {
	for {
		state, changed := s.Meta()
		if err := s.host(state); err != nil {
			s.Fatal(err)
			return
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
			return
		}
	}
}

// host starts the replicas that a meta state places on this node, and deletes the others.
func (s *Set) host(state *meta.State) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.ctx.Err() != nil {
		return nil
	}
	err := s.raiseDataFormat(state.Format())
	placed := map[uint32]bool{topology.Meta: true}
	for _, g := range state.Cluster.Groups {
		host := topology.FindHost(g, s.Self)
		if host == nil {
			continue
		}
		placed[g.Id] = true
		r := s.Replica(g.Id)
		switch {
		case s.whyStopped(g.Id) != nil:
			// Its damaged files must be set aside before it can start again.
		case r == nil && host.Since == g.Since:
			err = errors.Join(err, s.open(g.Id, host.Since, g.Founders))
		case r == nil:
			err = errors.Join(err, s.open(g.Id, host.Since, nil))
		case r.dir.Manifest().Since < host.Since:
			err = errors.Join(err, r.dir.Host(host.Since))
		}
	}
	for _, r := range s.Replicas() {
		// After a crash, the node's copy of meta can be older than a replica, and then does not list it yet. So a replica
		// is deleted only by a revision later than the one that made it.
		if !placed[r.id] && state.Revision > r.dir.Manifest().Since {
			err = errors.Join(err, s.contain(r.id, s.delete(r)))
		}
	}
	return err
}

func (s *Set) delete(r *Replica) error {
	r.log.Info("deleting the replica, which the group no longer needs")
	if err := s.stop(r); err != nil {
		return err
	}
	if err := s.expect(r.id, true, false); err != nil {
		return err
	}
	return r.dir.Delete(r.end)
}
