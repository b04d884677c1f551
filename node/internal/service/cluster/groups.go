package cluster

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/control/placement"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/rpc/api"
)

const (
	// chosenFor is how long an admin's choice of a leader holds.
	chosenFor = 10 * time.Minute
	// transferWait is how long the admin waits for it to take effect.
	transferWait = 5 * time.Second
)

// AddGroup adds a shard group, which then takes its share of the slots.
func (s *Service) AddGroup(ctx context.Context, caller access.Principal) (*api.Group, error) {
	var next *pb.Cluster
	err := s.change(ctx, caller, func(state *meta.State) (_ *pb.Cluster, err error) {
		next, err = refusal(placement.AddGroup(s.view(ctx, state.Cluster), state.Revision+1))
		return next, err
	})
	if err != nil {
		return nil, err
	}
	s.logger.Info("a group was added", "group", next.LastGroup, "user", caller.Name())
	return new(describeGroup(placement.View{Cluster: next}, topology.FindGroup(next, next.LastGroup))), nil
}

// RemoveGroup has a shard group hand its slots to the others. It is gone once they have moved.
func (s *Service) RemoveGroup(ctx context.Context, caller access.Principal, id uint32) error {
	err := s.change(ctx, caller, func(state *meta.State) (*pb.Cluster, error) {
		g, err := findGroup(state.Cluster, id)
		if err != nil || g.Retiring {
			return nil, err
		}
		return refusal(placement.RetireGroup(state.Cluster, id))
	})
	if err == nil {
		s.logger.Info("a group is to retire", "group", id, "user", caller.Name())
	}
	return err
}

// TransferLeader has one of a group's voters lead it. It only records the choice, and waits for the reconciler to make the
// transfer. A transfer that the reconciler did not know of could be undone by its balancing of leaders.
func (s *Service) TransferLeader(ctx context.Context, caller access.Principal, id uint32, nameOrID string) error {
	var recorded *pb.Cluster
	err := s.change(ctx, caller, func(state *meta.State) (*pb.Cluster, error) {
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
		switch _, status := v.Leader(g); {
		case status == nil:
			return nil, api.NewProblem(api.CodeUnavailable, "group %d has no leader to hand over; try again when it has one", id)
		case !slices.Contains(status.Members.Voters, node.Id):
			return nil, api.NewProblem(api.CodeConflict, "%s does not vote in group %d; choose one of %s", node.Name, id, names(c, status.Members.Voters))
		case !slices.Contains(g.Target, node.Id):
			return nil, api.NewProblem(api.CodeConflict, "%s is about to leave group %d; choose one of %s", node.Name, id, names(c, g.Target))
		case !v.Fit(g, node.Id):
			return nil, api.NewProblem(api.CodeConflict, "%s is down or has not caught up with group %d; wait for it, or choose another", node.Name, id)
		}
		g.ChosenLeader, g.ChosenUntil = node.Id, v.Statuses[node.Id].Now+chosenFor.Microseconds()
		recorded = c
		return c, nil
	})
	if err != nil {
		return err
	}
	return s.awaitChosen(ctx, recorded, topology.FindGroup(recorded, id))
}

func (s *Service) awaitChosen(ctx context.Context, c *pb.Cluster, g *pb.Group) error {
	ctx, cancel := context.WithTimeout(ctx, clock.Stretch(transferWait, c.TimeScale))
	defer cancel()
	for {
		if leader, _ := s.view(ctx, c).Leader(g); leader == g.ChosenLeader {
			return nil
		}
		if !clock.Sleep(ctx, 20*time.Millisecond) {
			return api.NewProblem(api.CodeOutcomeUnknown, "the choice is recorded, but that node does not lead group %d yet; see `punt status`", g.Id)
		}
	}
}
