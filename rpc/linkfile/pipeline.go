package linkfile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/punt/punt/rpc/api"
)

const (
	maxInFlight = 4
	// maxBatchText keeps a batch within api.MaxBatchBody even if every byte has to be escaped.
	maxBatchText = api.MaxBatchBody / 8
	// retryTimeout is how long rows are sent again while the cluster cannot take them.
	retryTimeout = 30 * time.Second
	sampleLinks  = 5
)

// A batch is a run of rows. Those that could not be read go along, so that refusals come out in order.
type batch struct {
	rows []entry
	size int
	// names has the identity of each row.
	names map[linkName]bool

	// results, one for each row, and err are set when done is closed.
	results []api.ImportResult
	err     error
	done    chan struct{}
}

// identity returns a row's domain and code or, if it has no code, its key. Of two rows with one identity, only the
// first can be added.
func identity(r *api.Record) linkName {
	if r.ShortCode == "" {
		return linkName{r.Domain, " " + r.Key}
	}
	return linkName{r.Domain, r.ShortCode}
}

// pipeline sends batches concurrently, and reports on them in order.
type pipeline struct {
	ctx     context.Context
	cancel  context.CancelFunc
	senders sync.WaitGroup
	to      Importer
	options ImportOptions

	filling  *batch
	inFlight []*batch
	// dryRun is nil in a real import.
	dryRun  *dryRun
	total   int
	summary Summary
	// result is nil unless one was asked for.
	result *result
	// importedByFirstRelease says that some rows have links under their former keys, so that every row needs a look.
	importedByFirstRelease bool
}

func newPipeline(ctx context.Context, to Importer, o ImportOptions, total int, result *result) *pipeline {
	p := &pipeline{to: to, options: o, total: total, result: result, filling: newBatch()}
	p.ctx, p.cancel = context.WithCancel(ctx)
	if o.DryRun {
		p.dryRun = newDryRun()
	}
	p.progress()
	return p
}

func newBatch() *batch { return &batch{names: map[linkName]bool{}, done: make(chan struct{})} }

func (p *pipeline) close() {
	p.cancel()
	p.senders.Wait()
}

func (p *pipeline) add(row entry) error {
	r := &row.Record
	size := row.size()
	if len(p.filling.rows) == api.MaxBatch || p.filling.size+size > maxBatchText {
		if err := p.launch(); err != nil {
			return err
		}
	}
	if row.Err == nil {
		// Of two rows with one code, the first must win. So they are never in flight together.
		name := identity(r)
		for slices.ContainsFunc(p.inFlight, func(b *batch) bool { return b.names[name] }) {
			if err := p.collect(); err != nil {
				return err
			}
		}
		p.filling.names[name] = true
	}
	p.filling.rows = append(p.filling.rows, row)
	p.filling.size += size
	return nil
}

// size returns about how much text an entry holds. Its record is made of its cells, and a parameter may triple on the way.
func (e *entry) size() int {
	size := len(e.Record.LongURL)
	for _, cell := range e.row.cells {
		size += len(cell) + 1
	}
	return size
}

func (p *pipeline) launch() error {
	if len(p.inFlight) == maxInFlight {
		if err := p.collect(); err != nil {
			return err
		}
	}
	b := p.filling
	p.filling, p.inFlight = newBatch(), append(p.inFlight, b)
	p.senders.Go(func() {
		defer close(b.done)
		b.err = p.send(b)
	})
	return nil
}

func (p *pipeline) finish() error {
	err := p.launch()
	for err == nil && len(p.inFlight) > 0 {
		err = p.collect()
	}
	if err == nil && p.result != nil {
		err = p.result.finish()
	}
	return err
}

// send gets a final result for each of a batch's rows.
func (p *pipeline) send(b *batch) error {
	if err := p.takeFormerKeys(b); err != nil {
		return err
	}
	// Rows go together if the same fields of theirs are to be updated. In a file with one header, they all do.
	groups := map[string][]int{}
	for at := range b.rows {
		if row := &b.rows[at]; row.Err == nil {
			groups[row.update] = append(groups[row.update], at)
		}
	}
	b.results = make([]api.ImportResult, len(b.rows))
	for update, group := range groups {
		records := make([]api.Record, len(group))
		for i, at := range group {
			records[i] = b.rows[at].Record
		}
		results, err := p.ask(records, api.ImportQuery{DryRun: p.options.DryRun, Update: update})
		if err != nil {
			return err
		}
		for i, at := range group {
			b.results[at] = results[i]
		}
	}
	return nil
}

