// Package faults breaks a cluster's network, processes, disks and clocks, changes its members, and heals it again. Each
// fault can tell whether it bit, because one that did not proves nothing.
package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/punt/punt/cluster-test/internal/control"
	"github.com/punt/punt/cluster-test/internal/disk"
	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

// Fault is one way to break a cluster. It lasts until Scene.Heal.
type Fault struct {
	Name   string
	Inject func(*Scene) Effect
	// Tolerated means that, with this fault alone, every group keeps a quorum that must go on taking writes.
	Tolerated bool
}

// Effect is a fault under way.
type Effect struct {
	// On is the nodes that it was aimed at.
	On []*harness.Node
	// Bit reports whether the cluster has felt it.
	Bit func() bool
	// Again, unless it is nil, is called several times a lease.
	Again func()
}

// Scene is a Faulty cluster, and what faults know of it. It belongs to the test's goroutine.
type Scene struct {
	*harness.Cluster
	Rand *rand.Rand

	// status is from the last Look, and group is the one that faults aim at until the next.
	status *api.Cluster
	group  api.Group
	// mayExit has the nodes that a fault has given cause to exit, and tampered those whose disk or clock it has set.
	mayExit  map[*harness.Node]bool
	tampered map[*harness.Node]bool
	// full has the nodes whose disks a fault has filled since the last Heal.
	full map[*harness.Node]bool
	// leaving is the node that is being removed, if any.
	leaving *harness.Node
	// damaged is the running node whose files are being damaged, if any. Unverified is set from any damage until
	// `punt verify` has passed.
	damaged    *harness.Node
	unverified bool
	// errs is what went wrong that no fault excuses.
	errs []error
}

// NewScene returns the scene for a cluster that has settled.
func NewScene(cluster *harness.Cluster, seed uint64) *Scene {
	return &Scene{
		Cluster: cluster, Rand: rand.New(rand.NewPCG(seed, 3)), status: cluster.AwaitSettled(),
		mayExit: map[*harness.Node]bool{}, tampered: map[*harness.Node]bool{}, full: map[*harness.Node]bool{},
	}
}

// Look finds out who leads what, and picks the group that the next faults aim at. If no node answers, they aim by an
// older view.
func (s *Scene) Look() {
	if status, err := s.Status(); err == nil && len(status.Groups) > 0 {
		s.status = status
	}
	s.group = pick(s, s.status.Groups)
}

// Heal undoes all faults, and starts the nodes that are down. It returns what has gone wrong since the last Heal, such as
// a node that exited with no cause.
func (s *Scene) Heal() error {
	s.Network.Heal()
	for _, n := range s.Nodes() {
		n.Resume()
		if s.tampered[n] {
			s.fail(harness.Eventually(func() error {
				if !n.Running() {
					return nil
				}
				return errors.Join(n.Control.SetDisk(disk.Condition{}), n.Control.SetClock(control.Skew{}))
			}))
		}
		if n.Exited() && !s.mayExit[n] && n != s.leaving {
			s.fail(fmt.Errorf("%v exited by itself", n))
		}
		if n == s.damaged {
			n.Kill()
			s.damaged = nil
		}
		if !n.Running() && n != s.leaving {
			delete(s.mayExit, n)
		}
		n.Start()
	}
	clear(s.tampered)
	clear(s.full)
	err := errors.Join(s.errs...)
	s.errs = nil
	return err
}

func (s *Scene) fail(err error) { s.errs = append(s.errs, err) }

// A target picks the nodes that a fault is aimed at.
type target func(*Scene) []*harness.Node

// leader is the group's leader.
func leader(s *Scene) []*harness.Node { return s.among(s.group.Leader) }

// follower is another of the group's voters.
func follower(s *Scene) []*harness.Node {
	return s.among(slices.DeleteFunc(slices.Clone(s.group.Voters), func(id string) bool { return id == s.group.Leader })...)
}

func anyNode(s *Scene) []*harness.Node { return s.shuffled()[:1] }

// minority is as many nodes as are less than half, with the leader among them.
func minority(s *Scene) []*harness.Node { return s.leaderFirst()[:(len(s.Nodes())-1)/2] }

func majority(s *Scene) []*harness.Node { return s.leaderFirst()[:len(s.Nodes())/2+1] }

func everyNode(s *Scene) []*harness.Node { return s.Nodes() }

// among picks one of the nodes with these IDs, or any node if they have all gone.
func (s *Scene) among(ids ...string) []*harness.Node {
	if len(ids) > 0 {
		if n := s.ByID(s.status, pick(s, ids)); n != nil {
			return []*harness.Node{n}
		}
	}
	return anyNode(s)
}

func (s *Scene) shuffled(but ...*harness.Node) []*harness.Node {
	nodes := s.Others(but...)
	s.Rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

func (s *Scene) leaderFirst() []*harness.Node {
	first := leader(s)
	return append(first, s.shuffled(first...)...)
}

func pick[T any](s *Scene, from []T) T { return from[s.Rand.IntN(len(from))] }

// unready is the symptom of nodes that have lost their leases.
func unready(nodes []*harness.Node) func() bool {
	return func() bool {
		return !slices.ContainsFunc(nodes, func(n *harness.Node) bool { return !n.Awake() || n.Ready() == nil })
	}
}

// replaced is the symptom of a lost leader: another node sees that the group has a leader outside these nodes.
func (s *Scene) replaced(nodes []*harness.Node) func() bool {
	return func() bool {
		witness := s.shuffled(nodes...)[0]
		if !witness.Awake() {
			return false
		}
		status, err := witness.Status()
		if err != nil {
			return false
		}
		now := s.LeaderIn(status, s.group.ID)
		return now != nil && !slices.Contains(nodes, now)
	}
}

// known is the symptom of a fault whose effect is plain at once.
func known(bit bool) func() bool { return func() bool { return bit } }
