package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/control/placement"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/peerpb"
)

// confirmWait is how long a report waits for the meta leader, before it makes do with this node's copy of the record.
const confirmWait = 500 * time.Millisecond

// Status describes the cluster, with or without a quorum.
func (s *Service) Status(ctx context.Context, caller access.Principal) (*api.Cluster, error) {
	if err := caller.Require(access.ReadCluster, access.All); err != nil {
		return nil, err
	}
	v, err := s.look(ctx)
	if err != nil {
		return nil, err
	}
	status := describe(v)
	status.Backups = describeBackups(s.metadata.Local().BackupSchedule())
	return status, nil
}

// look returns a view of the confirmed record or, if meta's leader does not confirm it in time, of this node's own copy.
func (s *Service) look(ctx context.Context) (placement.View, error) {
	local := s.metadata.Local()
	if local.Cluster == nil {
		return placement.View{}, api.NewProblem(api.CodeUnavailable, "this node has not joined a cluster yet; its log says what it waits for")
	}
	confirming, cancel := context.WithTimeout(ctx, clock.Stretch(confirmWait, local.Cluster.TimeScale))
	defer cancel()
	state, err := s.metadata.Confirmed(confirming)
	if err != nil {
		state = s.metadata.Local()
	}
	v := s.view(ctx, state.Cluster)
	v.Unconfirmed = err != nil
	return v, nil
}

func describe(v placement.View) *api.Cluster {
	c := v.Cluster
	out := &api.Cluster{
		ID: c.Id, Healthy: true, Settled: placement.Settled(v), Format: topology.Format(c), Replicas: int(c.Replicas),
		Moves: []api.Move{}, SlotsToMove: placement.SlotsToMove(c),
	}
	for _, node := range c.Nodes {
		out.Healthy = out.Healthy && v.Statuses[node.Id] != nil
		out.Nodes = append(out.Nodes, describeNode(node, v.Statuses[node.Id]))
	}
	slices.SortStableFunc(out.Nodes, func(a, b api.Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, g := range c.Groups {
		group := describeGroup(v, g)
		out.Healthy = out.Healthy && group.Leader != "" && !group.Disputed && len(damaged(group)) == 0
		out.Groups = append(out.Groups, group)
	}
	for _, m := range c.Moves {
		out.Moves = append(out.Moves, api.Move{ID: m.Id, From: m.From, To: m.To, Slots: len(m.Slots), Phase: strings.ToLower(m.Phase.String())})
	}
	out.CanLose = canLose(out)
	out.Advice = append(advise(out), slices.Concat(joinAdvice(v), geoIPAdvice(v))...)
	return out
}

// describeNode goes by the node's record if its status is nil.
func describeNode(node *pb.Node, status *peerpb.NodeStatus) api.Node {
	out := api.Node{
		ID: node.Id, Name: node.Name, Zone: node.Zone, Peer: node.Peer,
		Alive: status != nil, Leaving: node.Leaving, Draining: status.GetDraining(), DiskFull: status.GetDiskFull(),
		Version: status.GetVersion(), MaxFormat: max(1, status.GetMaxFormat()), HoldFormat: status.GetHoldFormat(),
	}
	if status == nil && node.MaxFormat > 1 {
		out.Version, out.MaxFormat = node.Version, node.MaxFormat
	}
	return out
}

func describeGroup(v placement.View, g *pb.Group) api.Group {
	members := v.Members(g)
	out := api.Group{ID: g.Id, Voters: slices.Sorted(slices.Values(members.Voters)), Retiring: g.Retiring}
	out.Leader, _ = v.Leader(g)
	for _, owner := range v.Cluster.Slots {
		if owner == g.Id {
			out.Slots++
		}
	}
	holders := members.All()
	for _, host := range g.Hosts {
		holders = append(holders, host.Node)
	}
	for node, status := range v.Statuses {
		if status.DamageTo(g.Id) != nil {
			holders = append(holders, node)
		}
	}
	slices.SortFunc(holders, func(a, b string) int {
		return cmp.Or(cmp.Compare(topology.FindNode(v.Cluster, a).GetName(), topology.FindNode(v.Cluster, b).GetName()), cmp.Compare(a, b))
	})
	holders = slices.Compact(holders)

	var newest uint64
	for _, node := range holders {
		if r := v.Replica(g, node); r.GetApplied() > newest {
			newest, out.Links = r.Applied, r.Links
		}
	}
	for _, node := range holders {
		replica := api.Replica{Node: node, Role: api.ReplicaSpare}
		switch {
		case node == out.Leader:
			replica.Role = api.ReplicaLeader
		case slices.Contains(members.Voters, node):
			replica.Role = api.ReplicaVoter
		case slices.Contains(members.Nonvoters, node):
			replica.Role = api.ReplicaNonvoter
		}
		if r := v.Replica(g, node); r != nil {
			replica.CaughtUp, replica.Lag, replica.DiskBytes = r.Leased, new(newest-r.Applied), r.DiskBytes
		}
		damage := v.Statuses[node].DamageTo(g.Id)
		replica.Damage, replica.Refilling = damage.GetReason(), damage.GetRefilling()
		out.Disputed = out.Disputed || v.Replica(g, node).GetDisputed()
		out.Replicas = append(out.Replicas, replica)
	}
	return out
}
