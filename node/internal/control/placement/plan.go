package placement

import (
	"slices"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
)

// Plan returns the steps that can safely be taken now. It asks at most one thing of each group's leader.
func Plan(v View) []Step {
	var steps []Step
	retargeted := false
	for i, target := range targets(v) {
		g := v.Cluster.Groups[i]
		switch {
		case g.Retiring && !holdsSlots(v.Cluster, g.Id):
			steps = append(steps, Step{Kind: DropGroup, Group: g.Id})
		case !slices.Equal(target, g.Target):
			// Members follow a target only once it is recorded, or two reconcilers could pull a group apart.
			steps = append(steps, Step{Kind: Retarget, Group: g.Id, Voters: target})
			retargeted = true
		default:
			steps = append(steps, v.groupSteps(g)...)
		}
	}
	if !retargeted {
		steps = append(steps, v.dropNodes()...)
	}
	if len(steps) == 0 {
		steps = v.balanceLeaders()
	}
	return append(steps, v.startMoves()...)
}

// Settled reports whether everything is where it belongs.
func Settled(v View) bool {
	c := v.Cluster
	if v.Unconfirmed || len(c.Moves) > 0 || SlotsToMove(c) > 0 || len(staying(c)) < len(c.Nodes) {
		return false
	}
	for _, g := range c.Groups {
		if !v.inPlace(g) {
			return false
		}
	}
	v.Wavering = nil
	return len(Plan(v)) == 0
}

// inPlace reports whether a group has a leader, and its voters are the ones that it should have.
func (v View) inPlace(g *pb.Group) bool {
	_, leader := v.Leader(g)
	return leader != nil && slices.Equal(slices.Sorted(slices.Values(leader.Members.Voters)), g.Target)
}

// dropNodes removes the leaving nodes that no group has any more.
func (v View) dropNodes() []Step {
	meta := topology.FindGroup(v.Cluster, topology.Meta)
	_, leader := v.Leader(meta)
	var steps []Step
	for _, node := range v.Cluster.Nodes {
		if node.Leaving && leader != nil && !leader.Members.Has(node.Id) && !hostsShards(v.Cluster, node.Id) {
			steps = append(steps, Step{Kind: DropNode, Node: node.Id})
		}
	}
	return steps
}

func hostsShards(c *pb.Cluster, node string) bool {
	return slices.ContainsFunc(c.Groups, func(g *pb.Group) bool {
		return g.Id != topology.Meta && topology.FindHost(g, node) != nil
	})
}
