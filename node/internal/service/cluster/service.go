// Package cluster is what an admin sees of nodes and groups, and may do to them. It checks that a change is safe, and
// writes it to the cluster's record. Package reconcile then carries it out.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/control/placement"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/peerpb"
)

// Metadata reads and changes the meta group's records.
type Metadata interface {
	Local() *meta.State
	Confirmed(ctx context.Context) (*meta.State, error)
	Record(ctx context.Context, change func(*meta.State) (*pb.Update, error)) error
}

// Router reaches the nodes.
type Router interface {
	Statuses(ctx context.Context, confirm bool) map[string]*peerpb.NodeStatus
	Compare(ctx context.Context, group uint32) (*peerpb.Comparison, error)
}

// Config is what a Service works with.
type Config struct {
	Metadata Metadata
	Router   Router
	Metrics  prometheus.Registerer
	Logger   *slog.Logger
}

// Service answers the routes under /api/v1/cluster, for admins only. A node is named by its name or its ID.
type Service struct {
	metadata Metadata
	router   Router
	logger   *slog.Logger
}

// New returns a service, and registers its gauges.
func New(config Config) *Service {
	s := &Service{metadata: config.Metadata, router: config.Router, logger: config.Logger}
	config.Metrics.MustRegister(newGauges(s))
	return s
}

// view adds the nodes' present statuses to a record of the cluster.
func (s *Service) view(ctx context.Context, c *pb.Cluster) placement.View {
	return placement.View{Cluster: c, Statuses: s.router.Statuses(ctx, true)}
}

// change stores the cluster's record that next returns, unless that is nil.
func (s *Service) change(ctx context.Context, caller access.Principal, next func(*meta.State) (*pb.Cluster, error)) error {
	if err := caller.Require(access.ManageCluster, access.All); err != nil {
		return err
	}
	return s.metadata.Record(ctx, func(state *meta.State) (*pb.Update, error) {
		c, err := next(state)
		if c == nil {
			return nil, err
		}
		return &pb.Update{Cluster: c}, nil
	})
}

// refusal turns placement's reason not to make a change into a problem.
func refusal(c *pb.Cluster, reason error) (*pb.Cluster, error) {
	if errors.Is(reason, placement.ErrElecting) {
		return nil, api.NewProblem(api.CodeUnavailable, "%v", reason)
	}
	if reason != nil {
		return nil, api.NewProblem(api.CodeConflict, "%v", reason)
	}
	return c, nil
}

func findNode(c *pb.Cluster, nameOrID string) (*pb.Node, error) {
	if node := topology.FindNode(c, nameOrID); node != nil {
		return node, nil
	}
	var ids []string
	for _, node := range c.GetNodes() {
		if node.Name == nameOrID {
			ids = append(ids, node.Id)
		}
	}
	switch len(ids) {
	case 0:
		return nil, api.NewProblem(api.CodeNotFound, "no node has the name or ID %q; `punt node list` shows them", nameOrID)
	case 1:
		return topology.FindNode(c, ids[0]), nil
	}
	return nil, api.NewProblem(api.CodeConflict, "%q names both a node and its replacement; use an ID: %s", nameOrID, strings.Join(ids, " or "))
}

func findGroup(c *pb.Cluster, id uint32) (*pb.Group, error) {
	if g := topology.FindGroup(c, id); g != nil {
		return g, nil
	}
	return nil, api.NewProblem(api.CodeNotFound, "there is no group %d; `punt group list` shows them", id)
}

// names returns the names of some nodes, as a list for a sentence.
func names(c *pb.Cluster, ids []string) string {
	list := make([]string, len(ids))
	for i, id := range ids {
		list[i] = id
		if node := topology.FindNode(c, id); node != nil {
			list[i] = node.Name
		}
	}
	return strings.Join(list, ", ")
}
