package mutants

import (
	"net/http"
	"slices"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/cluster-test/internal/model"
	"github.com/punt/punt/cluster-test/mutants/pause"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/rpc/api"
)

// A link moves to a new group and is edited there. One node keeps up with that group, so the edit need not wait for it,
// but it hears of the move neither from the source nor from the slot table.
func editAfterMove(s *stage) {
	const added = shard + 1
	leader, _, follower := s.startThree()
	// Slots move in order, so the first move has this link.
	first, moving := slices.Index(topology.Ring([]uint32{shard, added}), added), ""
	for moving == "" || int(topology.LinkSlot("", moving)) != first {
		moving = s.client.NewCode()
	}
	s.spread(moving)
	release := s.shut(pause.Release, shard, leader)
	must(s.t, leader.Call(http.MethodPost, "/api/v1/cluster/groups", nil, nil))
	s.awaitStatus(leader, "the slots are copied", func(status *api.Cluster) bool {
		return len(status.Moves) > 0 && !slices.ContainsFunc(status.Moves, func(m api.Move) bool { return m.Phase != "switching" })
	})
	s.awaitLevel()
	resumeMeta, resumeShard := s.shut(pause.Apply, meta, follower), s.shut(pause.Apply, shard, follower)
	release()
	s.insist(leader, s.write(model.Edit, moving))
	s.watch(follower, moving)
	resumeMeta()
	resumeShard()
	s.heal(moving)
}

// A replica is cut off just as it is removed, so it keeps its lease and takes itself for a member. Within that lease,
// the leader restarts and takes an edit. It is the only voter left, and so needs no election.
func editAfterRemovalAndRestart(s *stage) {
	s.start(harness.Options{Nodes: 2, Replicas: 1, TimeScale: 2 * *timeScale})
	s.spread(code)
	leaving := s.Leader(shard)
	heir := s.Others(leaving)[0]
	remove := s.shut(pause.Remove, shard, heir)
	must(s.t, heir.Call(http.MethodDelete, "/api/v1/cluster/nodes/"+leaving.Name, nil, nil))
	s.awaitHeld(pause.Remove, heir)
	alone := func(group uint32) func(*api.Cluster) bool {
		return func(status *api.Cluster) bool {
			return len(status.Groups[group].Voters) == 1 && s.LeaderIn(status, group) == heir
		}
	}
	s.awaitStatus(heir, "the meta group has one voter", alone(meta))
	s.awaitLevel()
	s.isolate(leaving)
	remove()
	s.awaitStatus(heir, "the replica is removed", alone(shard))
	must(s.t, heir.Stop())
	heir.Start()
	s.insist(heir, s.write(model.Edit, code))
	s.watch(leaving, code)
	s.insist(heir, visit(code))
}

// A leader is stuck in a write to its log, so it never learns that it is deposed. Meanwhile a node joins in a third
// zone, and takes the place of one of the two voters that share a zone. The old leader still asks that one for its term.
func readFromDeposedLeader(s *stage) {
	s.start(harness.Options{}, "west", "east", "east", "north")
	deposed, other := s.Node(0), s.Node(1)
	s.appoint(other, meta)
	allowElections := s.appoint(deposed, shard)
	s.awaitLevel()
	resume := s.shut(pause.Store, shard, deposed)
	s.inBackground(deposed, s.write(model.Create, s.client.NewCode()))
	s.awaitHeld(pause.Store, deposed)
	allowElections()
	s.isolate(deposed)
	s.awaitStatus(other, "another node leads", func(status *api.Cluster) bool { return s.LeaderIn(status, shard) != nil })
	s.Network.Heal()
	joined := s.Add("")
	s.awaitStatus(other, "a replica has moved to the new node", func(status *api.Cluster) bool {
		replicas := status.Groups[shard].Replicas
		return len(replicas) == 3 && slices.ContainsFunc(replicas, func(r api.Replica) bool { return s.ByID(status, r.Node) == joined })
	})
	s.insist(other, s.write(model.Create, code))
	s.watch(deposed, code)
	resume()
	s.heal(code)
}
