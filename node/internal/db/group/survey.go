package group

import (
	"maps"
	"slices"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/rpc/peerpb"
)

// survey is what the other nodes said about themselves, by ID. It decides when a damaged copy may be given up.
type survey map[string]*peerpb.NodeStatus

// holds reports whether another node runs a replica of a group that is neither empty nor known to be damaged. Otherwise a
// damaged replica may be the best copy, and stays where it is.
func (s survey) holds(group uint32) bool {
	for _, node := range s {
		if node.Replica(group).GetApplied() > 0 && node.DamageTo(group) == nil {
			return true
		}
	}
	return false
}

// soundLeader reports whether a replica with no known damage leads a group. It then has every entry that matters.
func (s survey) soundLeader(group uint32) bool {
	for _, node := range s {
		if node.Replica(group).GetLeading() && node.DamageTo(group) == nil {
			return true
		}
	}
	return false
}

// mayRejoin reports whether a node has room to start anew, and every group in which it votes has a sound majority without it.
func (s survey) mayRejoin(own *peerpb.NodeStatus) bool {
	if own.DiskFull {
		return false
	}
	members := map[uint32]*pb.Members{topology.Meta: nil}
	for _, damage := range own.Damage {
		members[damage.Group] = nil
	}
	for _, node := range append(slices.Collect(maps.Values(s)), own) {
		for _, r := range node.Replicas {
			if r.Members.GetIndex() >= members[r.Group].GetIndex() {
				members[r.Group] = r.Members
			}
		}
	}
	for group, m := range members {
		voters := m.GetVoters()
		sound := slices.DeleteFunc(slices.Clone(voters), func(id string) bool {
			return !s[id].Replica(group).GetLeased() || s[id].DamageTo(group) != nil || s[id].GetDraining()
		})
		if len(voters) == 0 || slices.Contains(voters, own.Id) && len(sound) <= len(voters)/2 {
			return false
		}
	}
	return true
}
