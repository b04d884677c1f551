package topology

import "github.com/punt/punt/fsm/pb"

// FindNode returns the node with this ID, or nil.
func FindNode(c *pb.Cluster, id string) *pb.Node {
	for _, node := range c.GetNodes() {
		if node.Id == id {
			return node
		}
	}
	return nil
}

// FindGroup returns the group with this ID, or nil.
func FindGroup(c *pb.Cluster, id uint32) *pb.Group {
	for _, group := range c.GetGroups() {
		if group.Id == id {
			return group
		}
	}
	return nil
}

// FindHost returns a node's entry among a group's hosts, or nil.
func FindHost(g *pb.Group, node string) *pb.Host {
	for _, host := range g.GetHosts() {
		if host.Node == node {
			return host
		}
	}
	return nil
}
