package store

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

func pebbleOptions(o Options) *pebble.Options {
	log := pebbleLog{log: cmp.Or(o.Logger, slog.Default()), fatal: o.Fatal}
	options := &pebble.Options{
		FS:       o.FS,
		Cache:    o.Cache,
		ReadOnly: o.ReadOnly,
		Logger:   log,
		Merger:   summing,
		// Pinned, so that a newer Pebble never rewrites a store into something that the last release cannot open.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		MemTableSize:       memTableSize(o.Cache),
		// Links' keys are hashed, so every flush overlaps all of the level below. Fewer, larger compactions cost less.
		L0CompactionThreshold:     8,
		L0CompactionFileThreshold: 100,
		L0StopWritesThreshold:     24,
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				// Pebble repeats a compaction that has met damage, and Damaged has heard of it.
				if !pebble.IsCorruptionError(err) {
					log.Errorf("%v", err)
				}
			},
			// Left to Pebble, damage would end the process.
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				if o.Damaged != nil {
					o.Damaged(fmt.Errorf("%s is damaged: %w", info.Path, info.Details))
				}
			},
		},
	}
	// Every create looks for a key that is not there. Later levels inherit the filter.
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return options
}

// memTableSize keeps memtables small beside the cache, which pays for two of them for each store. The rest of the cache
// must hold the Bloom filters, or every create reads some from the disk.
func memTableSize(cache *pebble.Cache) uint64 {
	const least, most = 1 << 20, 8 << 20
	if cache == nil {
		return most
	}
	return uint64(min(max(cache.MaxSize()/20, least), most))
}

// pebbleLog keeps Pebble quiet unless something is wrong.
type pebbleLog struct {
	log   *slog.Logger
	fatal func(error)
}

func (pebbleLog) Infof(string, ...any) {}

func (l pebbleLog) Errorf(format string, args ...any) {
	l.log.Error("the store has a problem", "error", fmt.Sprintf(format, args...))
}

func (l pebbleLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf("the store failed: "+format, args...)
	if l.fatal != nil {
		l.fatal(err)
	}
	panic(err)
}
