package faults

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/punt/punt/cluster-test/internal/control"
	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

// Process returns the faults that stop a node, or take its leadership.
func Process() []Fault {
	return []Fault{
		{Name: "kill-leader", Inject: signal(leader, (*harness.Node).Kill), Tolerated: true},
		{Name: "kill-majority", Inject: signal(majority, (*harness.Node).Kill)},
		{Name: "kill-all", Inject: signal(everyNode, (*harness.Node).Kill)},
		{Name: "crash-loop", Inject: crashLoop},
		{Name: "pause-leader", Inject: pauseLeader, Tolerated: true},
		{Name: "pause-lease-holder", Inject: signal(follower, (*harness.Node).Pause), Tolerated: true},
		{Name: "terminate", Inject: terminate, Tolerated: true},
		{Name: "transfer-leadership", Inject: transfer, Tolerated: true},
		{Name: "power-cut-one", Inject: powerCut(leader), Tolerated: true},
		{Name: "power-cut-all", Inject: powerCut(everyNode)},
	}
}

// awake returns the nodes of a target that no other fault has stopped.
func (s *Scene) awake(aim target) []*harness.Node {
	return slices.DeleteFunc(aim(s), func(n *harness.Node) bool { return !n.Awake() })
}

func signal(aim target, send func(*harness.Node)) func(*Scene) Effect {
	return func(s *Scene) Effect {
		victims := s.awake(aim)
		for _, n := range victims {
			send(n)
		}
		return Effect{On: victims, Bit: known(len(victims) > 0)}
	}
}

// crashLoop kills a node and starts it again at once, while the leases that it knew of still run. Some kills land in the
// middle of its recovery.
func crashLoop(s *Scene) Effect {
	victims, kills := s.awake(leader), 0
	return Effect{On: victims, Bit: func() bool { return kills > 1 }, Again: func() {
		for _, n := range victims {
			if s.Rand.IntN(2) == 0 && n.Awake() {
				n.Kill()
				n.Start()
				kills++
			}
		}
	}}
}

func pauseLeader(s *Scene) Effect {
	victims := leader(s)
	victims[0].Pause()
	return Effect{On: victims, Bit: s.replaced(victims)}
}

// terminate sends SIGTERM, which must end with status 0 unless the node has cause to fail. A store cannot be closed
// on a full disk, so a node with one may give up at its time limit.
func terminate(s *Scene) Effect {
	victims := slices.DeleteFunc(s.awake(leader), func(n *harness.Node) bool { return s.mayExit[n] || n == s.leaving })
	for _, n := range victims {
		// A process that has only just started does not handle signals yet.
		s.fail(harness.Eventually(func() error { return n.Call(http.MethodGet, "/-/live", nil, nil) }))
		if err := n.Stop(); !s.full[n] || !strings.Contains(n.LastLog(), "the node did not stop in time") {
			s.fail(err)
		}
	}
	return Effect{On: victims, Bit: known(len(victims) > 0)}
}

// transfer keeps handing the leadership of groups to other voters.
func transfer(s *Scene) Effect {
	moved := 0
	return Effect{Bit: func() bool { return moved > 1 }, Again: func() {
		group := pick(s, s.status.Groups)
		if len(group.Voters) == 0 {
			return
		}
		path := fmt.Sprintf("/api/v1/cluster/groups/%d/leader", group.ID)
		if to := pick(s, group.Voters); s.ask(http.MethodPost, path, api.NewLeader{Node: to}) && to != group.Leader {
			moved++
		}
	}}
}

// powerCut is kill -9 that also loses what was not synced: all of it, or some blocks and not others.
func powerCut(aim target) func(*Scene) Effect {
	return func(s *Scene) Effect {
		victims := s.awake(aim)
		var damaged atomic.Int64
		strike := func() {
			cut := control.PowerCut{Survival: pick(s, []int{0, 0, 50}), Seed: s.Rand.Uint64()}
			s.fail(harness.Each(victims, func(n *harness.Node) error {
				files, err := n.CutPower(cut)
				damaged.Add(int64(files))
				return err
			}))
		}
		strike()
		// A cut that came just after a sync has lost nothing, so it is tried again.
		return Effect{On: victims, Bit: func() bool { return damaged.Load() > 0 }, Again: func() {
			if damaged.Load() > 0 {
				return
			}
			for _, n := range victims {
				n.Start()
			}
			if harness.Each(victims, (*harness.Node).Ready) == nil {
				strike()
			}
		}}
	}
}

// ask sends an operator's request to some node, and reports whether it was granted. Amid faults, it may well not be.
func (s *Scene) ask(method, path string, body any) bool {
	nodes := s.awake(func(s *Scene) []*harness.Node { return s.shuffled(s.leaving) })
	if len(nodes) == 0 {
		return false
	}
	reply, err := nodes[0].Do(harness.Request{Method: method, Path: path, Body: body, Timeout: 2 * s.Lease()})
	return err == nil && reply.Status < http.StatusMultipleChoices
}
