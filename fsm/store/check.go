package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Checkpoint makes a copy of the store in a new directory, with at least everything that was applied before the call.
// The copy shares the store's tables, so it takes little time or room.
func (s *Store) Checkpoint(ctx context.Context, files vfs.FS, dir string) error {
	err := s.Read(func(db *pebble.DB) error {
		if err := s.flush(ctx, db); err != nil {
			return err
		}
		return db.Checkpoint(dir)
	})
	if err != nil {
		return err
	}
	// Pebble copies its write-ahead log while it is being written, and such a copy may not open. After the flush, the
	// tables alone are a whole store.
	names, err := files.List(dir)
	for _, name := range names {
		if strings.HasSuffix(name, ".log") {
			err = errors.Join(err, files.Remove(files.PathJoin(dir, name)))
		}
	}
	return err
}

// Probe fails unless dir holds a store that opens, and has applied an index. It changes nothing, whereas Open would make
// a missing store afresh, and delete the tables that a damaged manifest no longer names.
func Probe(files vfs.FS, dir string, applied uint64) error {
	return inspect(files, dir, applied, func(*pebble.DB) error { return nil })
}

// Check is Probe, and then reads every block of every table from the disk. It calls pause after each table, and gives up
// if that fails.
func Check(files vfs.FS, dir string, applied uint64, pause func() error) error {
	return inspect(files, dir, applied, func(db *pebble.DB) error {
		levels, err := db.SSTables()
		if err != nil {
			return err
		}
		options := pebbleOptions(Options{})
		options.EnsureDefaults()
		for _, table := range slices.Concat(levels...) {
			name := table.BackingSSTNum.String() + ".sst"
			if err := checkTable(files, files.PathJoin(dir, name), options.MakeReaderOptions()); err != nil {
				return fmt.Errorf("the store's table %s: %w", name, err)
			}
			if err := pause(); err != nil {
				return err
			}
		}
		return nil
	})
}

func inspect(files vfs.FS, dir string, applied uint64, read func(*pebble.DB) error) (err error) {
	defer func() {
		// Pebble panics at some kinds of damage.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading the store in %s: %v", dir, cause)
		}
	}()
	s, err := Open(dir, Options{FS: files, ReadOnly: true})
	if err != nil {
		return err
	}
	defer s.Close()
	if s.Applied() < applied {
		return fmt.Errorf("the store in %s ends at entry %d, but held %d before", dir, s.Applied(), applied)
	}
	return s.Read(read)
}

func checkTable(files vfs.FS, path string, options sstable.ReaderOptions) error {
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	table, err := sstable.NewReader(context.Background(), readable, options)
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	return errors.Join(table.ValidateBlockChecksums(), table.Close())
}
