// Package report writes down a run: its totals, its history, a view of each violation, and a picture of its latency.
package report

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/punt/punt/cluster-test/internal/model"
)

// maxViews bounds the HTML files of one run.
const maxViews = 5

// Window is the time for which a fault lasted, on the history's clock.
type Window struct {
	Fault    string
	On       string
	From, To time.Duration
	Bit      bool
}

func (w Window) String() string {
	text := fmt.Sprintf("%7.3f to %7.3f s: %s %s", w.From.Seconds(), w.To.Seconds(), w.Fault, w.On)
	if !w.Bit {
		text += " (did not bite)"
	}
	return text
}

// Totals counts what one or more runs did.
type Totals struct {
	Seeds int
	// Time is how long traffic ran.
	Time time.Duration
	// Checked operations had a definite answer. Unknown ones are writes that stayed open.
	Checked, Unknown, NotApplied int
	Faults, Bit                  int
	Violations                   int
}

// Add adds other runs.
func (t *Totals) Add(other Totals) {
	t.Seeds += other.Seeds
	t.Time += other.Time
	t.Checked += other.Checked
	t.Unknown += other.Unknown
	t.NotApplied += other.NotApplied
	t.Faults += other.Faults
	t.Bit += other.Bit
	t.Violations += other.Violations
}

func (t Totals) String() string {
	return fmt.Sprintf("seeds: %d, traffic: %v, checked operations: %d (%.0f/s), unknown writes: %d, refused writes: %d, faults: %d (%d bit), violations: %d",
		t.Seeds, t.Time.Round(time.Second), t.Checked, float64(t.Checked)/t.Time.Seconds(), t.Unknown, t.NotApplied, t.Faults, t.Bit, t.Violations)
}

// Run is all that is known of one run.
type Run struct {
	Seed       uint64
	Time       time.Duration
	History    []model.Op
	Windows    []Window
	Checked    int
	Violations []model.Violation
}

// Totals counts the run.
func (r Run) Totals() Totals {
	t := Totals{Seeds: 1, Time: r.Time, Checked: r.Checked, Faults: len(r.Windows), Violations: len(r.Violations)}
	for _, op := range r.History {
		switch {
		case op.Kind.Writes() && op.Outcome == model.Unknown:
			t.Unknown++
		case op.Kind.Writes() && op.Outcome == model.NotApplied:
			t.NotApplied++
		}
	}
	for _, w := range r.Windows {
		if w.Bit {
			t.Bit++
		}
	}
	return t
}

// Save writes summary.txt, history.jsonl, latency.svg and Porcupine's views to dir. The history's clock started at
// start, which places it among the nodes' logs.
func (r Run) Save(dir string, start time.Time) error {
	files := map[string]func(io.Writer) error{
		"summary.txt":   func(w io.Writer) error { return r.writeSummary(w, start) },
		"history.jsonl": r.writeHistory,
		"latency.svg":   r.DrawLatency,
	}
	views := 0
	for _, v := range r.Violations {
		if v.View != nil && views < maxViews {
			files["link-"+url.PathEscape(v.Name)+".html"] = v.View
			views++
		}
	}
	err := os.MkdirAll(dir, 0o755)
	for name, write := range files {
		err = errors.Join(err, writeFile(filepath.Join(dir, name), write))
	}
	return err
}

func (r Run) writeSummary(w io.Writer, start time.Time) error {
	lines := []any{fmt.Sprintf("seed %d, started %s", r.Seed, start.Format(time.RFC3339Nano)), r.Totals()}
	for _, window := range r.Windows {
		lines = append(lines, window)
	}
	for _, v := range r.Violations {
		lines = append(lines, v)
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(w, line); err != nil {
			return err
		}
	}
	return nil
}

func (r Run) writeHistory(w io.Writer) error {
	encoder := json.NewEncoder(w)
	for _, op := range r.History {
		if err := encoder.Encode(op); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, write func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	return errors.Join(write(w), w.Flush(), f.Close())
}
