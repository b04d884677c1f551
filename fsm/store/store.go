// Package store is the Pebble store under a replica, and the part of applying a log that every group shares: the format,
// the applied index, the members, and the sessions that make a repeated batch apply once.
package store

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/punt/punt/fsm/pb"
)

// Format is the newest version of entries and stores that this build reads and writes. A store starts at format 1, and
// rises to the format of each entry that it applies.
const Format = 2

// ErrNewerFormat is part of the error for a store or an entry of a format above Format.
var ErrNewerFormat = errors.New("run a newer punt")

func checkFormat(format uint32) error {
	if format > Format {
		return fmt.Errorf("it has format %d, and this punt reads up to %d; %w", format, Format, ErrNewerFormat)
	}
	return nil
}

// ErrClosed is the answer to a read that came after Close.
var ErrClosed = errors.New("the store is closed")

// Keys that start with a zero byte are the store's. All others are the Machine's.
const (
	headKey    = "\x00head"
	spannedKey = "\x00spanned"
	sessionKey = "\x00session/"
)

// Options says where a store lives. Each field may be left empty.
type Options struct {
	FS vfs.FS
	// Cache holds blocks, and is shared by a node's stores.
	Cache    *pebble.Cache
	ReadOnly bool
	Logger   *slog.Logger
	// Damaged is told when a read or a compaction meets a damaged table. The read fails, and the store stays open.
	Damaged func(error)
	// Fatal is told of a failure that Pebble cannot go on from. It must not return.
	Fatal func(error)
}

// Store is one replica's state. One goroutine applies entries, and any may read.
type Store struct {
	// use is held shared by readers, because Pebble panics if it is used after Close.
	use    sync.RWMutex
	closed bool
	db     *pebble.DB
	head   atomic.Pointer[pb.Head]
	// sessions belongs to the applying goroutine, and holds those that it has met since Open.
	sessions map[lane]*pb.Session
	// pinned is a view that waits for Digest.
	pinned atomic.Pointer[pin]
	// forcing counts the calls of flush that are in progress.
	forcing atomic.Int32
}

// Open opens the store in dir, creating it unless it is to be read-only.
func Open(dir string, o Options) (*Store, error) {
	s := &Store{sessions: map[lane]*pb.Session{}}
	options := pebbleOptions(o)
	options.Experimental.SpanPolicyFunc = s.oneKindToATable
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, fmt.Errorf("opening the store in %s: %w", dir, err)
	}
	head, err := readHead(db)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the store in %s: %w", dir, err), db.Close())
	}
	s.db = db
	s.head.Store(head)
	return s, nil
}

// Applied is the index of the last entry that the store holds.
func (s *Store) Applied() uint64 { return s.head.Load().Applied }

// Head says how far the store has come. It is shared, and never changes.
func (s *Store) Head() *pb.Head { return s.head.Load() }

// Format is the highest format of any entry that the store holds.
func (s *Store) Format() uint32 { return s.head.Load().Format }

// Members is the last configuration that the store holds.
func (s *Store) Members() *pb.Members { return s.head.Load().GetMembers() }

// Read runs read while the store is open. It must not call Read again.
func (s *Store) Read(read func(*pebble.DB) error) error {
	s.use.RLock()
	defer s.use.RUnlock()
	if s.closed {
		return ErrClosed
	}
	return read(s.db)
}

// NewBatch starts a batch that can read its own writes.
func (s *Store) NewBatch() *pebble.Batch { return s.db.NewIndexedBatch() }

// Sync makes everything applied so far durable.
func (s *Store) Sync() error {
	return s.Read(func(db *pebble.DB) error { return db.LogData(nil, pebble.Sync) })
}

// Close waits for the reads in progress. No entry may be applied during or after it.
func (s *Store) Close() error {
	s.use.Lock()
	defer s.use.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.Unpin()
	return s.db.Close()
}
