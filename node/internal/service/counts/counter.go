// Package counts takes visits to the groups that own their links. Count only notes a visit in memory (stripes). Every few
// seconds a flusher moves the visits into an outbox, and sends them from there. Each is added exactly once.
//
// A visit travels singly, and is kept in its group's journal. If the cluster keeps no single visits, or the node's memory
// for them is full, the visit is only counted in a row together with those like it.
package counts

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/singleflight"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/visits"
	"github.com/punt/punt/rpc/peerpb"
)

// Router reaches the shard groups.
type Router interface {
	GroupOf(slot uint32) uint32
	WriteGroup(ctx context.Context, group uint32, command *pb.Command) (*pb.Result, error)
	Write(ctx context.Context, command *pb.Command) (*pb.Result, error)
}

// Config is what a Counter needs.
type Config struct {
	// Node and Boot name this run of this node. No other run has the same pair, and a later one has a higher Boot.
	Node   string
	Boot   uint64
	Router Router
	// Meta returns the node's copy of the meta state.
	Meta func() *meta.State
	// Server is this node's, and Peer reaches another's. Only Flush needs them.
	Server *Server
	Peer   func(node string) peerpb.CountsClient
	// VisitLog is the path of a file that gets a line for each visit, if any.
	VisitLog string
	// TimeScale returns the cluster's time scale, or 0 until the node has joined.
	TimeScale  func() float64
	Now        func() time.Time
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Visit is one request that a link answered.
type Visit struct {
	Link    *pb.Link
	Now     time.Time
	Visitor link.Visitor
	// Rule is that of visits.Detail.
	Rule int8
	// Referer and UserAgent are those headers as they came. They may point into a buffer that is reused once Count returns.
	Referer, UserAgent string
}

// Counter counts the visits that one node answers.
type Counter struct {
	log     *visitLog // nil without Config.VisitLog
	stripes *stripes
	flusher *flusher
	// recounts lets all who wait for one link share one round of calls to the other nodes.
	recounts singleflight.Group
}

// Start opens the visit log, if there is one, and starts flushing.
func Start(c Config) (*Counter, error) {
	// The linger fits into the 25 s that a node has to stop, beside 8 s for its requests and 2 s for handing over.
	return start(c, pace{tick: time.Second, silence: 5 * time.Second, linger: 12 * time.Second})
}

func start(c Config, p pace) (*Counter, error) {
	lost := newLosses(c.Registerer)
	counter := &Counter{stripes: newStripes(lost)}
	if c.VisitLog != "" {
		var err error
		if counter.log, err = openVisitLog(c.VisitLog, c.Logger, lost.lines); err != nil {
			return nil, err
		}
	}
	counter.flusher = startFlusher(c, p, counter.stripes, lost)
	if c.Server != nil {
		c.Server.flusher.Store(counter.flusher)
	}
	promauto.With(c.Registerer).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "punt_visits_unsent", Help: "Visits that this node has served, and that their groups have not acknowledged yet.",
	}, func() float64 { return float64(counter.flusher.outbox.unsent()) })
	return counter, nil
}

// Count notes a visit. It waits for no disk or network and, once it has seen a referrer's host, allocates nothing.
func (c *Counter) Count(v Visit) {
	s := single{
		link: visits.Link{Domain: v.Link.Domain, Code: v.Link.Code, Origin: v.Link.Origin},
		time: v.Now.UnixMicro(), visitor: fingerprint(v.Visitor.Addr, v.UserAgent), referrer: referrerHost(v.Referer),
		agent: v.Visitor.Agent, country: v.Visitor.Country, rule: v.Rule, bot: v.Visitor.Bot,
	}
	if c.log != nil {
		c.log.add(&v, s.referrer)
	}
	c.stripes.add(&s)
}

// Close sends the visits counted so far. It waits for a limited time, and logs how many were left.
func (c *Counter) Close() {
	c.flusher.close()
	if c.log != nil {
		c.log.close()
	}
}

// losses counts what was dropped to stay within a limit: a visit's place in the journal, its detail, the whole visit, or
// a line of the visit log.
type losses struct {
	singles, details, visits, lines prometheus.Counter
}

func newLosses(reg prometheus.Registerer) losses {
	dropped := promauto.With(reg).NewCounterVec(prometheus.CounterOpts{
		Name: "punt_counts_dropped_total",
		Help: "Visits that were counted but not kept singly, lost their detail, were not counted at all, or got no line in the visit log.",
	}, []string{"what"})
	return losses{
		singles: dropped.WithLabelValues("single"),
		details: dropped.WithLabelValues("detail"),
		visits:  dropped.WithLabelValues("visit"),
		lines:   dropped.WithLabelValues("log_line"),
	}
}
