// Package admission admits requests by what they cost. A node has a fixed amount of each resource, and a request takes
// what it needs before it does the work. Users who wait for a resource take turns, so one user's backlog delays another
// user by one turn at most. A request that cannot be admitted soon is refused with ErrOverloaded.
//
// The request travels in its context, so the code that does the work asks for the resource, whichever API the request
// came through. Work whose context holds no request is never held up: that is how Raft, lease renewals and redirects
// come first. docs/limits.md describes these limits to operators.
package admission

import (
	"errors"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// ErrOverloaded is wrapped by every refusal, in a sentence that says which node is overloaded and with what.
var ErrOverloaded = errors.New("overloaded")

// Resource is something that a node has a fixed amount of.
type Resource int

// The resources. All but memory are counted in turns.
const (
	// memory is counted in bytes, and is held until the request ends. See Meter and Reply.
	memory Resource = iota
	// Compute is a turn on a core. Its holder must not wait for the network or for another resource.
	Compute
	// Scans is a turn to have the leaders read a page of links or totals.
	Scans
	// Walks is a turn to read many pages for one reply.
	Walks
	// Batches is a turn to work on a batch of links.
	Batches
	// Hashes is a turn to hash a password. A user has only one at a time, which the limit on guesses relies on.
	Hashes
	// Checks is a turn to ask a target whether it is there.
	Checks
	// Scrapes is a turn to read the metrics.
	Scrapes
	// Waits is a turn to wait for an event of the feed.
	Waits
	resourceCount
)

const (
	// MaxWait is how long a request waits for most resources, at a time scale of 1.
	MaxWait = 2 * time.Second
	// MaxWaiting is how many of one user's requests may wait for one resource. A further one is refused at once.
	MaxWaiting = 64
	// maxParts is how many parts count as one waiting request. It is the most groups that a cluster can have.
	maxParts = 64

	memoryBudget = 256 << 20
	// memoryShare holds the largest batch. It is less than half of the budget, so that two users cannot take it all.
	memoryShare = 96 << 20
)

// limits describes one resource.
type limits struct {
	// label names the resource in metrics, and shortage says in a refusal what ran out.
	label, shortage string
	// capacity is how much all users may hold together, and share how much one user may.
	capacity, share int
	wait            time.Duration
}

func limitsFor(cores int) [resourceCount]limits {
	// The other half of the cores stays free for the work that is never held up. Go's scheduler has no priorities, so
	// a heartbeat would otherwise wait 10 ms for each busy goroutine ahead of it.
	half := max(1, cores/2)
	return [resourceCount]limits{
		memory:  {"memory", "too much memory is taken by large requests and replies", memoryBudget, memoryShare, MaxWait},
		Compute: {"compute", "too much work is waiting for a core", half, half, MaxWait},
		Scans:   {"scans", "too many lists and searches are running", 16, 4, MaxWait},
		Walks:   {"walks", "too many requests are reading through many pages of links", 4, 1, MaxWait},
		Batches: {"batches", "too many batches and imports are running", 12, 4, MaxWait},
		Hashes:  {"hashes", "too many passwords are being checked", max(1, cores/4), 1, 2 * MaxWait},
		Checks:  {"checks", "too many targets are being checked", 64, 24, 2 * MaxWait},
		Scrapes: {"scrapes", "too many clients are reading the metrics", 8, 2, MaxWait},
		Waits:   {"waits", "too many readers are waiting for events", 1024, 32, MaxWait},
	}
}

// Node is one node's resources. It is safe for concurrent use, and has nothing to close.
type Node struct {
	pools [resourceCount]*pool
}

// Config is what a Node needs. Either field may be nil.
type Config struct {
	Registerer prometheus.Registerer
	// TimeScale returns the cluster's time scale, which stretches every wait. A turn lasts longer on a slow machine, and
	// one list takes a turn for each group, so a fixed wait would refuse a request for waiting behind itself.
	TimeScale func() float64
}

// New returns the resources of a node, and registers their metrics.
func New(config Config) *Node {
	n, with := &Node{}, promauto.With(config.Registerer)
	if config.TimeScale == nil {
		config.TimeScale = func() float64 { return 1 }
	}
	refusals := with.NewCounterVec(prometheus.CounterOpts{
		Name: "punt_admission_refusals_total", Help: "Requests that were refused because the node had too little of a resource.",
	}, []string{"resource"})
	for resource, l := range limitsFor(runtime.GOMAXPROCS(0)) {
		p := newPool(l, config.TimeScale, refusals.WithLabelValues(l.label).Inc)
		n.pools[resource] = p
		with.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "punt_admission_used_ratio", Help: "The part of a resource that requests hold, from 0 to 1.",
			ConstLabels: prometheus.Labels{"resource": l.label},
		}, p.usedRatio)
	}
	return n
}
