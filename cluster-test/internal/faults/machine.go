package faults

import (
	"slices"
	"time"

	"github.com/punt/punt/cluster-test/internal/control"
	"github.com/punt/punt/cluster-test/internal/disk"
	"github.com/punt/punt/cluster-test/internal/harness"
)

// maxDrift keeps any two clocks within the margin, which is a tenth of the lease: 1.045 / 0.955 < 1.1.
const maxDrift = 0.045

// Machine returns the faults of disks and clocks.
func Machine() []Fault {
	return []Fault{
		{Name: "full-disk", Inject: breakDisk(leader, disk.Condition{Full: true})},
		{Name: "full-disks", Inject: breakDisk(everyNode, disk.Condition{Full: true})},
		{Name: "slow-disk", Inject: breakDisk(anyNode, disk.Condition{Slow: 60 * time.Millisecond}), Tolerated: true},
		{Name: "hung-leader-disk", Inject: breakDisk(leader, disk.Condition{Hung: true})},
		{Name: "hung-follower-disk", Inject: breakDisk(follower, disk.Condition{Hung: true})},
		{Name: "clock-jumps", Inject: clockJumps, Tolerated: true},
		{Name: "clock-drift", Inject: clockDrift, Tolerated: true},
	}
}

// tamper sets something on each node's control port, and returns the evidence that a node has met it.
func (s *Scene) tamper(nodes []*harness.Node, set func(*harness.Node) error, bites func(control.Port) (uint64, error)) func() bool {
	before := map[*harness.Node]uint64{}
	for _, n := range nodes {
		s.tampered[n] = true
		// A node that is starting or exiting does not answer, and is spared.
		if count, err := bites(n.Control); err == nil && set(n) == nil {
			before[n] = count
		}
	}
	return func() bool {
		return slices.ContainsFunc(nodes, func(n *harness.Node) bool {
			was, ok := before[n]
			if !ok || !n.Awake() {
				return ok && n.Exited()
			}
			count, err := bites(n.Control)
			return err == nil && count > was
		})
	}
}

func breakDisk(aim target, condition disk.Condition) func(*Scene) Effect {
	return func(s *Scene) Effect {
		victims := s.awake(aim)
		return Effect{On: victims, Bit: s.tamper(victims, func(n *harness.Node) error {
			// The first release panics if an election finds its disk full. This release waits for room.
			s.mayExit[n] = s.mayExit[n] || condition.Hung || condition.Full && n.Release == harness.FirstRelease
			s.full[n] = condition.Full
			return n.Control.SetDisk(condition)
		}, control.Port.DiskBites)}
	}
}

// clockJumps keeps setting wall clocks forward and back. The jumps stay well short of the day for which an
// Idempotency-Key is kept, since that is only as exact as the clocks.
func clockJumps(s *Scene) Effect {
	jump := func() func() bool {
		return s.tamper(s.awake(everyNode), func(n *harness.Node) error {
			size := pick(s, []time.Duration{time.Second, time.Minute, 6 * time.Hour})
			return n.Control.SetClock(control.Skew{Offset: time.Duration(s.Rand.Int64N(int64(2*size))) - size})
		}, control.Port.ClockBites)
	}
	return Effect{On: s.Nodes(), Bit: jump(), Again: func() { jump() }}
}

// clockDrift sets up the worst case for a lease: its holder's clock is slow and cut off, and those that wait for it to
// run out are fast.
func clockDrift(s *Scene) Effect {
	slow := follower(s)
	drifted := s.tamper(s.awake(everyNode), func(n *harness.Node) error {
		if n == slow[0] {
			return n.Control.SetClock(control.Skew{Drift: -maxDrift})
		}
		return n.Control.SetClock(control.Skew{Drift: maxDrift})
	}, control.Port.ClockBites)
	cut := s.between(slow, s.Others(slow...), sever)
	return Effect{On: slow, Bit: func() bool { return drifted() && cut() }}
}
