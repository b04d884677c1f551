package journal

import (
	"math"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/visits"
)

// A restore passes on what a backup's file says. Whatever the journal takes of that, it must be able to read and to trim.
func FuzzInherit(f *testing.F) {
	visit := visits.Visit{Link: visits.Link{Code: "a", Origin: 1}, Time: visits.Hour, Detail: &visits.Detail{Referrer: "news.example"}}
	items := Blocks(0, []visits.Visit{visit, visit})
	f.Add(must(proto.Marshal(&pb.Inherit{Stream: &pb.Stream{Id: Restored, Kind: pb.Stream_VISITS}, Items: items})), uint64(0))
	f.Add(must(proto.Marshal(&pb.Inherit{Stream: &pb.Stream{Id: 2, First: 3}, Items: []*pb.Item{{Event: &pb.Event{Type: "link.created"}}}})), uint64(3))
	// The numbers of these visits would pass the largest one.
	f.Add(must(proto.Marshal(&pb.Inherit{Stream: &pb.Stream{Id: Restored, Kind: pb.Stream_VISITS}, Items: items})), uint64(math.MaxUint64))
	k := newBook(f)
	f.Fuzz(func(t *testing.T, data []byte, start uint64) {
		var c pb.Inherit
		if proto.Unmarshal(data, &c) != nil {
			return
		}
		for _, item := range c.Items {
			item.Start += start
		}
		// The batch is never committed, so each input meets an empty journal.
		b, w := k.store.NewBatch(), &Writer{}
		defer b.Close()
		if must(w.Inherit(b, &c)) != pb.Status_OK {
			if !b.Empty() {
				t.Error("a refused command has written something")
			}
			return
		}
		q := &pb.ReadStream{Id: c.Stream.Id, Kind: c.Stream.Kind, Before: math.MaxUint64, Since: math.MinInt64}
		for _, item := range must(Read(b, q)).Items {
			if item.Event == nil {
				must(0, Visits(item, func(uint64, visits.Visit) {}))
			}
		}
		for keep := (Retention{Kind: q.Kind, Limits: &pb.Trim{}}); must(keep.Due(b)); {
			must(0, w.Trim(b, keep))
		}
		if s := must(Streams(b))[0]; s.First != s.Next || s.Bytes != 0 {
			t.Errorf("trimming everything leaves %v", s)
		}
	})
}
