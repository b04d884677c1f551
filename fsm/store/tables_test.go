package store

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestAQuietStoreGainsNoTablesFromItsCheckpoints(t *testing.T) {
	const hours = 200
	files := vfs.NewMem()
	s, err := Open("store", Options{FS: files})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for hour := range hours {
		// Two kinds of key grow only at their ends, and lie between two that are written again and again.
		for _, key := range []string{"A", fmt.Sprintf("C%04d", hour), fmt.Sprintf("j%04d", hour), "z"} {
			if err := s.db.Set([]byte(key), nil, pebble.NoSync); err != nil {
				t.Fatal(err)
			}
		}
		if err := s.Checkpoint(t.Context(), files, fmt.Sprint("copy", hour)); err != nil {
			t.Fatal(err)
		}
	}
	// Compactions run in the background, so the last few flushes may still have a table each.
	levels, err := s.db.SSTables()
	if tables := len(slices.Concat(levels...)); err != nil || tables > hours/5 {
		t.Errorf("after %d checkpoints the store has %d tables (%v)", hours, tables, err)
	}
}
