package events

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/punt/punt/fsm/journal"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/rpc/api"
)

func mustReadLatest(t *testing.T, feed *Feed, q api.EventQuery) (items []Item, older string) {
	t.Helper()
	items, older, err := feed.Latest(t.Context(), as("ann", api.RoleEditor), q)
	if err != nil {
		t.Fatal(err)
	}
	return items, older
}

func TestLatestGivesTheFeedInReverse(t *testing.T) {
	for seed := range uint64(20) {
		random, now := rand.New(rand.NewPCG(seed, 0)), time.Now()
		w, feed := newWorld()
		add := func(groups uint32) {
			now = now.Add(time.Millisecond)
			w.add(streamName{1 + random.Uint32N(groups), pb.Stream_Kind(random.IntN(2))}, []string{"ann", "bo"}[random.IntN(2)], now)
		}
		w.add(streamName{1, pb.Stream_VISITS}, "ann", now.Add(-journal.ChangesKept-time.Hour))
		for range 3000 {
			add(1 + uint32(seed%4))
		}
		types := [][]string{nil, {api.EventLinkVisited}, {api.EventLinkCreated}}[seed%3]
		var want, got []string
		for page := (&api.EventPage{More: true}); page.More; {
			page = mustRead(t, feed, as("ann", api.RoleEditor), api.EventQuery{Types: types, Cursor: page.Next, Limit: api.MaxPage})
			for _, e := range page.Events {
				want = append(want, e.ID)
			}
		}
		for cursor, more := "", true; more; more = cursor != "" {
			var items []Item
			items, cursor = mustReadLatest(t, feed, api.EventQuery{Types: types, Cursor: cursor, Limit: 1 + random.IntN(500)})
			for _, item := range items {
				got = append(got, item.ID)
			}
			add(8) // Newer events, also in new streams, must not shift the older pages.
		}
		if slices.Reverse(got); len(want) == 0 || !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %d events, want %d in order", seed, len(got), len(want))
		}
	}
}

func TestLatestMovesOnAndEndsWhereAStreamIsTrimmed(t *testing.T) {
	w, feed := newWorld()
	visited := streamName{1, pb.Stream_VISITS}
	for i := range 2 * maxExamined {
		w.add(visited, map[bool]string{false: "bo", true: "ann"}[i < 5], time.Now())
	}
	items, older := mustReadLatest(t, feed, api.EventQuery{})
	if len(items) > 0 || older == "" {
		t.Fatalf("the first page has %d events, and the cursor %q", len(items), older)
	}
	for _, step := range []struct {
		first uint64
		want  int
	}{{0, 5}, {3, 2}, {2 * maxExamined, 0}} {
		w.first[visited] = step.first
		if items, rest := mustReadLatest(t, feed, api.EventQuery{Cursor: older}); len(items) != step.want || rest != "" {
			t.Errorf("from %d on, the second page has %d events and the cursor %q, want %d and none", step.first, len(items), rest, step.want)
		}
	}
}

func TestLatestStartsAnewWithACursorThatIsNotItsOwn(t *testing.T) {
	w, feed := newWorld()
	w.add(streamName{1, pb.Stream_CHANGES}, "ann", time.Now())
	for _, text := range []string{"17", cursor{cluster: "another"}.String()} {
		if items, _ := mustReadLatest(t, feed, api.EventQuery{Cursor: text}); len(items) != 1 {
			t.Errorf("the cursor %q gives %d events, want the newest", text, len(items))
		}
	}
}
