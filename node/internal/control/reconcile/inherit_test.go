package reconcile

import (
	"context"
	"math"
	"testing"

	"github.com/punt/punt/fsm/journal"
	"github.com/punt/punt/fsm/pb"
)

// journals is a pair whose reads go to the groups' journals.
type journals struct{ *pair }

func (j journals) ReadGroup(_ context.Context, group uint32, query *pb.Query) (*pb.Answer, error) {
	return journal.Answer(j.stores[group], query)
}

func TestTheHeirKnowsOfEventsThatWereTrimmedAfterTheirStreamWasListed(t *testing.T) {
	p := journals{newPair(t)}
	onlyStream := func(group uint32) *pb.Stream {
		answer, err := p.ReadGroup(t.Context(), group, &pb.Query{Kind: &pb.Query_ListStreams{ListStreams: &pb.ListStreams{}}})
		if err != nil || len(answer.Streams) != 1 {
			t.Fatalf("group %d has the streams %v: %v", group, answer.GetStreams(), err)
		}
		return answer.Streams[0]
	}
	listed := onlyStream(1)
	p.apply(1, &pb.Command{Kind: &pb.Command_Sweep{Sweep: &pb.Sweep{Now: 3, Changes: &pb.Trim{Before: 2, Bytes: math.MaxUint64}}}})
	p.check(Config{Router: p}.copyStream(t.Context(), listed, 0, 1, 2))
	if got := onlyStream(2); got.First != uint64(len(p.codes)) || got.Next != got.First {
		t.Errorf("the heir has {%v} of {%v}, which was all trimmed", got, listed)
	}
}
