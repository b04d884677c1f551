package placement

import (
	"cmp"
	"slices"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
)

// wantedVoters is how many voters a group should have among so many nodes. With two nodes both vote: either's death
// then stops writes, but with one voter its death would lose them.
func wantedVoters(c *pb.Cluster, group uint32, nodes int) int {
	switch {
	case group != topology.Meta:
		return min(nodes, int(c.Replicas))
	case nodes >= 5:
		return 5
	default:
		return min(nodes, 3)
	}
}

// layout is a choice of voters for every group, while it is being improved.
type layout struct {
	cluster *pb.Cluster
	// The nodes that are staying, by ID.
	nodes []*pb.Node
	// down holds the nodes that are given nothing new. They keep what they have.
	down map[string]bool
	// In the order of cluster.Groups.
	voters [][]string
	// load counts each node's shard voters.
	load map[string]int
	zone map[string]string
}

// targets returns the voters that each group should have, changing as little of Group.target as it can.
func targets(c *pb.Cluster, down map[string]bool) [][]string {
	l := layout{cluster: c, down: down, load: map[string]int{}, zone: map[string]string{}}
	for _, node := range slices.SortedFunc(slices.Values(c.Nodes), byID) {
		if !node.Leaving {
			l.nodes = append(l.nodes, node)
			// A node with no zone is a zone of its own.
			l.zone[node.Id] = cmp.Or(node.Zone, "\x00"+node.Id)
		}
	}
	l.voters = make([][]string, len(c.Groups))
	for i, g := range c.Groups {
		for _, node := range g.Target {
			if l.zone[node] != "" {
				l.add(i, node)
			}
		}
	}
	for i := range c.Groups {
		l.fill(i)
	}
	for l.improve() {
	}
	for _, voters := range l.voters {
		slices.Sort(voters)
	}
	return l.voters
}

// fill gives a group the voters that it lacks. One that loses a voter to a removal never ends up with more than it had.
func (l *layout) fill(i int) {
	want := wantedVoters(l.cluster, l.cluster.Groups[i].Id, len(l.nodes))
	for len(l.voters[i]) < want {
		node := l.bestAddition(i, "")
		if node == "" {
			return
		}
		l.add(i, node)
	}
}

// bestAddition returns the node that suits a group best as one more voter, or in place of another; "" if there is none.
func (l *layout) bestAddition(i int, instead string) string {
	best := ""
	for _, node := range l.nodes {
		if l.down[node.Id] || slices.Contains(l.voters[i], node.Id) {
			continue
		}
		if best == "" || cmp.Or(l.crowding(i, node.Id, instead)-l.crowding(i, best, instead), l.load[node.Id]-l.load[best]) < 0 {
			best = node.Id
		}
	}
	return best
}

// crowding counts a group's voters in a node's zone, leaving one out.
func (l *layout) crowding(i int, node, without string) int {
	n := 0
	for _, voter := range l.voters[i] {
		if voter != without && l.zone[voter] == l.zone[node] {
			n++
		}
	}
	return n
}

// improve makes the one swap that does most for the spread over zones, or else for the balance of load. Each lowers a
// sum of squares, so they come to an end.
func (l *layout) improve() bool {
	var best struct {
		group, zones, load int
		from, to           string
	}
	for i, g := range l.cluster.Groups {
		for _, from := range l.voters[i] {
			to := l.bestAddition(i, from)
			if g.Retiring || l.down[from] || to == "" {
				continue
			}
			zones, load := l.crowding(i, from, from)-l.crowding(i, to, from), l.load[from]-l.load[to]-1
			if g.Id == topology.Meta {
				load = 0
			}
			if cmp.Or(zones-best.zones, load-best.load) > 0 {
				best.group, best.zones, best.load, best.from, best.to = i, zones, load, from, to
			}
		}
	}
	if best.to == "" {
		return false
	}
	l.voters[best.group] = slices.DeleteFunc(l.voters[best.group], func(node string) bool { return node == best.from })
	l.load[best.from] -= l.weight(best.group)
	l.add(best.group, best.to)
	return true
}

func (l *layout) add(i int, node string) {
	l.voters[i] = append(l.voters[i], node)
	l.load[node] += l.weight(i)
}

// weight is what a group adds to a voter's load: nothing for meta, which every node keeps, or for one on its way out.
func (l *layout) weight(i int) int {
	if g := l.cluster.Groups[i]; g.Id == topology.Meta || g.Retiring {
		return 0
	}
	return 1
}

func byID(a, b *pb.Node) int { return cmp.Compare(a.Id, b.Id) }
