package counts

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/fsm/visits"
	"github.com/punt/punt/node/internal/db/lease"
)

// The flusher sends the visits of some slots at each tick, and a round is the ticks that it takes to get through all
// slots. Sending them all at once would hold up redirects on every replica. A failed send is repeated at every tick.
const (
	ticksPerRound = 4
	// With more than busyRows singles and rows waiting, ticks come busySpeedup times as often, so that each has less to
	// send. A round costs a write for every slot with visits, so it is also stretched as far as still lets a visit show
	// within ten seconds.
	busyRows          = 512
	busySpeedup       = 5
	ticksPerBusyRound = 7 * busySpeedup
	closingTick       = 20 * time.Millisecond
)

// pace holds a flusher's timings.
type pace struct {
	// tick is how often it drains the stripes.
	tick time.Duration
	// Once it is closed, it keeps trying until no group has answered for silence, and for linger at most. A group that
	// answers but takes no visits has slots on the move, which is worth the longer wait.
	silence, linger time.Duration
}

// flusher moves visits from the stripes through the outbox to the groups. Each group has one sender at most, so one
// that is slow or down holds up no other.
type flusher struct {
	config  Config
	pace    pace
	stripes *stripes
	outbox  *outbox

	extraSteps chan extraStep

	stop    context.CancelFunc
	stopped chan struct{}
	senders sync.WaitGroup
	// answers counts the writes that groups have answered.
	answers atomic.Uint64

	mu      sync.Mutex
	sending map[uint32]bool
}

// extraStep asks for a step between two ticks. Without drain, the step only starts senders. The flusher closes done once
// it has taken the step.
type extraStep struct {
	drain bool
	done  chan struct{}
}

func startFlusher(c Config, p pace, s *stripes, lost losses) *flusher {
	closing, stop := context.WithCancel(context.Background())
	f := &flusher{
		config: c, pace: p, stripes: s, outbox: &outbox{lost: lost, meta: c.Meta},
		extraSteps: make(chan extraStep), stop: stop, stopped: make(chan struct{}), sending: map[uint32]bool{},
	}
	go f.run(closing)
	return f
}

func (f *flusher) close() {
	f.stop()
	<-f.stopped
}

func (f *flusher) scaled(d time.Duration) time.Duration {
	return lease.Timing(cmp.Or(f.config.TimeScale(), 1)).Of(d)
}

func (f *flusher) run(closing context.Context) {
	defer close(f.stopped)
	ctx, abandon := context.WithCancel(context.Background())
	for tick, round := f.pace.tick, ticksPerRound; f.await(ctx, closing, f.scaled(tick)); {
		f.step(ctx, (topology.Slots+round-1)/round)
		if tick, round = f.pace.tick, ticksPerRound; f.outbox.size() > busyRows {
			tick, round = tick/busySpeedup, ticksPerBusyRound
		}
	}
	f.sendTheRest(ctx)
	abandon()
	f.senders.Wait()
	if n := f.outbox.unsent(); n > 0 {
		f.outbox.lost.visits.Add(float64(n))
		f.config.Logger.Warn("stopping with visits that may not have been counted: their groups did not take them in time", "visits", n)
	}
}

// sendTheRest sends the visits that are left at the close, for as long as the pace allows.
func (f *flusher) sendTheRest(ctx context.Context) {
	began := time.Now()
	heard, answers := began, f.answers.Load()
	for f.step(ctx, topology.Slots); f.outbox.unsent() > 0; f.step(ctx, topology.Slots) {
		if now := f.answers.Load(); now != answers {
			heard, answers = time.Now(), now
		}
		if time.Since(heard) >= f.pace.silence || time.Since(began) >= f.pace.linger {
			return
		}
		time.Sleep(closingTick)
	}
}

// await waits for the next tick, and takes the extra steps that are asked for meanwhile. It returns false at the close.
func (f *flusher) await(ctx, closing context.Context, tick time.Duration) bool {
	for due := time.After(tick); ; {
		select {
		case <-due:
			return true
		case <-closing.Done():
			return false
		case extra := <-f.extraSteps:
			if extra.drain {
				f.stripes.drain(f.outbox.add)
			}
			f.startSenders(ctx)
			close(extra.done)
		}
	}
}

// step drains the stripes, makes the next few slots due, and sends them.
func (f *flusher) step(ctx context.Context, slots int) {
	f.stripes.drain(f.outbox.add)
	f.outbox.advance(slots)
	f.startSenders(ctx)
}

// startSenders starts a sender for each group that has due slots and no sender yet.
func (f *flusher) startSenders(ctx context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Until the node has the slot table, GroupOf gives the meta group for every slot. Marking that group as busy keeps
	// those visits in the outbox.
	f.sending[topology.Meta] = true
	for group, slots := range f.outbox.claim(f.config.Router.GroupOf, f.sending) {
		f.sending[group] = true
		f.senders.Go(func() {
			f.send(ctx, group, slices.Clone(slots))
			f.outbox.release(slots)
			f.mu.Lock()
			defer f.mu.Unlock()
			delete(f.sending, group)
		})
	}
}

// send sends all the visits of some slots to a group. It gives up on a slot that the group refuses, and on all slots
// after an error. A later tick sends those to whichever group owns them then.
func (f *flusher) send(ctx context.Context, group uint32, slots []uint32) {
	for len(slots) > 0 {
		p := f.outbox.pack(slots, uint32(f.config.Now().UnixMicro()/visits.Minute))
		add := &pb.AddCounts{Mark: &pb.Mark{Node: f.config.Node, Boot: f.config.Boot, Sequence: p.sequence}, Links: p.links}
		if len(p.singles) > 0 {
			add.Block = visits.Pack(p.singles)
		}
		result, err := f.config.Router.WriteGroup(ctx, group, &pb.Command{Kind: &pb.Command_AddCounts{AddCounts: add}})
		if err != nil || result.Status != pb.Status_OK {
			f.config.Logger.Debug("visit counts will be sent again", "group", group, "status", result.GetStatus(), "error", err)
			return
		}
		f.answers.Add(1)
		slots = f.outbox.acknowledge(p, result.Refused, slots)
	}
}
