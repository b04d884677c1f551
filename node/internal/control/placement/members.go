package placement

import (
	"slices"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
)

// groupSteps returns the steps that bring a group closer to its target. It returns none while the group has no
// confirmed leader, since only that knows the current members.
func (v View) groupSteps(g *pb.Group) []Step {
	id, leader := v.Leader(g)
	if leader == nil {
		return nil
	}
	var steps []Step
	if g.Id != topology.Meta {
		if !leader.Seeded {
			// A new group must first be told which slots it starts with. No move touches it before that, so the slot
			// table still shows them.
			return []Step{{Kind: Seed, Group: g.Id, Leader: id, Slots: slotsOf(v.Cluster, g.Id)}}
		}
		steps = hostSteps(g, leader.Members)
	}
	kind, node := v.addition(g, leader.Members)
	if kind == "" {
		kind, node = v.subtraction(g, leader.Members, id)
	}
	if kind == "" {
		kind, node = v.leaveBadDisk(g, leader.Members, id)
	}
	if kind == "" {
		kind, node = v.obeyChoice(g, leader.Members, id)
	}
	if kind != "" {
		steps = append(steps, Step{Kind: kind, Group: g.Id, Node: node, Leader: id, MembersIndex: leader.Members.Index})
	}
	return steps
}

// hostSteps returns the steps that create replicas on the nodes of a group's target, and delete those on other nodes.
// It leaves the replicas of members alone.
func hostSteps(g *pb.Group, m *pb.Members) []Step {
	var steps []Step
	for _, node := range g.Target {
		if topology.FindHost(g, node) == nil && !m.Has(node) {
			steps = append(steps, Step{Kind: Host, Group: g.Id, Node: node})
		}
	}
	for _, host := range g.Hosts {
		if !slices.Contains(g.Target, host.Node) && !m.Has(host.Node) {
			steps = append(steps, Step{Kind: Unhost, Group: g.Id, Node: host.Node})
		}
	}
	return steps
}

// belongs reports whether a node should be a member of a group.
func (v View) belongs(g *pb.Group, id string) bool {
	if g.Id != topology.Meta {
		// A deposed reconciler's late request can add a member that is no longer a host.
		return slices.Contains(g.Target, id) && topology.FindHost(g, id) != nil
	}
	// A leaving node stays in meta for as long as it hosts a shard group, because meta tells it when to delete those
	// replicas.
	node := topology.FindNode(v.Cluster, id)
	return node != nil && (!node.Leaving || !v.dead(id) && hostsShards(v.Cluster, id))
}

// addition returns the next change of members that takes no voter away, if there is one.
func (v View) addition(g *pb.Group, m *pb.Members) (Kind, string) {
	for _, node := range m.Nonvoters {
		if !v.belongs(g, node) {
			return Remove, node
		}
		if slices.Contains(g.Target, node) && v.Fit(g, node) && v.keepsQuorum(g, append(slices.Clone(m.Voters), node), "") {
			return Promote, node
		}
	}
	for _, node := range v.Cluster.Nodes {
		// Edits wait for every member, so one is added only when its replica is there to answer.
		if v.belongs(g, node.Id) && !m.Has(node.Id) && v.Replica(g, node.Id) != nil {
			return AddNonvoter, node.Id
		}
	}
	return "", ""
}

// subtraction returns the next change that takes the vote from a node outside the target, if one is safe.
func (v View) subtraction(g *pb.Group, m *pb.Members, leader string) (Kind, string) {
	surplus := slices.DeleteFunc(slices.Clone(m.Voters), func(node string) bool { return slices.Contains(g.Target, node) })
	rank := func(node string) int {
		switch {
		case node == leader:
			return 2
		case v.Fit(g, node):
			return 1
		}
		return 0
	}
	slices.SortStableFunc(surplus, func(a, b string) int { return rank(a) - rank(b) })

	targetVotes := len(m.Voters)-len(surplus) == len(g.Target)
	replaced := len(m.Voters) > wantedVoters(v.Cluster, g.Id)
	for _, node := range surplus {
		// A dead node that was told to leave adds no safety. So it is removed even if its replacement is down too, and
		// has not become a voter.
		abandoned := targetVotes && v.dead(node) && topology.FindNode(v.Cluster, node).GetLeaving()
		switch {
		case !replaced && !abandoned, !v.keepsQuorum(g, without(m.Voters, node), ""):
		case node == leader:
			if successor := v.successor(g, m); successor != "" {
				return Transfer, successor
			}
		case v.belongs(g, node):
			return Demote, node
		default:
			return Remove, node
		}
	}
	return "", ""
}
