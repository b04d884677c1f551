package placement

import (
	"maps"
	"slices"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
)

// maxLeaderLag is how many entries a voter may be behind and still be given leadership. Writes wait while it catches up.
const maxLeaderLag = 256

// canLead reports whether a voter may be given a group's leadership.
func (v View) canLead(g *pb.Group, node string) bool {
	_, leader := v.Leader(g)
	return v.Fit(g, node) && !v.Wavering[node] && v.Replica(g, node).Applied+maxLeaderLag >= leader.GetApplied()
}

// leaderCounts returns how many shard groups each node leads.
func (v View) leaderCounts() map[string]int {
	counts := map[string]int{}
	for _, g := range v.Cluster.Groups {
		if id, _ := v.Leader(g); id != "" && g.Id != topology.Meta {
			counts[id]++
		}
	}
	return counts
}

// successor returns the voter to take over from a leader that cannot stay, or "".
func (v View) successor(g *pb.Group, m *pb.Members) string {
	counts, best := v.leaderCounts(), ""
	for _, node := range g.Target {
		if slices.Contains(m.Voters, node) && v.canLead(g, node) && (best == "" || counts[node] < counts[best]) {
			best = node
		}
	}
	return best
}

// leaveBadDisk returns a transfer away from a leader whose disk is full or whose replica is damaged. Such a leader
// fails requests that the other voters could serve.
func (v View) leaveBadDisk(g *pb.Group, m *pb.Members, leader string) (Kind, string) {
	status := v.Statuses[leader]
	if successor := v.successor(g, m); successor != "" && (status.DiskFull || status.DamageTo(g.Id) != nil) {
		return Transfer, successor
	}
	return "", ""
}

// chosen returns the leader that an admin has chosen for a group, or "" if that choice has run out.
func (v View) chosen(g *pb.Group) string {
	if status := v.Statuses[g.ChosenLeader]; status != nil && status.Now < g.ChosenUntil {
		return g.ChosenLeader
	}
	return ""
}

// obeyChoice returns a transfer to the leader that an admin has chosen. It does so again if a transfer that was planned
// earlier has undone the choice.
func (v View) obeyChoice(g *pb.Group, m *pb.Members, leader string) (Kind, string) {
	if node := v.chosen(g); node != leader && slices.Contains(g.Target, node) && slices.Contains(m.Voters, node) && v.canLead(g, node) {
		return Transfer, node
	}
	return "", ""
}

// balanceLeaders returns at most one transfer, towards a node that leads at least two groups fewer than another.
func (v View) balanceLeaders() []Step {
	// The transfers that each node could make.
	options := map[string][]Step{}
	for _, g := range v.Cluster.Groups {
		id, leader := v.Leader(g)
		if !v.inPlace(g) {
			// Some group's voters are changing, which may move leaders anyway.
			return nil
		}
		if g.Id == topology.Meta || id == v.chosen(g) {
			continue
		}
		for _, node := range without(g.Target, id) {
			if v.canLead(g, node) {
				options[id] = append(options[id], Step{Kind: Transfer, Group: g.Id, Node: node, Leader: id, MembersIndex: leader.Members.Index})
			}
		}
	}
	counts := v.leaderCounts()
	for level := len(v.Cluster.Groups); level >= 2; level-- {
		if step, ok := shortestChain(level, counts, options); ok {
			return []Step{step}
		}
	}
	return nil
}

// shortestChain looks for the shortest chain of transfers from a node that leads `level` groups to one that leads at
// least two fewer. A chain is needed because the two nodes may share no group. It returns the chain's last transfer,
// after which the next chain is shorter.
func shortestChain(level int, counts map[string]int, options map[string][]Step) (Step, bool) {
	queue := slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(node string) bool { return counts[node] != level })
	for i := 0; i < len(queue); i++ {
		steps := options[queue[i]]
		slices.SortStableFunc(steps, func(a, b Step) int { return counts[a.Node] - counts[b.Node] })
		for _, step := range steps {
			if counts[step.Node] <= level-2 {
				return step, true
			}
			if counts[step.Node] == level-1 && !slices.Contains(queue, step.Node) {
				queue = append(queue, step.Node)
			}
		}
	}
	return Step{}, false
}
