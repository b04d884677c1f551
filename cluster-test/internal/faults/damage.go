package faults

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/punt/punt/cluster-test/internal/control"
	"github.com/punt/punt/cluster-test/internal/harm"
	"github.com/punt/punt/cluster-test/internal/harness"
)

// damageRunning keeps flipping bits and zeroing pages in one running node's replica, until the node says that it has
// found damage. Healing restarts the node, so that it also meets the damage in files that it reads only at a start.
func damageRunning(s *Scene) Effect {
	victim, group := s.among(s.group.Voters...)[0], s.group.ID
	s.damaged, s.unverified = victim, true
	found := sawDamage(victim)
	harms := harm.InPlace()
	strike := func() {
		next := pick(s, harms)
		// One identity file is spared. A check mends both, but none is certain to run between two strikes, or before the restart.
		harms = slices.DeleteFunc(harms, func(later harm.Harm) bool { return harm.LosesIdentity(next, later) })
		// The node may just have replaced or removed the file, and the next strike then tries another.
		if done, err := next.Do(victim.Dir, group, s.Rand); err == nil {
			victim.Note(done)
		}
	}
	strike()
	return Effect{On: []*harness.Node{victim}, Bit: found, Again: func() {
		if !found() {
			strike()
			s.ask(http.MethodPost, "/api/v1/cluster/verify", nil)
		}
	}}
}

// tearLogs is a power cut that comes in the middle of a write to each log.
func tearLogs(aim target) func(*Scene) Effect {
	return func(s *Scene) Effect {
		victims, cut := s.awake(aim), control.PowerCut{Survival: pick(s, []int{0, 50}), Seed: s.Rand.Uint64()}
		s.fail(harness.Each(victims, func(n *harness.Node) error {
			_, err := n.CutPower(cut)
			return err
		}))
		s.unverified = true
		var found []func() bool
		for _, n := range victims {
			for _, g := range s.status.Groups {
				if _, err := os.Stat(filepath.Join(n.Dir, "groups", fmt.Sprint(g.ID), "log.db")); !errors.Is(err, fs.ErrNotExist) {
					s.fail(harm.TearLog(n.Dir, g.ID, s.Rand))
				}
			}
			found = append(found, sawDamage(n))
			n.Start()
		}
		return Effect{On: victims, Bit: func() bool { return !slices.ContainsFunc(found, func(f func() bool) bool { return !f() }) }}
	}
}

// sawDamage is the symptom of damage: the node logs that it has found some, from now on.
func sawDamage(n *harness.Node) func() bool {
	before := n.DamageReports()
	return func() bool { return n.DamageReports() > before }
}
