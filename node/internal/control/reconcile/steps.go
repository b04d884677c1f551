package reconcile

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/control/placement"
	"github.com/punt/punt/rpc/peerpb"
)

// A transfer of leadership holds up a group's writes, and one that fails does so for longer. So only one runs at a
// time, followed by one of these pauses. The pause after a failure outlasts a lease, because a node whose disk hangs
// looks fit until its lease ends. Another transfer to that node would leave Raft refusing writes again.
const (
	afterTransfer       = 200 * time.Millisecond
	afterFailedTransfer = 3500 * time.Millisecond
)

// take carries out a plan. It sends some steps to their groups' leaders, and writes the rest to the cluster's record. A
// step that fails is planned again in a later round.
func (t *term) take(ctx context.Context, c *pb.Cluster, steps []placement.Step) {
	var changes []placement.Step
	for _, step := range steps {
		switch {
		case step.Kind == placement.DropGroup && topology.Format(c) >= 2:
			// The group's journal is copied to its heir before the group is dropped. placement.Apply refuses the step if
			// the groups have changed meanwhile, so the group that got the copy is still the heir.
			t.tasks.start(ctx, fmt.Sprint("group ", step.Group), func() error {
				err := t.handOn(ctx, c, step.Group)
				if err == nil {
					t.recordSteps(ctx, c, []placement.Step{step})
				}
				return err
			})
		case step.Leader == "":
			changes = append(changes, step)
		case step.Kind == placement.Transfer:
			t.tasks.start(ctx, "leadership", func() error {
				err := t.ask(ctx, c, step)
				rest := afterTransfer
				if err != nil {
					rest = afterFailedTransfer
				}
				pause(ctx, scaled(c, rest), nil)
				return err
			})
		default:
			t.tasks.start(ctx, fmt.Sprint("group ", step.Group), func() error { return t.ask(ctx, c, step) })
		}
	}
	if len(changes) > 0 {
		t.recordSteps(ctx, c, changes)
	}
}

// recordSteps writes steps that were planned on c to the cluster's record.
func (t *term) recordSteps(ctx context.Context, c *pb.Cluster, changes []placement.Step) {
	recorded, err := t.record(ctx, func(s *meta.State) *pb.Cluster { return placement.Apply(c, s.Cluster, s.Revision+1, changes) })
	if err != nil {
		t.Logger.Debug("could not record a plan", "error", err)
	} else if recorded {
		for _, step := range changes {
			t.log(ctx, c, step)
		}
	}
}

// ask has a group's leader take a step.
func (t *term) ask(ctx context.Context, c *pb.Cluster, step placement.Step) (err error) {
	if step.Kind == placement.Seed {
		_, err = t.write(ctx, step.Group, &pb.Command{Kind: &pb.Command_Seed{Seed: &pb.Seed{Slots: step.Slots}}})
	} else {
		err = t.Router.Reconfigure(ctx, step.Leader, reconfiguration(step))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", step.Kind, err)
	}
	t.log(ctx, c, step)
	return nil
}

func reconfiguration(step placement.Step) *peerpb.ReconfigureRequest {
	change := map[placement.Kind]peerpb.ReconfigureRequest_Change{
		placement.AddNonvoter: peerpb.ReconfigureRequest_ADD_NONVOTER,
		placement.Promote:     peerpb.ReconfigureRequest_PROMOTE,
		placement.Demote:      peerpb.ReconfigureRequest_DEMOTE,
		placement.Remove:      peerpb.ReconfigureRequest_REMOVE,
		placement.Transfer:    peerpb.ReconfigureRequest_TRANSFER_LEADER,
	}[step.Kind]
	return &peerpb.ReconfigureRequest{Group: step.Group, Change: change, Node: step.Node, MembersIndex: step.MembersIndex}
}

// write applies a command to a shard group. Any status but OK is an error.
func (c Config) write(ctx context.Context, group uint32, command *pb.Command) (*pb.Result, error) {
	result, err := c.Router.WriteGroup(ctx, group, command)
	if err == nil && result.Status != pb.Status_OK {
		err = fmt.Errorf("group %d answered %v", group, result.Status)
	}
	return result, err
}

// record stores the cluster's record that next returns, and reports whether it returned one.
func (c Config) record(ctx context.Context, next func(*meta.State) *pb.Cluster) (recorded bool, err error) {
	err = c.Metadata.Record(ctx, func(s *meta.State) (*pb.Update, error) {
		cluster := next(s)
		if recorded = cluster != nil; !recorded {
			return nil, nil
		}
		return &pb.Update{Cluster: cluster}, nil
	})
	return recorded, err
}

// log notes a step that was taken. Steps that only prepare another, or that come by the hundred, are logged at the
// debug level.
func (t *term) log(ctx context.Context, c *pb.Cluster, step placement.Step) {
	level := slog.LevelInfo
	switch step.Kind {
	case placement.Seed, placement.Retarget, placement.Host, placement.Unhost, placement.StartMove:
		level = slog.LevelDebug
	}
	var attributes []any
	if step.Kind != placement.DropNode {
		attributes = append(attributes, "group", step.Group)
	}
	if node := topology.FindNode(c, step.Node); node != nil {
		attributes = append(attributes, "member", node.Name)
	}
	t.Logger.Log(ctx, level, "placement: "+string(step.Kind), attributes...)
}
