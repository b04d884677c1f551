package placement

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
)

// RaiseFormat returns the record at a format, or nil if it has that format already or some node holds it back. Only what
// a node has just said counts, since the format in its record may date from before it went back to an older release.
func RaiseFormat(v View, format uint32) *pb.Cluster {
	held := slices.ContainsFunc(v.Cluster.Nodes, func(node *pb.Node) bool {
		status := v.Statuses[node.Id]
		return status.GetMaxFormat() < format || status.GetHoldFormat()
	})
	if held || topology.Format(v.Cluster) >= format {
		return nil
	}
	c := proto.CloneOf(v.Cluster)
	c.Format = format
	if topology.Format(v.Cluster) < 2 {
		// Format 1 kept no single visits. Each node starts to keep them when it hears of the switch.
		for _, node := range c.Nodes {
			c.VisitsSince = max(c.VisitsSince, v.Statuses[node.Id].GetNow())
		}
	}
	return c
}

// firstFormat is the newest format that all of a new cluster's founders read.
func firstFormat(founders []*pb.Node) uint32 {
	format := founders[0].MaxFormat
	for _, node := range founders {
		format = min(format, node.MaxFormat)
	}
	return format
}
