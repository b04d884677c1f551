package journal

import (
	"math"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/fsm/visits"
)

type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// book is a journal in a real store.
type book struct {
	Writer
	store *store.Store
}

func newBook(t tester) *book {
	b := &book{store: must(store.Open("", store.Options{FS: vfs.NewMem()}))}
	t.Cleanup(func() { must(0, b.store.Close()) })
	return b
}

func (k *book) write(change func(*pebble.Batch) error) {
	b := k.store.NewBatch()
	defer b.Close()
	must(0, change(b))
	must(0, k.Flush(b))
	must(0, b.Commit(pebble.NoSync))
}

func (k *book) addVisits(added ...visits.Visit) {
	k.write(func(b *pebble.Batch) error { _, err := k.AddVisits(b, added); return err })
}

func (k *book) trim(kind pb.Stream_Kind, now, before int64, bytes uint64) {
	k.write(func(b *pebble.Batch) error {
		return k.Trim(b, Retention{kind, &pb.Trim{Before: before, Bytes: bytes}, now, math.MaxUint64})
	})
}

func (k *book) read(q *pb.ReadStream) *pb.Answer {
	return must(Answer(k.store, &pb.Query{Kind: &pb.Query_ReadStream{ReadStream: q}}))
}

func (k *book) streams() []*pb.Stream {
	return must(Answer(k.store, &pb.Query{Kind: &pb.Query_ListStreams{ListStreams: &pb.ListStreams{}}})).Streams
}

// items follows a read to its end.
func (k *book) items(q *pb.ReadStream) (items []*pb.Item) {
	for q.From < q.Before {
		page := k.read(q)
		items = append(items, page.Items...)
		if q.Backwards {
			q.Before = page.Resume
		} else {
			q.From, q.Before = page.Resume, min(q.Before, page.Streams[0].Next)
		}
	}
	return items
}

func (k *book) times(id uint32) (times []int64) {
	for _, item := range k.items(&pb.ReadStream{Id: id, Before: math.MaxUint64}) {
		times = append(times, item.Event.Time)
	}
	return times
}

func (k *book) addEvents(times ...int64) {
	for _, time := range times {
		k.write(func(b *pebble.Batch) error { return k.AddEvent(b, &pb.Event{Time: time}) })
	}
}

func TestAReadFindsEveryMatchingVisitOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k := newBook(t)
		var all []visits.Visit
		for range rapid.IntRange(1, 8).Draw(t, "batches") {
			at := rapid.Int64Range(0, 200).Draw(t, "minute") * visits.Minute
			batch := make([]visits.Visit, rapid.SampledFrom([]int{1, 3, smallBlock - 2}).Draw(t, "size"))
			for i := range batch {
				number := uint64(len(all) + i)
				batch[i] = visits.Visit{Link: visits.Link{Code: "a", Origin: number % 7}, Time: at + int64(i)*1000, Visitor: number, Detail: &visits.Detail{}}
			}
			k.addVisits(batch...)
			all = append(all, batch...)
		}
		q := &pb.ReadStream{
			Kind: pb.Stream_VISITS, Backwards: rapid.Bool().Draw(t, "backwards"), Limit: rapid.Uint32Range(0, 3).Draw(t, "limit"),
			From: rapid.Uint64Range(0, uint64(len(all))).Draw(t, "from"), Before: rapid.Uint64Range(0, uint64(len(all))+5).Draw(t, "before"),
			Since: rapid.Int64Range(0, 100).Draw(t, "since") * visits.Minute, Until: rapid.Int64Range(0, 300).Draw(t, "until") * visits.Minute,
			Origins: rapid.SliceOfN(rapid.Uint64Range(0, 8), 0, 2).Draw(t, "origins"),
		}
		from, before := q.From, q.Before
		matches := func(v visits.Visit) bool {
			return v.Visitor >= from && v.Visitor < before && v.Time >= q.Since && (q.Until == 0 || v.Time < q.Until)
		}
		var got, want []uint64
		for _, v := range all {
			if matches(v) && (len(q.Origins) == 0 || slices.Contains(q.Origins, v.Origin)) {
				want = append(want, v.Visitor)
			}
		}
		for _, item := range k.items(q) {
			must(0, Visits(item, func(number uint64, v visits.Visit) {
				if number != v.Visitor || v.Time != all[number].Time {
					t.Fatalf("visit %d has the number %d", v.Visitor, number)
				}
				if matches(v) {
					got = append(got, number)
				}
			}))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestWhatIsTrimmed(t *testing.T) {
	const now, plenty = 100, 1 << 20
	for name, c := range map[string]struct {
		times, want []int64
		before      int64
		fits        uint64
		trimmedAt   int64
	}{
		"old events":                             {[]int64{10, 20, 30}, []int64{30}, 30, plenty, 20},
		"an event from the future hides none":    {[]int64{10, 120, 20, 30}, []int64{30}, 30, plenty, 20},
		"an event from the future stays":         {[]int64{120, 30}, []int64{120, 30}, 30, plenty, 0},
		"an event from the past takes no others": {[]int64{40, 1, 50}, []int64{40, 1, 50}, 30, plenty, 0},
		"the oldest make room":                   {[]int64{40, 50, 60}, []int64{50, 60}, 0, 2, 40},
	} {
		k := newBook(t)
		k.addEvents(c.times...)
		k.trim(pb.Stream_CHANGES, now, c.before, c.fits*k.streams()[0].Bytes/uint64(len(c.times)))
		s := k.streams()[0]
		if got := k.times(Own); !slices.Equal(got, c.want) || s.TrimmedAt != c.trimmedAt || int(s.Next-s.First) != len(c.want) {
			t.Errorf("%s: kept %v, in %v", name, got, s)
		}
	}
}

func TestTrimmingEverythingLeavesOnlyTheNumbers(t *testing.T) {
	k := newBook(t)
	for i := range int64(6) {
		k.addVisits(visits.Visit{Time: i * blockSpan * 2 / 3, Detail: &visits.Detail{}})
	}
	if blocks := k.items(&pb.ReadStream{Kind: pb.Stream_VISITS, Before: 6}); len(blocks) != 3 {
		t.Errorf("visits over three and a half hours are in %d blocks", len(blocks))
	}
	k.trim(pb.Stream_VISITS, visits.Day, 0, 0)
	if s := k.streams()[0]; s.First != 6 || s.Next != 6 || s.Bytes != 0 {
		t.Errorf("the stream is %v", s)
	}
	must(0, k.store.Read(func(db *pebble.DB) error {
		it := must(db.NewIter(&pebble.IterOptions{LowerBound: []byte{itemLetter}}))
		if it.First() {
			t.Errorf("the key %q is left", it.Key())
		}
		return it.Close()
	}))
}

func TestAnInheritedStreamKeepsItsNumbersAndIsTrimmedFirst(t *testing.T) {
	removed, heir := newBook(t), newBook(t)
	removed.addEvents(1, 2, 3, 4)
	removed.trim(pb.Stream_CHANGES, 10, 2, math.MaxUint64)
	heir.addEvents(5)
	s := removed.streams()[0]
	items := removed.items(&pb.ReadStream{Before: s.Next})
	s.Id = 7
	// The copy is cut short, and then repeated from its start.
	for _, part := range [][]*pb.Item{items[:2], items} {
		heir.write(func(b *pebble.Batch) error {
			_, err := heir.Inherit(b, &pb.Inherit{Stream: s, Items: part})
			return err
		})
	}
	if got := heir.streams()[1]; got.First != 1 || got.Next != 4 || got.Bytes != s.Bytes || got.TrimmedAt != 1 {
		t.Errorf("the heir has %v of %v", got, s)
	}
	heir.trim(pb.Stream_CHANGES, 10, 0, s.Bytes)
	if own, inherited := heir.times(Own), heir.times(7); !slices.Equal(own, []int64{5}) || !slices.Equal(inherited, []int64{3, 4}) {
		t.Errorf("kept %v and %v", own, inherited)
	}
}

func TestAnInheritedStreamHasNoGapIfItsKeeperTrimsDuringTheCopy(t *testing.T) {
	for _, listAgain := range []bool{true, false} {
		removed, heir := newBook(t), newBook(t)
		removed.addEvents(1, 2, 3, 4, 5, 6)
		listed := removed.streams()[0]
		hand := func(before uint64) {
			listed.Id = 7
			inherit := &pb.Inherit{Stream: listed, Items: removed.items(&pb.ReadStream{Before: before})}
			heir.write(func(b *pebble.Batch) error { _, err := heir.Inherit(b, inherit); return err })
		}
		hand(2)
		if removed.trim(pb.Stream_CHANGES, 10, 5, math.MaxUint64); listAgain {
			listed = removed.streams()[0]
		}
		hand(6)
		if s := heir.streams()[0]; s.First != 4 || s.Bytes != removed.streams()[0].Bytes || !slices.Equal(heir.times(7), []int64{5, 6}) {
			t.Errorf("the heir has {%v}, with the times %v", s, heir.times(7))
		}
	}
}
