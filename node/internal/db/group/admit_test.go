package group

import (
	"errors"
	"testing"
	"testing/synctest"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/rpc/peerpb"
)

func TestANearlyFullDiskHasRoomOnlyForDeletes(t *testing.T) {
	change := func(to *pb.Link) *pb.Command {
		return &pb.Command{Kind: &pb.Command_Change{Change: &pb.Change{Code: "a", Link: to}}}
	}
	remove, release, edit := change(&pb.Link{Deleted: true}), change(nil), change(&pb.Link{Url: "u"})
	create := &pb.Command{Kind: &pb.Command_Create{Create: &pb.Create{}}}
	for _, c := range []struct {
		free     uint64
		commands []*pb.Command
		want     bool
	}{
		{writeReserve, []*pb.Command{create, edit}, true},
		{writeReserve - 1, []*pb.Command{edit}, false},
		{writeReserve - 1, []*pb.Command{remove, create}, false},
		{deleteReserve, []*pb.Command{remove, release}, true},
		{deleteReserve - 1, []*pb.Command{remove}, false},
	} {
		var s Set
		s.diskFree.Store(c.free)
		batch, _ := proto.Marshal(&pb.Batch{Commands: c.commands})
		for format, request := range map[int]*peerpb.ProposeRequest{1: {Batch: batch}, 2: {Entry: appendBatch(appendFormat(nil, 2), batch)}} {
			if got := s.hasRoomFor(request); got != c.want {
				t.Errorf("at format %d with %d bytes free, %v: got %v", format, c.free, c.commands, got)
			}
		}
	}
}

func TestALeaderRefusesAScanThatGetsNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &Replica{set: &Set{Config: Config{Admission: admission.New(admission.Config{})}}}
		greedy, _ := r.set.Admission.Begin(t.Context(), "greedy")
		for err := error(nil); err == nil; {
			_, err = admission.Turn(greedy, admission.Compute)
		}
		_, err := r.answer(t.Context(), "ann", &pb.Query{Kind: &pb.Query_List{List: &pb.List{}}})
		if RefusalOf(err).GetReason() != peerpb.Refusal_OVERLOADED {
			t.Errorf("got %v", err)
		}
	})
}

func TestALeaderOfManyGroupsCountsAListAsOneWaitingRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &Replica{set: &Set{Config: Config{Admission: admission.New(admission.Config{})}}}
		greedy, _ := r.set.Admission.Begin(t.Context(), "greedy")
		var turns []func()
		for done, err := admission.Turn(greedy, admission.Compute); err == nil; done, err = admission.Turn(greedy, admission.Compute) {
			turns = append(turns, done)
		}
		const groups = 64
		const scans = admission.MaxWaiting * groups
		ended := make(chan error, scans+1)
		for range scans + 1 {
			go func() {
				_, err := r.answer(t.Context(), "ann", &pb.Query{Kind: &pb.Query_List{List: &pb.List{}}})
				ended <- err
			}()
		}
		if synctest.Wait(); len(ended) != 1 || RefusalOf(<-ended).GetReason() != peerpb.Refusal_OVERLOADED {
			t.Errorf("the leader must refuse one scan at once, and %d more have ended", len(ended))
		}
		for _, done := range turns {
			done()
		}
		for range scans {
			// This replica has no shard, which a scan learns only once it has had its turn.
			if err := <-ended; !errors.Is(err, errNotShard) {
				t.Fatalf("got %v", err)
			}
		}
	})
}
