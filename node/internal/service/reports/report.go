package reports

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/db/streams"
	"github.com/punt/punt/node/internal/service/links"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/calendar"
)

const (
	// totalledLinks is the most links whose daily totals a report reads.
	totalledLinks = 100_000
	// clockSlack allows for a link whose creation was timed by a clock that is ahead of those that timed its visits.
	clockSlack = time.Minute
)

// Report adds up the visits to the links that the caller may read.
func (s *Service) Report(ctx context.Context, caller links.Caller, q api.ReportQuery) (*api.Report, error) {
	if q.By == ByMinute {
		return nil, errBy
	}
	reports, err := s.Reports(ctx, caller, q, cmp.Or(q.By, api.ByDay))
	if err != nil {
		return nil, err
	}
	return reports[0], nil
}

// Reports makes a report for each value of by, in one pass over the visits. It ignores q.By. The later reports use daily
// totals only if the first one does. When there are several reports, the first is a chart's series, so q.Limit cuts the
// rows of the others only.
func (s *Service) Reports(ctx context.Context, caller links.Caller, q api.ReportQuery, by ...string) ([]*api.Report, error) {
	zone, err := calendar.Zone(q.Zone)
	if err != nil {
		return nil, problem.Invalid("tz", "%v", err)
	}
	reports, err := inTurn(ctx, func(ctx context.Context) ([]*api.Report, error) {
		src, err := s.open(ctx, caller, q.VisitFilter)
		if err != nil {
			return nil, err
		}
		if err := src.listStreams(ctx, s.Now()); err != nil {
			return nil, err
		}
		t, err := newTally(src.filter, src.detailFrom, zone, by)
		if err != nil {
			return nil, err
		}
		before, err := src.addTotals(ctx, t)
		if err != nil {
			return nil, err
		}
		if before == pastUnknown {
			// The totals of only some of the links would be a wrong answer, so the tally starts again.
			t, _ = newTally(src.filter, src.detailFrom, zone, by)
		}
		if err := src.addVisits(ctx, t); err != nil {
			return nil, err
		}
		return admission.Do(ctx, admission.Compute, func() ([]*api.Report, error) { return t.finish(before), nil })
	})
	for i, r := range reports {
		if (i > 0 || len(reports) == 1) && q.Limit > 0 && len(r.Rows) > q.Limit {
			r.Rows, r.MoreRows = r.Rows[:q.Limit], len(r.Rows)-q.Limit
		}
	}
	return reports, err
}

// addTotals gives a tally the daily totals that it can use, and says what they cover.
func (src *source) addTotals(ctx context.Context, t *tally) (past, error) {
	if !t.reachesBack() {
		return pastEmpty, nil
	}
	listing := links.Listing{CreatedBefore: src.detailFrom + clockSlack.Microseconds()}
	if t.takesTotals() {
		listing.Most, listing.WithDays = totalledLinks, true
	}
	before := pastEmpty
	whole, err := src.selection.List(ctx, listing, func(page []*pb.Listed) error {
		before = pastTotalled
		for _, l := range page {
			t.addDays(subjectOf(l.Link), l.Link.CreatedAt, l.Days)
		}
		return src.admit(ctx, t)
	})
	if !whole {
		before = pastUnknown
	}
	return before, err
}

func (src *source) addVisits(ctx context.Context, t *tally) error {
	var span streams.Selection
	span.Since, span.Until = t.span()
	return src.walk(ctx, &span, func(_ uint32, entries []streams.Entry) error {
		entries = slices.DeleteFunc(entries, func(e streams.Entry) bool { return !t.wants(&e.Visit) })
		subjects, err := src.of(ctx, entries)
		if err != nil {
			return err
		}
		done, err := admission.Turn(ctx, admission.Compute)
		if err != nil {
			return err
		}
		for i, s := range subjects {
			if s != nil {
				t.add(s, &entries[i].Visit)
			}
		}
		done()
		return src.admit(ctx, t)
	})
}

// admit takes the memory that a report has come to need.
func (src *source) admit(ctx context.Context, t *tally) error {
	if t.size() > memoryLimit {
		return errTooLarge
	}
	return admission.Hold(ctx, t.size()+src.bytes)
}
