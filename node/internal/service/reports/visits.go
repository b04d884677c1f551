package reports

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"

	"github.com/punt/punt/fsm/visits"
	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/db/streams"
	"github.com/punt/punt/node/internal/service/links"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/linkconv"
)

const (
	// exportPage is large because each page looks through the summaries of all blocks again.
	exportPage = 50_000
	// listedBytes is about what one visit of a page takes, while the page is found and then written.
	listedBytes = 600
)

// place orders visits. A visit's place never changes, so the place of a page's last visit serves as the cursor.
type place struct {
	Time   int64
	Stream uint32
	Number uint64
}

// compare is negative if p is the newer.
func (p place) compare(other place) int {
	return -cmp.Or(cmp.Compare(p.Time, other.Time), cmp.Compare(p.Stream, other.Stream), cmp.Compare(p.Number, other.Number))
}

func (p place) cursor() *string {
	data, _ := binary.Append(nil, binary.BigEndian, p) // It fails only for a type of no fixed size.
	return new(base64.RawURLEncoding.EncodeToString(data))
}

// parseCursor returns a place before all visits for "".
func parseCursor(cursor string) (p place, _ error) {
	if cursor == "" {
		return place{Time: math.MaxInt64}, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	if n, _ := binary.Decode(data, binary.BigEndian, &p); err != nil || n == 0 || n != len(data) {
		return p, problem.Invalid("cursor", "must be the next of an earlier list of visits")
	}
	return p, nil
}

type placed struct {
	place
	visit visits.Visit
}

// Visits returns a page of the visits to the links that the caller may read, newest first.
func (s *Service) Visits(ctx context.Context, caller links.Caller, q api.VisitQuery) (*api.VisitList, error) {
	limit := cmp.Or(q.Limit, api.DefaultPage)
	return inTurn(ctx, func(ctx context.Context) (*api.VisitList, error) {
		src, err := s.open(ctx, caller, q.VisitFilter)
		if err != nil {
			return nil, err
		}
		after, err := parseCursor(q.Cursor)
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(admission.Hold(ctx, limit*listedBytes), src.listStreams(ctx, s.Now())); err != nil {
			return nil, err
		}
		newest, err := src.newest(ctx, after, limit+1)
		if err != nil {
			return nil, err
		}
		list := &api.VisitList{Visits: make([]api.Visit, min(limit, len(newest)))}
		for i := range list.Visits {
			list.Visits[i] = linkconv.VisitOf(newest[i].visit)
		}
		if len(newest) > limit {
			list.Next = newest[limit-1].cursor()
		}
		return list, nil
	})
}

// Export passes emit the visits that q matches, newest first and a page at a time: as many as q.Limit, or all of them if
// that is 0. It calls emit at least once, and holds no turn meanwhile, so that a slow client keeps nobody waiting.
func (s *Service) Export(ctx context.Context, caller links.Caller, q api.VisitQuery, emit func([]api.Visit) error) error {
	all := q.Limit == 0
	q.Limit = cmp.Or(q.Limit, exportPage)
	for {
		list, err := s.Visits(ctx, caller, q)
		if err != nil {
			return err
		}
		if err := emit(list.Visits); err != nil || list.Next == nil || !all {
			return err
		}
		q.Cursor = *list.Next
	}
}

// newest returns the first n visits after a place. The streams are only roughly in order of time, so it keeps the best
// so far, and has the walk skip whatever is older than all of those.
func (src *source) newest(ctx context.Context, after place, n int) ([]placed, error) {
	span := &streams.Selection{Since: max(src.from, src.detailFrom), Until: src.to}
	if after.Time < span.Until {
		span.Until = after.Time + 1
	}
	list := shortlist{most: n}
	err := src.walk(ctx, span, func(stream uint32, entries []streams.Entry) error {
		entries = slices.DeleteFunc(entries, func(e streams.Entry) bool {
			return !src.matches(&e.Visit) || place{e.Visit.Time, stream, e.Number}.compare(after) <= 0
		})
		slices.SortFunc(entries, func(a, b streams.Entry) int { return cmp.Compare(b.Visit.Time, a.Visit.Time) })
		// Going by chunks saves looking up the links of visits that turn out to be too old.
		for chunk := range slices.Chunk(entries, max(n, api.MaxPage)) {
			if chunk[0].Visit.Time < span.Since {
				break
			}
			if err := src.offer(ctx, &list, stream, chunk); err != nil {
				return err
			}
			span.Since = max(span.Since, list.since)
		}
		return nil
	})
	list.trim()
	return list.best, err
}

// shortlist keeps the newest of the visits that it is offered.
type shortlist struct {
	most, offered int
	best          []placed
	// No visit from before since can get into the list any more.
	since int64
}

func (l *shortlist) trim() {
	slices.SortFunc(l.best, func(a, b placed) int { return a.compare(b.place) })
	if len(l.best) >= l.most {
		l.best, l.since = l.best[:l.most], l.best[l.most-1].visit.Time
	}
}

// offer gives a shortlist those of a stream's visits that are to the selected links.
func (src *source) offer(ctx context.Context, list *shortlist, stream uint32, entries []streams.Entry) error {
	subjects, err := src.of(ctx, entries)
	for i, s := range subjects {
		if s == nil {
			continue
		}
		list.offered++
		if v := entries[i].Visit; v.Time >= list.since {
			// The subject's strings do not keep the visit's whole block in memory.
			v.Link = s.link
			list.best = append(list.best, placed{place{v.Time, stream, entries[i].Number}, v})
		}
	}
	if len(list.best) > list.most+list.most/4 {
		list.trim()
	}
	return err
}
