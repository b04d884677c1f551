package group

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/datadir"
	"github.com/punt/punt/node/internal/db/lease"
	"github.com/punt/punt/node/internal/db/linkcache"
	"github.com/punt/punt/node/internal/db/raftstore"
	"github.com/punt/punt/rpc/peerpb"
)

// Network reaches other nodes by ID.
type Network interface {
	Conn(node string) *grpc.ClientConn
	// Addresses has every node that this one has heard of, by ID.
	Addresses() map[string]string
	DialRaft(ctx context.Context, node string, group uint32) (net.Conn, error)
	ListenRaft(group uint32) net.Listener
}

// Config is what a node's replicas share.
type Config struct {
	Self string
	// Version, HoldFormat, HasGeoIP and LacksJoin are only passed on, in the node's status.
	Version       string
	HoldFormat    bool
	HasGeoIP      bool
	LacksJoin     bool
	Data          *datadir.Dir // Its writes do not wait for room, so they go through stall.go.
	FS            vfs.FS
	OpenLog       func(path string) (raftstore.LogStore, error)
	Clock         clock.Clock
	Network       Network
	Admission     *admission.Node
	Links         *linkcache.Cache
	Blocks        *pebble.Cache
	SnapshotEvery uint64
	Log           *slog.Logger
	Metrics       prometheus.Registerer
	// Fatal ends the node. It does not wait for that.
	Fatal func(error)
	// Rejoin has the node start again under a new ID. It does not wait for that.
	Rejoin func()
}

// Set is a node's replicas. It starts and deletes them as the meta group says, and answers other nodes' calls to them.
type Set struct {
	peerpb.UnimplementedGroupsServer
	Config
	// Timing is set by Start, before there is any replica.
	Timing lease.Timing

	// changing is held while a replica starts or stops. Readers need only running, which is replaced, never modified.
	changing sync.Mutex
	running  atomic.Pointer[map[uint32]*Replica]
	// stopped is why each replica that is too damaged to run was stopped. It too is replaced, never modified.
	stopped atomic.Pointer[map[uint32]error]
	// installing holds the groups that are receiving a snapshot.
	installing sync.Map
	metaCopy   atomic.Pointer[metaCopy]
	diskFree   atomic.Uint64
	// storeFS is FS for the running replicas' stores.
	storeFS vfs.FS
	// stalled counts the writes that wait for room on the disk.
	stalled atomic.Int32
	// scrubbing meters the processor time of every slow check, in microseconds.
	scrubbing *rate.Limiter
	draining  atomic.Bool
	metrics   *metrics

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// metaCopy is the newest meta state that the node has seen. It outlives a restart of the meta replica.
type metaCopy struct {
	state *meta.State
	// passed is closed when there is a later one.
	passed chan struct{}
}

// NewSet returns a set with no replicas. It stays empty until the node has found its cluster, and calls Start.
func NewSet(config Config) *Set {
	s := &Set{Config: config, scrubbing: newScrubLimiter()}
	s.FS, s.storeFS = stallingFS{config.FS, s, s.stall}, stallingFS{config.FS, s, s.stallStore}
	s.OpenLog = s.stallingLogs(config.OpenLog)
	s.stopped.Store(&map[uint32]error{})
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.running.Store(&map[uint32]*Replica{})
	s.metaCopy.Store(&metaCopy{state: meta.Empty(), passed: make(chan struct{})})
	s.metrics = newMetrics(s)
	return s
}

// Start opens the replicas on disk, and the meta replica in any case. Founders are meta's first voters, if this node
// is one of them. Every replica starts at once, because meta may need its votes before it can say which to keep.
func (s *Set) Start(timing lease.Timing, founders []string) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.Timing = timing
	if err := datadir.MakeDir(s.FS, s.Data.GroupsDir()); err != nil {
		return err
	}
	s.measureDisk()
	if err := s.open(topology.Meta, 1, founders); err != nil {
		return err
	}
	groups, err := s.Data.Groups()
	for _, id := range groups {
		if id != topology.Meta {
			err = errors.Join(err, s.open(id, 0, nil))
		}
	}
	s.workers.Go(s.follow)
	s.workers.Go(s.watchDisk)
	s.workers.Go(s.repair)
	return err
}

