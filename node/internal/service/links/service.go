// Package links is the one way to create, read, change and move links. It holds every rule and role check, so the APIs
// and the web pages only translate. A refusal is an *api.Problem; problem.From maps the other errors.
package links

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/db/route"
	"github.com/punt/punt/node/internal/service/codes"
	"github.com/punt/punt/node/internal/service/visitor"
	"github.com/punt/punt/rpc/api"
)

// Router reaches the shard groups.
type Router interface {
	shards
	ReadAll(ctx context.Context, q *pb.Query) ([]*pb.Answer, error)
	WriteAll(ctx context.Context, commands []*pb.Command) []route.Outcome
	FindLinks(ctx context.Context, wanted []*pb.Wanted) ([]*pb.Listed, error)
	Writable(slot uint32) bool
}

// shards reads and writes one link or claim at a time.
type shards interface {
	Read(ctx context.Context, q *pb.Query) (*pb.Answer, error)
	Write(ctx context.Context, command *pb.Command) (*pb.Result, error)
}

// Metadata is the meta group.
type Metadata interface {
	codes.Metadata
	Leased(ctx context.Context) (*meta.State, error)
}

// Targets is a targets.Checker.
type Targets interface {
	Check(ctx context.Context, url string) error
}

// Formats is a cluster.Service.
type Formats interface {
	RequireFormat(ctx context.Context, format uint32) error
}

// Nodes is a cluster.Service.
type Nodes interface {
	WithoutGeoIP(ctx context.Context) string
}

// Counter is a counts.Counter.
type Counter interface {
	Recount(ctx context.Context, l *pb.Link) error
	Flush(l *pb.Link)
}

// Visitors is a visitor.Identifier.
type Visitors interface {
	Identify(r *visitor.Request) link.Visitor
}

// Config is what a Service needs.
type Config struct {
	Router     Router
	Metadata   Metadata
	Targets    Targets
	Formats    Formats
	Nodes      Nodes
	Counter    Counter
	Visitors   Visitors
	Now        func() time.Time
	Registerer prometheus.Registerer
}

// Service is safe for concurrent use.
type Service struct {
	router   Router
	metadata Metadata
	targets  Targets
	formats  Formats
	nodes    Nodes
	counter  Counter
	visitors Visitors
	clock    func() time.Time
	codes    *codes.Source
	runs     runs
	// latest caches the rules of the meta group's newest revision.
	latest atomic.Pointer[rules]
}

// New returns a Service, which must be closed.
func New(c Config) *Service {
	return &Service{
		router: c.Router, metadata: c.Metadata, targets: c.Targets, formats: c.Formats, nodes: c.Nodes, counter: c.Counter, visitors: c.Visitors,
		clock: c.Now,
		codes: codes.New(c.Metadata, c.Registerer), runs: runs{byLength: map[int][]string{}},
	}
}

// Close stops the fetching of counter blocks.
func (s *Service) Close() { s.codes.Close() }

// call is one request to the Service. All links of a batch are judged by the same rules and at the same time.
type call struct {
	*Service
	*rules
	caller Caller
	now    time.Time
	// via reads and changes single links. It is the router, except for one link of a bulk change.
	via shards
	// batch is nil outside a bulk change.
	batch *batch
	// withoutGeoIP asks the nodes only once, however many links the request has.
	withoutGeoIP func() string
}

func (s *Service) begin(ctx context.Context, caller Caller) (*call, error) {
	state, err := s.metadata.Leased(ctx)
	if err != nil {
		return nil, notWritten(err)
	}
	current := s.latest.Load()
	if current == nil || current.state.Revision != state.Revision {
		current = newRules(state)
		s.latest.Store(current)
	}
	withoutGeoIP := sync.OnceValue(func() string { return s.nodes.WithoutGeoIP(ctx) })
	return &call{Service: s, rules: current, caller: caller, now: s.clock(), via: s.router, withoutGeoIP: withoutGeoIP}, nil
}

// requireFormat2 refuses a request that a node of the first release would not understand, while there may be one.
func (c *call) requireFormat2(ctx context.Context) error {
	if c.state.Format() >= 2 {
		return nil
	}
	return c.formats.RequireFormat(ctx, 2)
}

// notWritten turns a failure that came before any write into "unavailable", which tells the client that it is safe to
// try again.
func notWritten(err error) error {
	return api.NewProblem(api.CodeUnavailable, "nothing was written, so try again: %v", err)
}

func unexpected(status pb.Status) error {
	return fmt.Errorf("a shard group gave the unexpected answer %v", status)
}
