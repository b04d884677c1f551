// Package reports adds up single visits and lists them. The node that is asked reads the visits from every group, and
// keeps those to links that the caller may read. The arithmetic is in tally, which does no I/O.
package reports

import (
	"context"
	"errors"
	"time"

	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/db/streams"
	"github.com/punt/punt/node/internal/service/links"
	"github.com/punt/punt/rpc/api"
)

const (
	// timeLimit bounds a report, or one page of visits.
	timeLimit = 30 * time.Second
	// memoryLimit bounds a report's rows. With rememberedBytes it stays within a user's share of memory.
	memoryLimit = 64 << 20

	narrow = "choose a shorter range, or fewer links"
)

var (
	errTooSlow  = api.NewProblem(api.CodeTooLarge, "these visits could not be read within %v; %s", timeLimit, narrow)
	errTooLarge = api.NewProblem(api.CodeTooLarge, "this report has too many rows to hold in memory; %s", narrow)
)

// Service is safe for concurrent use, and has nothing to close.
type Service struct {
	Links   *links.Service
	Streams streams.Reader
	// RequireFormat is that of cluster.Service.
	RequireFormat func(ctx context.Context, format uint32) error
	Now           func() time.Time
}

// source is the visits that one request may read.
type source struct {
	filter
	*subjects
	reader     streams.Reader
	streams    []streams.Stream
	detailFrom int64
}

func (s *Service) open(ctx context.Context, caller links.Caller, f api.VisitFilter) (*source, error) {
	selection, err := s.Links.Select(ctx, caller, f)
	if err != nil {
		return nil, err
	}
	src := &source{reader: s.Streams}
	if src.filter, err = newFilter(f); err != nil {
		return nil, err
	}
	if err := s.RequireFormat(ctx, 2); err != nil {
		return nil, err
	}
	if src.subjects, err = findSubjects(ctx, selection); err != nil {
		return nil, err
	}
	return src, nil
}

// listStreams fixes which visits a walk will see, and how far back they are complete.
func (src *source) listStreams(ctx context.Context, now time.Time) error {
	all, state, err := src.reader.List(ctx)
	if err == nil {
		src.streams, src.detailFrom = all, streams.DetailFrom(all, state, now)
	}
	return err
}

// walk calls page with the visits in a span, some at a time. They may include visits to links that are not selected,
// which src.of tells apart. Page may change the slice and raise the span's Since.
func (src *source) walk(ctx context.Context, span *streams.Selection, page func(stream uint32, entries []streams.Entry) error) error {
	if src.none() || span.Since >= span.Until {
		return nil
	}
	span.Origins = src.origins
	return src.reader.Walk(ctx, src.streams, span, func(s streams.Stream, entries []streams.Entry) error { return page(s.ID, entries) })
}

// inTurn runs work in the caller's turn to read many pages, and within timeLimit.
func inTurn[T any](ctx context.Context, work func(context.Context) (T, error)) (T, error) {
	return admission.Do(ctx, admission.Walks, func() (T, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, errTooSlow)
		defer cancel()
		result, err := work(ctx)
		if err != nil && errors.Is(context.Cause(ctx), errTooSlow) {
			err = errTooSlow
		}
		return result, err
	})
}
