package cluster

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/placement"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/peerpb"
)

// chosenFor is how long balancing leaves alone a leader that an admin chose.
const chosenFor = 10 * time.Minute

// AddGroup adds a shard group, which then takes its share of the slots.
func (s *Service) AddGroup(ctx context.Context, user *pb.User) (*api.Group, error) {
	var next *pb.Cluster
	err := s.change(ctx, user, func(state *meta.State) (_ *pb.Cluster, err error) {
		next, err = refusal(placement.AddGroup(s.view(ctx, state.Cluster), state.Revision+1))
		return next, err
	})
	if err != nil {
		return nil, err
	}
	s.logger.Info("a group was added", "group", next.LastGroup, "user", user.Name)
	return new(describeGroup(placement.View{Cluster: next}, topology.FindGroup(next, next.LastGroup))), nil
}

// RemoveGroup has a shard group hand its slots to the others. It is gone once they have moved.
func (s *Service) RemoveGroup(ctx context.Context, user *pb.User, id uint32) error {
	err := s.change(ctx, user, func(state *meta.State) (*pb.Cluster, error) {
		g, err := findGroup(state.Cluster, id)
		if err != nil || g.Retiring {
			return nil, err
		}
		return refusal(placement.RetireGroup(state.Cluster, id))
	})
	if err == nil {
		s.logger.Info("a group is to retire", "group", id, "user", user.Name)
	}
	return err
}

// TransferLeader has one of a group's voters lead it.
func (s *Service) TransferLeader(ctx context.Context, user *pb.User, id uint32, nameOrID string) error {
	var leader string
	request := &peerpb.ReconfigureRequest{Group: id, Change: peerpb.ReconfigureRequest_TRANSFER_LEADER}
	// The choice is recorded first, so that balancing cannot undo it.
	err := s.change(ctx, user, func(state *meta.State) (*pb.Cluster, error) {
		c := proto.CloneOf(state.Cluster)
		g, err := findGroup(c, id)
		if err != nil {
			return nil, err
		}
		node, err := findNode(c, nameOrID)
		if err != nil {
			return nil, err
		}
		v := s.view(ctx, c)
		var status *peerpb.ReplicaStatus
		switch leader, status = v.Leader(g); {
		case status == nil:
			return nil, api.NewProblem(api.CodeUnavailable, "group %d has no leader to hand over; try again when it has one", id)
		case !slices.Contains(status.Members.Voters, node.Id):
			return nil, api.NewProblem(api.CodeConflict, "%s does not vote in group %d; choose one of %s", node.Name, id, names(c, status.Members.Voters))
		case !v.Fit(g, node.Id):
			return nil, api.NewProblem(api.CodeConflict, "%s is down or has not caught up with group %d; wait for it, or choose another", node.Name, id)
		}
		request.Node, request.MembersIndex = node.Id, status.Members.Index
		g.ChosenLeader, g.ChosenUntil = node.Id, v.Statuses[node.Id].Now+chosenFor.Microseconds()
		return c, nil
	})
	if err != nil || leader == request.Node {
		return err
	}
	return s.router.Reconfigure(ctx, leader, request)
}
