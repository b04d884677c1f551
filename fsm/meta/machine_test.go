package meta

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/base62"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
)

type replica struct {
	*testing.T
	files   vfs.FS
	store   *store.Store
	machine *Machine
}

func start(t *testing.T) *replica {
	r := &replica{T: t, files: vfs.NewMem()}
	r.restart()
	t.Cleanup(func() { r.check(r.store.Close()) })
	return r
}

func (r *replica) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *replica) restart() {
	if r.store != nil {
		r.check(r.store.Close())
	}
	var err error
	r.store, err = store.Open("s", store.Options{FS: r.files})
	r.check(err)
	r.machine, err = Open(r.store)
	r.check(err)
}

func (r *replica) entry(index uint64, format uint32, batch *pb.Batch) ([]store.Results, error) {
	data, err := proto.Marshal(&pb.Entry{Format: format, Batches: []*pb.Batch{batch}})
	r.check(err)
	return r.store.Apply(r.machine, []store.Entry{{Index: index, Data: data}})
}

func (r *replica) apply(batch *pb.Batch) *pb.Result {
	results, err := r.entry(r.store.Applied()+1, store.Format, batch)
	r.check(err)
	return results[0][0][0]
}

func update(u *pb.Update) *pb.Batch {
	return &pb.Batch{Commands: []*pb.Command{{Kind: &pb.Command_Update{Update: u}}}}
}

func take(size uint64) *pb.Batch {
	return &pb.Batch{Commands: []*pb.Command{{Kind: &pb.Command_TakeBlock{TakeBlock: &pb.TakeBlock{Length: 6, Size: size}}}}}
}

func TestUpdatesSwapRecordsAndSurviveARestart(t *testing.T) {
	r := start(t)
	r.apply(update(&pb.Update{
		Cluster: &pb.Cluster{Id: "c"}, Settings: &pb.Settings{CodeLength: 8}, CodeKey: []byte("first"),
		Users: []*pb.User{{Name: "u"}}, Keys: []*pb.Key{{Id: "k1"}, {Id: "k2"}}, Domains: []*pb.Domain{{Host: "d"}},
	}))
	before := r.machine.State()
	if got := r.apply(update(&pb.Update{DeleteKeys: []string{"k2"}})); got.Status != pb.Status_CONFLICT {
		t.Errorf("an update of an old revision: %v", got)
	}
	if got := r.apply(update(&pb.Update{Revision: 1, DeleteKeys: []string{"k1"}, CodeKey: []byte("second")})); got.Index != 3 {
		t.Errorf("an update of the current revision: %v", got)
	}
	if got := r.machine.LastConflict(); got != 2 {
		t.Errorf("the last conflict is at index %d", got)
	}
	if len(before.Keys) != 2 || before.Revision != 1 {
		t.Errorf("a state that a reader holds changed to %v", before)
	}
	for range 2 {
		s := r.machine.State()
		if s.Revision != 2 || string(s.CodeKey) != "first" || s.Cluster.Id != "c" || s.Settings.CodeLength != 8 ||
			s.Users["u"] == nil || s.Domains["d"] == nil || !slices.Equal(slices.Collect(maps.Keys(s.Keys)), []string{"k2"}) {
			t.Errorf("the state is %+v", s)
		}
		r.restart()
	}
}

func TestBlocksNeverOverlap(t *testing.T) {
	r := start(t)
	r.apply(take(10))
	r.restart()
	if got := r.apply(take(1 << 63)).Block; got.Start != 10 || got.End != base62.Size(6) {
		t.Errorf("the last block is %v", got)
	}
	if got := r.apply(take(1)); got.Status != pb.Status_EXHAUSTED {
		t.Errorf("after the last block: %v", got)
	}
}

func TestABatchAppliesOnce(t *testing.T) {
	r := start(t)
	for _, step := range []struct {
		why            string
		node           string
		lane           uint32
		boot, sequence uint64
		// end is the block's, or 0 for an unknown outcome.
		end uint64
	}{
		{"new", "a", 0, 1, 1, 1},
		{"a repeat", "a", 0, 1, 1, 1},
		{"another lane", "a", 1, 1, 1, 2},
		{"another node", "b", 0, 1, 1, 3},
		{"a later batch", "a", 0, 1, 3, 4},
		{"one that was given up", "a", 0, 1, 2, 0},
		{"after a restart", "a", 0, 2, 1, 5},
		{"from before the restart", "a", 0, 1, 9, 0},
		{"another repeat", "a", 0, 2, 1, 5},
	} {
		batch := take(1)
		batch.Node, batch.Lane, batch.Boot, batch.Sequence = step.node, step.lane, step.boot, step.sequence
		if got := r.apply(batch); got.GetBlock().GetEnd() != step.end || (got.Status == pb.Status_UNKNOWN) != (step.end == 0) {
			t.Errorf("%s: %v", step.why, got)
		}
		r.restart()
	}
}

func TestOldEntriesAreSkippedAndNewerFormatsRefused(t *testing.T) {
	r := start(t)
	r.apply(take(1))
	_, err := r.entry(1, store.Format, take(1))
	r.check(err)
	if _, err := r.entry(2, store.Format+1, take(1)); err == nil || !strings.Contains(err.Error(), "newer punt") {
		t.Errorf("a newer entry: %v", err)
	}
	if r.restart(); r.store.Applied() != 1 || r.machine.State().Counters[6] != 1 {
		t.Errorf("at entry %d the counters are %v", r.store.Applied(), r.machine.State().Counters)
	}
}

func TestRemovalsAreCounted(t *testing.T) {
	r := start(t)
	_, err := r.store.Apply(r.machine, []store.Entry{
		{Index: 1, Members: &pb.Members{Voters: []string{"a", "b"}, Nonvoters: []string{"c"}}},
		{Index: 2, Members: &pb.Members{Voters: []string{"a", "c"}, Nonvoters: []string{"b"}}},
		{Index: 3, Members: &pb.Members{Voters: []string{"a", "c"}}},
		{Index: 4, Members: &pb.Members{Voters: []string{"a", "c"}, Nonvoters: []string{"b"}}},
	})
	r.check(err)
	if r.restart(); r.store.Members().Removals != 1 || r.store.Members().Index != 4 {
		t.Errorf("the members are %v", r.store.Members())
	}
}