// ask sends records until each has a final result.
func (p *pipeline) ask(records []api.Record, query api.ImportQuery) ([]api.ImportResult, error) {
	results, open := make([]api.ImportResult, len(records)), make([]int, len(records))
	for i := range open {
		open[i] = i
	}
	start := time.Now()
	for pause := 100 * time.Millisecond; len(open) > 0; pause = min(2*pause, 2*time.Second) {
		reply, err := p.to.Import(p.ctx, records, query)
		if err != nil {
			return nil, err
		}
		if len(reply.Results) != len(open) {
			return nil, fmt.Errorf("%d results came back for %d links", len(reply.Results), len(open))
		}
		sent, places := records, open
		records, open = nil, nil
		for i, at := range places {
			if results[at] = reply.Results[i]; isTemporary(results[at].Error) {
				records, open = append(records, sent[i]), append(open, at)
			}
		}
		if len(open) == 0 {
			break
		}
		if time.Since(start) > retryTimeout {
			return nil, results[open[0]].Error
		}
		select {
		case <-time.After(pause):
		case <-p.ctx.Done():
			return nil, p.ctx.Err()
		}
	}
	return results, nil
}

// isTemporary reports whether a row was refused because of the cluster's present state, and so is worth sending again.
func isTemporary(p *api.Problem) bool {
	return p != nil && (p.Code == api.CodeUnavailable || p.Code == api.CodeOutcomeUnknown || p.Code == api.CodeRateLimited)
}

// collect waits for the oldest batch, and counts it.
func (p *pipeline) collect() error {
	b := p.inFlight[0]
	p.inFlight = slices.Delete(p.inFlight, 0, 1)
	if <-b.done; b.err != nil {
		return fmt.Errorf("stopped at %s: %w", b.rows[0].Place, b.err)
	}
	for i := range b.rows {
		row, result := &b.rows[i], b.results[i]
		if p.dryRun != nil && result.Status == api.ImportAdded {
			result = p.dryRun.add(&row.Record) // It has no short URL, which would not work yet.
		} else if p.dryRun != nil && result.Status == api.ImportExisting && p.dryRun.has(&row.Record) {
			result.ShortURL = "" // The link is that of an earlier row, and is not there yet.
		}
		if result.Error != nil {
			row.Err = row.row.explain(p.withAdvice(*result.Error))
		}
		p.count(row, result.Status)
		if p.result != nil {
			if err := p.result.add(row, result.ShortURL); err != nil {
				return fmt.Errorf("the result cannot be written: %w", err)
			}
		}
	}
	p.progress()
	return nil
}

// withAdvice adds to the refusal of a taken code that an update may be what the user wants.
func (p *pipeline) withAdvice(refusal api.Problem) *api.Problem {
	if refusal.Code == api.CodeTaken && refusal.Field != "" && !p.options.Update && p.options.Caller.Role != api.RoleCreator {
		refusal.Detail += ", or if that link is yours, change its target with " + p.options.OptionNames.of("--update")
	}
	return &refusal
}

func (p *pipeline) count(row *entry, status string) {
	s := &p.summary
	switch {
	case row.Err != nil:
		if s.Refused++; p.options.Refused != nil {
			cell, _ := errors.AsType[cellError](row.Err)
			p.options.Refused(Refusal{Place: row.Place, Code: row.Record.ShortCode, Column: cell.header, Cause: row.Err.Error()})
		}
		return
	case status == api.ImportExisting:
		s.Existing++
		return
	case status == api.ImportUpdated:
		s.Updated++
	default:
		s.Added++
	}
	if p.dryRun != nil && len(s.Sample) < sampleLinks {
		s.Sample = append(s.Sample, asItWouldBeStored(row.Record, status))
	}
}

func (p *pipeline) progress() {
	if p.options.Progress != nil {
		p.options.Progress(p.summary.Added+p.summary.Existing+p.summary.Updated+p.summary.Refused, p.total)
	}
}
