package store

import (
	"context"

	"github.com/cockroachdb/pebble/v2"
)

// oneKindToATable ends a table where the keys' first byte changes. The journal and most indexes grow only at their ends,
// so their tables then overlap few others, and are not rewritten with the links.
//
// A flush that is forced is not split. It may hold only a few keys, and Pebble never merges a table that overlaps no
// other, so a quiet store would gain a tiny table with each scrub.
func (s *Store) oneKindToATable(first []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	if s.forcing.Load() == 0 && len(first) > 0 && first[0] < 0xff {
		end = []byte{first[0] + 1}
	}
	return pebble.SpanPolicy{}, end, nil
}

// flush writes everything that was applied before the call into tables.
func (s *Store) flush(ctx context.Context, db *pebble.DB) error {
	s.forcing.Add(1)
	defer s.forcing.Add(-1)
	flushed, err := db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
