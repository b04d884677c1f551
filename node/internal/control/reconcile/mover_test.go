package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/shard"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/control/placement"
	"github.com/punt/punt/rpc/peerpb"
)

var errCrash = errors.New("crashed")

// pair is two shard groups with real state machines and no Raft, and the record that says which of them owns what. The
// mover that uses it crashes just after a chosen call has had its effect.
type pair struct {
	Router
	Metadata
	t        *testing.T
	stores   [3]*store.Store
	machines [3]*shard.Machine
	record   *pb.Cluster
	codes    []string
	slots    []uint32
	// callsLeft counts down to the crash.
	callsLeft int
	// replays repeats each command that a mover has sent.
	replays []func()
}

func newPair(t *testing.T) *pair {
	p := &pair{t: t, record: &pb.Cluster{Slots: slices.Repeat([]uint32{1}, topology.Slots)}}
	for i := range 20 {
		p.codes = append(p.codes, fmt.Sprint("code", i))
		p.slots = append(p.slots, topology.LinkSlot("", p.codes[i]))
	}
	p.slots = slices.Compact(slices.Sorted(slices.Values(p.slots)))
	for group, slots := range map[uint32][]uint32{1: p.slots, 2: nil} {
		s, err := store.Open("", store.Options{FS: vfs.NewMem()})
		p.check(err)
		t.Cleanup(func() { p.check(s.Close()) })
		p.stores[group] = s
		p.machines[group], err = shard.Open(s)
		p.check(err)
		p.apply(group, &pb.Command{Kind: &pb.Command_Seed{Seed: &pb.Seed{Slots: slots}}})
	}
	for _, code := range p.codes {
		p.apply(1, &pb.Command{Kind: &pb.Command_Create{Create: &pb.Create{Link: &pb.Link{Code: code, Url: "version 1", Version: 1, Origin: 1}}}})
	}
	return p
}

func (p *pair) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *pair) apply(group uint32, command *pb.Command) *pb.Result {
	data, err := proto.Marshal(&pb.Entry{Format: store.Format, Batches: []*pb.Batch{{Time: 1, Commands: []*pb.Command{command}}}})
	p.check(err)
	s := p.stores[group]
	results, err := s.Apply(p.machines[group], []store.Entry{{Index: s.Applied() + 1, Data: data}})
	p.check(err)
	if p.get(1, p.codes[0]).Status != pb.Status_WRONG_SLOT && p.get(2, p.codes[0]).Status != pb.Status_WRONG_SLOT {
		p.t.Fatalf("both groups answer for a slot after %v", command)
	}
	return results[0][0][0]
}

func (p *pair) get(group uint32, code string) *pb.Answer {
	if p.machines[group] == nil {
		return &pb.Answer{Status: pb.Status_WRONG_SLOT}
	}
	answer, err := p.machines[group].Query(&pb.Query{Kind: &pb.Query_GetLink{GetLink: &pb.GetLink{Code: code}}})
	p.check(err)
	return answer
}

func (p *pair) survive() error {
	if p.callsLeft--; p.callsLeft == 0 {
		return errCrash
	}
	return nil
}

func (p *pair) WriteGroup(_ context.Context, group uint32, command *pb.Command) (*pb.Result, error) {
	p.replays = append(p.replays, func() { p.apply(group, command) })
	return p.apply(group, command), p.survive()
}

func (p *pair) ReadGroup(_ context.Context, group uint32, query *pb.Query) (*pb.Answer, error) {
	answer, err := p.machines[group].Query(query)
	return answer, errors.Join(err, p.survive())
}

func (p *pair) AwaitCommit(_ context.Context, group uint32, intent uint64) error {
	p.apply(group, &pb.Command{Kind: &pb.Command_Commit{Commit: &pb.Commit{Through: intent}}})
	return p.survive()
}

func (p *pair) Record(_ context.Context, change func(*meta.State) (*pb.Update, error)) error {
	update, err := change(&meta.State{Cluster: p.record})
	if update != nil {
		p.record = update.Cluster
	}
	return errors.Join(err, p.survive())
}

// move moves every link while an edit of the first is open, and reports whether the mover crashed on the way.
func (p *pair) move(id uint64, from, to uint32, crashAt int) (crashed bool) {
	edited := &pb.Link{Code: p.codes[0], Url: fmt.Sprint("version ", id+1), Version: id + 1, Origin: 1}
	p.apply(from, &pb.Command{Kind: &pb.Command_Change{Change: &pb.Change{Code: edited.Code, Version: id, Origin: 1, Link: edited}}})
	p.record.Moves, p.callsLeft = []*pb.Move{{Id: id, From: from, To: to, Slots: p.slots, Phase: pb.Move_COPYING}}, crashAt
	for len(p.record.Moves) > 0 {
		err := mover{Config{Metadata: p, Router: p}, p.record.Moves[0]}.run(p.t.Context())
		if !errors.Is(err, errCrash) {
			p.check(err)
			break
		}
		crashed = true
	}
	// A deposed mover's commands may arrive at any time.
	for _, replay := range p.replays {
		replay()
	}
	if got := p.get(to, edited.Code).Link.GetUrl(); got != edited.Url || len(p.record.Moves) > 0 || p.record.Slots[p.slots[0]] != to {
		p.t.Fatalf("crash %d: group %d has %q, want %q; moves: %v", crashAt, to, got, edited.Url, p.record.Moves)
	}
	if left, moved := p.machines[from].Summary().Links, p.machines[to].Summary().Links; left != 0 || moved != uint64(len(p.codes)) {
		p.t.Fatalf("crash %d: %d links are left and %d moved", crashAt, left, moved)
	}
	return crashed
}

func TestAMoveSurvivesACrashAfterAnyCall(t *testing.T) {
	crashAt := 1
	for ; ; crashAt++ {
		p := newPair(t)
		if !p.move(1, 1, 2, crashAt) {
			break
		}
		p.move(2, 2, 1, crashAt)
	}
	if crashAt < 10 {
		t.Errorf("a move made only %d calls", crashAt-1)
	}
}

func TestANodeWaversForAWhileAfterItComesOrGoes(t *testing.T) {
	var seen presence
	start := time.Now()
	for _, step := range []struct {
		at                time.Duration
		answers, wavering bool
	}{
		{0, true, false},
		{time.Second, false, true},
		{6 * time.Second, false, true},
		{7 * time.Second, false, false},
		{8 * time.Second, true, true},
		{12 * time.Second, true, false},
	} {
		v := placement.View{Cluster: &pb.Cluster{Nodes: []*pb.Node{{Id: "a"}}, TimeScale: 2}}
		if step.answers {
			v.Statuses = map[string]*peerpb.NodeStatus{"a": {}}
		}
		if got := seen.observe(v, start.Add(step.at))["a"]; got != step.wavering {
			t.Errorf("%+v: got %v", step, got)
		}
	}
}
