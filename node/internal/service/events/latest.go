package events

import (
	"context"
	"slices"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/db/streams"
	"github.com/punt/punt/node/internal/service/links"
	"github.com/punt/punt/rpc/api"
)

// Fate says what has become of an event's link by now.
type Fate int

// The values of Fate.
const (
	// Gone is a link that has been erased, or deleted and is not in the trash. Its code may be another link's by now.
	// An event of the audit log has this value too, since it has no link.
	Gone Fate = iota
	Trashed
	Live
)

func fateOf(now *pb.Link) Fate {
	switch {
	case now.GetUrl() == "":
		return Gone
	case now.Deleted:
		return Trashed
	}
	return Live
}

// Item is an event, with what has become of its link.
type Item struct {
	api.Event
	Fate Fate
}

// Latest returns the events that Events would, but newest first, for people to page through. It starts at the newest
// event unless the query's cursor is the older of an earlier call, and it never waits. Older is "" if no entry is left.
// As with Events, a page that has used up its work may be short or empty although there are older events.
func (f *Feed) Latest(ctx context.Context, caller links.Caller, q api.EventQuery) (items []Item, older string, _ error) {
	r, heads, err := f.begin(ctx, caller, q)
	if err != nil {
		return nil, "", err
	}
	r.order = newestFirst
	if r.at, err = parseCursor(q.Cursor); err != nil || r.at.cluster != heads.cluster {
		r.at = heads.end()
	}
	if err := r.fillBackwards(ctx, heads); err != nil {
		return nil, "", err
	}
	for i, event := range r.events {
		items = append(items, Item{event, r.fates[i]})
	}
	if r.more {
		older = r.at.String()
	}
	return items, older, nil
}

// fillBackwards is fill for the order newestFirst. A stream that has been trimmed just ends sooner.
func (r *reading) fillBackwards(ctx context.Context, heads Heads) error {
	oldest, err := r.oldest(ctx, heads)
	for want := r.limit; err == nil; want = api.MaxPage {
		pending := r.pendingBackwards(heads, oldest)
		if r.more = len(pending) > 0; !r.more || r.isFull() || r.examined >= maxExamined {
			return nil
		}
		heads, err = r.round(ctx, heads, pending, want)
	}
	return err
}

// pendingBackwards returns the streams in which the reader has older entries left, each cut down to those entries. It
// drops every other stream from the cursor, which keeps the address of a web page short.
func (r *reading) pendingBackwards(heads Heads, oldest cursor) (pending []streams.Stream) {
	left := map[streamName]position{}
	for _, s := range heads.streams {
		name := nameOf(s)
		s.First, s.Next = max(s.First, oldest.positions[name].next), min(s.Next, r.at.positions[name].next)
		if r.needs(s) && s.First < s.Next {
			pending, left[name] = append(pending, s), position{next: s.Next}
		}
	}
	r.at.positions = left
	return pending
}

// readBackwards returns the last entries of a stream, up to size of them, newest first. A read of large entries stops
// early, and then it lacks the newest ones, so it is continued up to the stream's end.
func (r *reading) readBackwards(ctx context.Context, s streams.Stream, size int) (chunk, error) {
	start := s.Next - min(uint64(size), s.Next-s.First)
	c := chunk{stream: s, isLast: start == s.First}
	for from := start; from < s.Next; from = start + uint64(len(c.entries)) {
		entries, err := r.read(ctx, s, from, size)
		if err != nil {
			return c, err
		}
		c.entries = append(c.entries, entries...)
	}
	slices.Reverse(c.entries)
	return c, nil
}
