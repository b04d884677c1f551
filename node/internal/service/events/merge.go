package events

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/db/streams"
	"github.com/punt/punt/node/internal/service/links"
	"github.com/punt/punt/rpc/api"
)

const (
	// maxExamined bounds the entries that one page looks at, whether or not the reader gets them.
	maxExamined = 10_000
	// maxPageBytes is the size past which a page takes no further event.
	maxPageBytes = 2 << 20
	// minChunk is the fewest entries that are worth a read of a stream, unless the page needs fewer.
	minChunk = 100
	// readsAtOnce equals the number of scans that package admission lets one user run at once.
	readsAtOnce = 4
)

// order is the direction in which a reading goes through the streams.
type order int

const (
	oldestFirst order = iota
	newestFirst
)

// precedes reports whether a reader gets one entry before another of a different stream.
func (o order) precedes(a, b streams.Entry) bool {
	if o == newestFirst {
		a, b = b, a
	}
	return timeOf(a) < timeOf(b)
}

// past returns the position of a reader who has just had an entry.
func (o order) past(e streams.Entry) position {
	if o == newestFirst {
		return position{next: e.Number}
	}
	return position{next: e.Number + 1}
}

// reading is the work on one page of the feed.
type reading struct {
	*Feed
	// The page is for the webhook if there is one, and otherwise for the caller.
	caller links.Caller
	hook   *pb.Webhook
	types  typeSet
	limit  int
	order  order

	// at is just past the entries that have been examined.
	at     cursor
	events []api.Event
	// fates has an item for each of the events.
	fates []Fate
	// more says that the page ended before the streams did.
	more            bool
	examined, bytes int
	skipped         uint64
}

func (f *Feed) newReading(caller links.Caller, q api.EventQuery) *reading {
	return &reading{Feed: f, caller: caller, types: typesMatching(q.Types), limit: cmp.Or(q.Limit, api.DefaultPage), events: []api.Event{}}
}

func (r *reading) isFull() bool { return len(r.events) == r.limit || r.bytes >= maxPageBytes }

// fill adds events to the page until it is full, has used up its work, or has reached the heads.
func (r *reading) fill(ctx context.Context, heads Heads) error {
	// The first round reads one page's worth, which is enough for a reader who may see every event. Later rounds read as
	// much as they can, because the reader's rights or filters are leaving entries out.
	for want := r.limit; ; want = api.MaxPage {
		pending, err := r.pending(heads)
		if err != nil {
			return err
		}
		if r.more = len(pending) > 0; !r.more || r.isFull() || r.examined >= maxExamined {
			return nil
		}
		if heads, err = r.round(ctx, heads, pending, want); err != nil {
			return err
		}
	}
}

// round reads a chunk of each pending stream, and examines up to want entries. It returns the heads for the next round.
func (r *reading) round(ctx context.Context, heads Heads, pending []streams.Stream, want int) (Heads, error) {
	chunks, err := r.readChunks(ctx, pending, min(want, max(minChunk, 2*want/len(pending))))
	if errors.Is(err, streams.ErrTrimmed) {
		// A stream has been trimmed since it was listed. Newer heads show by how much.
		r.examined += api.MaxPage
		return r.Heads(ctx)
	} else if err != nil {
		return heads, err
	}
	return heads, r.take(ctx, merge(chunks, r.order, min(want, api.MaxPage)))
}

// pending returns the streams in which the reader has entries left. It moves the cursor to the end of each stream that
// the reader does not need. Where entries have been trimmed, it skips them for a webhook or a loose position, and
// otherwise says that the cursor has expired.
func (r *reading) pending(heads Heads) (pending []streams.Stream, _ error) {
	for _, s := range heads.streams {
		at := r.at.positions[nameOf(s)]
		switch {
		case !r.needs(s):
			at.next = max(at.next, s.Next)
		case at.next >= s.First:
		case at.loose:
			at.next = s.First
		case r.hook != nil:
			r.skipped, at.next = r.skipped+s.First-at.next, s.First
		default:
			return nil, expired("is so old that some of the events after it have been deleted")
		}
		if at.next < s.Next {
			pending = append(pending, s)
		} else {
			at.loose = false
		}
		r.at.positions[nameOf(s)] = at
	}
	return pending, nil
}

// chunk is the next entries of one stream, in the reading's order.
type chunk struct {
	stream  streams.Stream
	entries []streams.Entry
	// isLast says that the stream has no further entries in that order.
	isLast bool
}

func (r *reading) readChunks(ctx context.Context, pending []streams.Stream, size int) ([]chunk, error) {
	read := r.readForwards
	if r.order == newestFirst {
		read = r.readBackwards
	}
	chunks := make([]chunk, len(pending))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for i, s := range pending {
		reads.Go(func() (err error) {
			chunks[i], err = read(ctx, s, size)
			return err
		})
	}
	return chunks, reads.Wait()
}

func (r *reading) readForwards(ctx context.Context, s streams.Stream, size int) (chunk, error) {
	from := r.at.positions[nameOf(s)].next
	entries, err := r.read(ctx, s, from, size)
	return chunk{s, entries, from+uint64(len(entries)) == s.Next}, err
}

// read returns at least one entry and at most size, from a number on that is below the stream's Next.
func (r *reading) read(ctx context.Context, s streams.Stream, from uint64, size int) ([]streams.Entry, error) {
	entries, err := r.Streams.Read(ctx, s, from, int(min(uint64(size), s.Next-from)))
	if err == nil && len(entries) == 0 {
		err = api.NewProblem(api.CodeUnavailable, "the events of group %d are being moved; try again", s.ID)
	}
	return entries, err
}

// entry is an entry of some stream.
type entry struct {
	stream streamName
	streams.Entry
}

func timeOf(e streams.Entry) int64 {
	if e.Event != nil {
		return e.Event.Time
	}
	return e.Visit.Time
}

// merge returns up to limit entries from the fronts of chunks that are not empty, taking the first in the order each time.
// It stops when a chunk runs out before its stream does, since that stream's next entry may come first.
func merge(chunks []chunk, o order, limit int) (merged []entry) {
	for len(chunks) > 0 && len(merged) < limit {
		first := 0
		for i, c := range chunks {
			if o.precedes(c.entries[0], chunks[first].entries[0]) {
				first = i
			}
		}
		c := &chunks[first]
		merged, c.entries = append(merged, entry{nameOf(c.stream), c.entries[0]}), c.entries[1:]
		if len(c.entries) == 0 {
			if !c.isLast {
				break
			}
			chunks = slices.Delete(chunks, first, first+1)
		}
	}
	return merged
}