// open starts a group's replica. With a since of 0, it does so only if there is one on disk. Damage is no error: it
// leaves the replica stopped, for repair to deal with.
func (s *Set) open(id uint32, since uint64, founders []string) error {
	dir, err := s.openDir(id)
	if errors.Is(err, raftstore.ErrBallotLost) && s.renewBallot(dir) {
		dir, err = s.openDir(id)
	}
	if err == nil && dir.Manifest() == nil && since != 0 {
		err = dir.Host(since, founders...)
	}
	if err == nil {
		err = dir.Rewrite()
	}
	switch {
	case err != nil:
	case dir.Manifest() == nil:
		err = s.expect(id, true, false)
	default:
		err = s.run(id, dir)
	}
	return s.contain(id, err)
}

func (s *Set) openDir(id uint32) (*raftstore.Dir, error) {
	return raftstore.OpenDir(s.FS, s.Data.GroupDir(id), s.Data.Expected(id))
}

func (s *Set) run(id uint32, dir *raftstore.Dir) error {
	r, err := startReplica(s, id, dir)
	if err != nil {
		return err
	}
	s.metrics.introduce(id)
	running := maps.Clone(*s.running.Load())
	running[id] = r
	s.running.Store(&running)
	return nil
}

func (s *Set) stop(r *Replica) error {
	running := maps.Clone(*s.running.Load())
	delete(running, r.id)
	s.running.Store(&running)
	return r.stop()
}

// restart stops a replica, calls between, and starts it again.
func (s *Set) restart(r *Replica, between func() error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.Replica(r.id) != r || s.ctx.Err() != nil || r.ctx.Err() != nil {
		return errStopped
	}
	err := s.stop(r)
	if err == nil {
		err = between()
	}
	if err == nil {
		err = s.open(r.id, 0, nil)
	}
	if failed := s.contain(r.id, err); failed != nil {
		s.Fatal(fmt.Errorf("restarting the replica of group %d: %w", r.id, failed))
	}
	return err
}

// Replica returns the running replica of a group, or nil.
func (s *Set) Replica(group uint32) *Replica { return (*s.running.Load())[group] }

// Replicas returns the running replicas, in order of group.
func (s *Set) Replicas() []*Replica {
	return slices.SortedFunc(maps.Values(*s.running.Load()), func(a, b *Replica) int { return int(a.id) - int(b.id) })
}

// ID is the replica's group.
func (r *Replica) ID() uint32 { return r.id }

// Meta returns the node's copy of the meta state, which may be stale, and a channel that is closed when it changes.
func (s *Set) Meta() (*meta.State, <-chan struct{}) {
	c := s.metaCopy.Load()
	return c.state, c.passed
}

// publishMeta makes a state the node's copy, unless that is newer. Only one meta replica at a time calls it.
func (s *Set) publishMeta(state *meta.State) {
	if last := s.metaCopy.Load(); state != last.state && state.Revision >= last.state.Revision {
		s.metaCopy.Store(&metaCopy{state: state, passed: make(chan struct{})})
		close(last.passed)
	}
}

// die ends the node and never returns, which is what Pebble expects of its handler for fatal errors.
func (s *Set) die(err error) {
	s.Fatal(err)
	select {}
}

// Drain tells the cluster that the node is about to stop, so that it is given no more to lead.
func (s *Set) Drain() { s.draining.Store(true) }

// Draining reports whether Drain was called.
func (s *Set) Draining() bool { return s.draining.Load() }

// HandOver gives up every leadership that another voter can take before ctx ends.
func (s *Set) HandOver(ctx context.Context) {
	var transfers sync.WaitGroup
	for _, r := range s.Replicas() {
		transfers.Go(func() { r.handOver(ctx) })
	}
	transfers.Wait()
}

// Close stops every replica. It waits for a store that is waiting for room on the disk.
func (s *Set) Close() error {
	// The context ends first, since a write that waits for room on the disk may hold the lock.
	s.cancel()
	s.changing.Lock()
	var errs []error
	for _, r := range s.Replicas() {
		if err := s.stop(r); r.damage.Load() == nil {
			errs = append(errs, err)
		}
	}
	s.changing.Unlock()
	s.workers.Wait()
	return errors.Join(errs...)
}

func groupLabel(id uint32) string { return strconv.FormatUint(uint64(id), 10) }
