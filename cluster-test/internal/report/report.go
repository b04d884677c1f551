// Package report writes down a run: its totals, its history, a view of each violation, and a picture of its latency.
package report

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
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
	// Of the checked operations, Writes could change something, and PortVisits went to a --visits port.
	Writes, PortVisits int
	Faults, Bit        int
	// ByFault has the same two numbers for each fault, by its name.
	ByFault    map[string]Count
	Violations int
}

// Count is how often a fault was played, and how often it bit.
type Count struct{ Played, Bit int }

func (t *Totals) count(fault string, more Count) {
	if t.ByFault == nil {
		t.ByFault = map[string]Count{}
	}
	t.ByFault[fault] = Count{t.ByFault[fault].Played + more.Played, t.ByFault[fault].Bit + more.Bit}
	t.Faults += more.Played
	t.Bit += more.Bit
}

// FaultTable has a line for each fault, in order of name.
func (t Totals) FaultTable() string {
	table := fmt.Sprintf("%-22s %6s %6s", "fault", "played", "bit")
	for _, fault := range slices.Sorted(maps.Keys(t.ByFault)) {
		table += fmt.Sprintf("\n%-22s %6d %6d", fault, t.ByFault[fault].Played, t.ByFault[fault].Bit)
	}
	return table
}

// Add adds other runs.
func (t *Totals) Add(other Totals) {
	t.Seeds += other.Seeds
	t.Time += other.Time
	t.Checked += other.Checked
	t.Unknown += other.Unknown
	t.NotApplied += other.NotApplied
	t.Writes += other.Writes
	t.PortVisits += other.PortVisits
	t.Violations += other.Violations
	for fault, count := range other.ByFault {
		t.count(fault, count)
	}
}

func (t Totals) String() string {
	return fmt.Sprintf("seeds: %d, traffic: %v, checked operations: %d (%.0f/s; %d writes, %d on --visits ports), "+
		"unknown writes: %d, refused writes: %d, faults: %d (%d bit), violations: %d",
		t.Seeds, t.Time.Round(time.Second), t.Checked, float64(t.Checked)/t.Time.Seconds(), t.Writes, t.PortVisits,
		t.Unknown, t.NotApplied, t.Faults, t.Bit, t.Violations)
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
	t := Totals{Seeds: 1, Time: r.Time, Checked: r.Checked, Violations: len(r.Violations)}
	for _, op := range r.History {
		switch {
		case op.Kind.Writes() && op.Outcome == model.Unknown:
			t.Unknown++
		case op.Kind.Writes() && op.Outcome == model.NotApplied:
			t.NotApplied++
		case op.Kind.Writes() && op.Outcome.Definite():
			t.Writes++
		case op.VisitsPort && op.Outcome.Definite():
			t.PortVisits++
		}
	}
	for _, w := range r.Windows {
		if t.count(w.Fault, Count{Played: 1}); w.Bit {
			t.count(w.Fault, Count{Bit: 1})
		}
	}
	return t
}

// Save writes summary.txt, latency.svg, Porcupine's views and, if asked, history.jsonl to dir. The history's clock
// started at start, which places it among the nodes' logs.
func (r Run) Save(dir string, start time.Time, withHistory bool) error {
	files := map[string]func(io.Writer) error{
		"summary.txt": func(w io.Writer) error { return r.writeSummary(w, start) },
		"latency.svg": r.DrawLatency,
	}
	if withHistory {
		files["history.jsonl"] = r.writeHistory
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
