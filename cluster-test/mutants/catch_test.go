package mutants

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/cluster-test/internal/model"
)

var enabled = flag.Bool("mutants", false, "build the broken nodes, and play their scenarios")

// A stale answer can be had only while a lease lasts, and a busy machine may let that pass. So a mutant gets this many
// plays. The sound node gets no second chance.
const plays = 3

func TestReplacementsMatch(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) { edited(t, m.edits) })
	}
}

func TestCaught(t *testing.T) {
	if !*enabled {
		t.Skip("it takes minutes; run `make mutants`")
	}
	// The harness reads the variable only once, so it names a link.
	link := filepath.Join(t.TempDir(), "node")
	t.Setenv(harness.TestNodeVariable, link)
	play := func(t *testing.T, name, binary string, m mutant) (violations []model.Violation) {
		must(t, os.RemoveAll(link))
		must(t, os.Symlink(binary, link))
		if !t.Run(name, func(t *testing.T) { violations = perform(t, m.scenario) }) {
			t.FailNow()
		}
		return violations
	}
	sound := build(t, "sound", nil)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			if violations := play(t, "sound", sound, m); len(violations) > 0 {
				t.Fatalf("the sound node %v", violations)
			}
			broken := build(t, m.name, m.edits)
			for i := range plays {
				violations := play(t, fmt.Sprint("broken-", i+1), broken, m)
				if at := slices.IndexFunc(violations, func(v model.Violation) bool { return v.Rule == m.breaks }); at >= 0 {
					t.Log("caught:", violations[at])
					return
				}
			}
			t.Errorf("not caught: in %d plays, nothing violated %q", plays, m.breaks)
		})
	}
}
