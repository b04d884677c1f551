package placement

import (
	"slices"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/rpc/peerpb"
)

// View is the cluster's record, and what its nodes said after that was read.
type View struct {
	Cluster *pb.Cluster
	// Statuses holds the nodes that answered, with their leadership confirmed.
	Statuses map[string]*peerpb.NodeStatus
	// Wavering holds the nodes that started or stopped answering a moment ago. A node that has just come back is given
	// no leadership yet, and one that has just gone silent does not yet count as dead.
	Wavering map[string]bool
	// Unconfirmed means that the record may be out of date. Such a view serves for reports, never for plans.
	Unconfirmed bool
}

// Replica returns what a node said about its replica of a group, or nil. A replica that is left over from an earlier
// time when the node hosted the group does not count.
func (v View) Replica(g *pb.Group, node string) *peerpb.ReplicaStatus {
	host := topology.FindHost(g, node)
	for _, r := range v.Statuses[node].GetReplicas() {
		if r.Group == g.Id && (g.Id == topology.Meta || host != nil && host.Since == r.Since) {
			return r
		}
	}
	return nil
}

// Leader returns a group's leader and what it said, or "" and nil.
func (v View) Leader(g *pb.Group) (id string, status *peerpb.ReplicaStatus) {
	for _, node := range v.Cluster.Nodes {
		if r := v.Replica(g, node.Id); r.GetLeading() && r.Members != nil && r.Term >= status.GetTerm() {
			id, status = node.Id, r
		}
	}
	return id, status
}

// Members returns the newest configuration of a group that any node reported. If none did, it returns the group's
// target.
func (v View) Members(g *pb.Group) *pb.Members {
	newest := &pb.Members{Voters: g.Target}
	for _, node := range v.Cluster.Nodes {
		if m := v.Replica(g, node.Id).GetMembers(); m.GetIndex() > newest.Index {
			newest = m
		}
	}
	return newest
}

// up reports whether a node answers, and can go on taking writes.
func (v View) up(node string) bool {
	s := v.Statuses[node]
	return s != nil && !s.Draining && !s.DiskFull
}

func (v View) dead(node string) bool {
	return v.Statuses[node] == nil && !v.Wavering[node]
}

// Fit reports whether a node can be counted on for a group's quorum: it is up, and its copy is sound and has
// caught up.
func (v View) Fit(g *pb.Group, node string) bool {
	return v.up(node) && v.Replica(g, node).GetLeased() && v.Statuses[node].DamageTo(g.Id) == nil
}

// keepsQuorum reports whether a majority of some voters are fit without the help of one node.
func (v View) keepsQuorum(g *pb.Group, voters []string, besides string) bool {
	fit := 0
	for _, node := range voters {
		if node != besides && v.Fit(g, node) {
			fit++
		}
	}
	return fit > len(voters)/2
}

// staying returns the nodes that are not leaving, by ID.
func staying(c *pb.Cluster) []*pb.Node {
	nodes := slices.SortedFunc(slices.Values(c.Nodes), byID)
	return slices.DeleteFunc(nodes, func(node *pb.Node) bool { return node.Leaving })
}

// without returns a copy of a list that lacks one node.
func without(nodes []string, node string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(other string) bool { return other == node })
}
