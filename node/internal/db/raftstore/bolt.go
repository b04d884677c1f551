package raftstore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// The buckets and the encoding of entries are those of raft-boltdb, which the first release used.
var (
	entriesBucket, boundsBucket = []byte("logs"), []byte("conf")
	boundsKey                   = []byte("bounds")
	msgpack                     = &codec.MsgpackHandle{}
)

// ErrDamagedLog is part of the error of a log that does not hold what was written to it.
var ErrDamagedLog = errors.New("the Raft log is damaged")

func damagedLog(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{ErrDamagedLog}, args...)...)
}

// errLostWrite is for an open file that bbolt reads as of an earlier transaction, because its newest meta page is damaged.
var errLostWrite = damagedLog("it has lost its last write")

// bounds says which entries a log holds. Each transaction stores it, so that entries cannot go missing unseen.
type bounds struct {
	// Transaction is the one that stored the bounds. If the file has a later one, the first release has written to it.
	Transaction uint64
	// First and Last are 0 in an empty log.
	First, Last uint64
	// ChecksumsFrom is the index from which every entry has a checksum.
	ChecksumsFrom uint64
}

// boltLog is a LogStore in a bbolt file. It never returns an entry other than as it was written.
type boltLog struct {
	db *bbolt.DB
	// file is the one that db has open.
	file *os.File
	// bounds is as of the last transaction that has returned.
	bounds atomic.Pointer[bounds]
	// writing lets one transaction at a time start from bounds and replace it.
	writing sync.Mutex
	// written is how many bytes transactions have allocated since the file was last unmapped. Writing guards it.
	written int64
}

// OpenBolt opens a log in a bbolt file, creating it if need be.
func OpenBolt(path string) (LogStore, error) {
	l, blank := &boltLog{}, isBlank(path)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{
		// The free list is rebuilt at start instead of being written with every commit.
		NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, Timeout: time.Second,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			l.file, err = os.OpenFile(name, flag, mode)
			return l.file, err
		},
	})
	if err != nil {
		if blank {
			// A full disk can cut a new file's first write short, and bbolt would crash on that file at the next try.
			_ = os.Remove(path)
		}
		return nil, err
	}
	l.db = db
	if err := l.guard(func() error { return db.Update(l.load) }); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return l, nil
}

// isBlank reports whether a log's file is missing or empty.
func isBlank(path string) bool {
	info, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0
}

// load reads the bounds, and stores them again. That write also replaces a damaged meta page.
func (l *boltLog) load(tx *bbolt.Tx) error {
	// A new file has had transactions 0 and 1.
	if tx.ID() == 2 {
		for _, name := range [][]byte{entriesBucket, boundsBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
	}
	if tx.Bucket(entriesBucket) == nil || tx.Bucket(boundsBucket) == nil {
		return damagedLog("a bucket is missing")
	}
	var b bounds
	if stored := tx.Bucket(boundsBucket).Get(boundsKey); stored != nil {
		if _, err := binary.Decode(stored, binary.BigEndian, &b); err != nil || !endsInChecksum(stored) {
			return damagedLog("its bounds do not match their checksum")
		}
	}
	if b.Transaction != uint64(tx.ID()-1) {
		b = bounds{}
		cursor := tx.Bucket(entriesBucket).Cursor()
		if first, _ := cursor.First(); first != nil {
			last, _ := cursor.Last()
			b.First, b.Last = binary.BigEndian.Uint64(first), binary.BigEndian.Uint64(last)
		}
		b.ChecksumsFrom = b.Last + 1
	}
	l.bounds.Store(&b)
	return b.store(tx)
}

func (b *bounds) store(tx *bbolt.Tx) error {
	b.Transaction = uint64(tx.ID())
	encoded, err := binary.Append(nil, binary.BigEndian, b)
	return errors.Join(err, tx.Bucket(boundsBucket).Put(boundsKey, withChecksum(encoded)))
}

// guard turns bbolt's ways of meeting a damaged page, a panic or a fault in its mapped file, into an error.
func (l *boltLog) guard(use func() error) (err error) {
	// Without its meta pages, bbolt would panic while it holds its locks.
	if p := (&pages{file: l.file}); !p.readMeta(0) && p.readMetas() == 0 || p.cut() {
		return damagedLog("it was cut short or overwritten")
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damagedLog("%v", cause)
		}
	}()
	return withCause(use())
}

// withCause gives an error back the cause that bbolt keeps only as text when it cannot grow its file. Without its cause,
// a full disk would be taken for damage.
func withCause(err error) error {
	if !IsDamage(err) || errors.Is(err, ErrDamagedLog) {
		return err
	}
	for _, cause := range notDamage {
		if text, found := strings.CutSuffix(err.Error(), cause.Error()); found {
			return fmt.Errorf("%s%w", text, cause)
		}
	}
	return err
}

// change runs a transaction that changes the entries, and their bounds to match.
func (l *boltLog) change(edit func(entries *bbolt.Bucket, b *bounds) error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	b := *l.bounds.Load()
	return l.guard(func() error {
		// DB.Update would answer a panic by walking the whole tree, where a second panic cannot be recovered.
		tx, err := l.db.Begin(true)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // It fails only after a commit.
		if uint64(tx.ID()) <= b.Transaction {
			return errLostWrite
		}
		// The map surely covers the file only if the file's last transaction was this log's own.
		first, mapped := b.First, int64(0)
		if uint64(tx.ID()) == b.Transaction+1 {
			mapped = tx.Size()
		}
		if err := errors.Join(edit(tx.Bucket(entriesBucket), &b), b.store(tx)); err != nil {
			return err
		}
		if err := tx.Commit(); err != nil {
			return err
		}
		l.bounds.Store(&b)
		stats := tx.Stats()
		if l.written += stats.GetPageAlloc(); l.written >= unmapEvery || b.First != first {
			l.written = 0
			l.unmap(mapped)
		}
		return nil
	})
}

// unmapEvery is how many bytes are written to a log between two calls of unmap.
const unmapEvery = 4 << 20

// unmap takes the first bytes of bbolt's map of the file out of the process's resident memory. Old entries are seldom read,
// and come back from the file if they are. The caller holds writing, so the map cannot move meanwhile.
func (l *boltLog) unmap(bytes int64) {
	// A failure only leaves the pages where they are.
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, l.db.Info().Data, uintptr(bytes), syscall.MADV_DONTNEED)
}

func entryKey(index uint64) []byte { return binary.BigEndian.AppendUint64(nil, index) }

// StoreLog implements raft.LogStore.
func (l *boltLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore.
func (l *boltLog) StoreLogs(entries []*raft.Log) error {
	return l.change(func(bucket *bbolt.Bucket, b *bounds) error {
		for _, entry := range entries {
			addChecksum(entry)
			encoded := make([]byte, 0, len(entry.Data)+128)
			if err := codec.NewEncoderBytes(&encoded, msgpack).Encode(entry); err != nil {
				return err
			}
			if err := bucket.Put(entryKey(entry.Index), encoded); err != nil {
				return err
			}
			b.First, b.Last = cmp.Or(b.First, entry.Index), max(b.Last, entry.Index)
		}
		return nil
	})
}

// DeleteRange implements raft.LogStore. Raft deletes only from one end of the log.
func (l *boltLog) DeleteRange(first, last uint64) error {
	return l.change(func(bucket *bbolt.Bucket, b *bounds) error {
		first, last := max(first, b.First), min(last, b.Last)
		switch {
		case first > last:
			return nil
		case first == b.First && last == b.Last:
			b.First, b.Last = 0, 0
		case first == b.First:
			b.First = last + 1
		case last == b.Last:
			b.Last = first - 1
		default:
			return fmt.Errorf("entries %d to %d are in the middle of the log", first, last)
		}
		b.ChecksumsFrom = min(b.ChecksumsFrom, b.Last+1)
		for index := first; index <= last; index++ {
			if err := bucket.Delete(entryKey(index)); err != nil {
				return err
			}
		}
		return nil
	})
}

// GetLog implements raft.LogStore.
func (l *boltLog) GetLog(index uint64, entry *raft.Log) error {
	b, encoded, err := l.read(index)
	if err == nil && encoded == nil && b.has(index) {
		// Raft may have deleted the entry just now. Between transactions, the bounds and the entries agree.
		l.writing.Lock()
		b, encoded, err = l.read(index)
		l.writing.Unlock()
	}
	if err != nil || !b.has(index) {
		return cmp.Or(err, raft.ErrLogNotFound)
	}
	*entry = raft.Log{}
	err = codec.NewDecoderBytes(encoded, msgpack).Decode(entry)
	if err != nil || entry.Index != index || index >= b.ChecksumsFrom && len(entry.Extensions) == 0 {
		return damagedLog("entry %d cannot be read", index)
	}
	if err := CheckEntry(entry); err != nil {
		return damagedLog("%w", err)
	}
	return nil
}

// read returns the bounds and, if the file has it, an encoded entry.
func (l *boltLog) read(index uint64) (b *bounds, encoded []byte, err error) {
	b = l.bounds.Load()
	err = l.guard(func() error {
		return l.db.View(func(tx *bbolt.Tx) error {
			if uint64(tx.ID()) < b.Transaction {
				return errLostWrite
			}
			encoded = bytes.Clone(tx.Bucket(entriesBucket).Get(entryKey(index)))
			return nil
		})
	})
	return b, encoded, err
}

func (b *bounds) has(index uint64) bool { return index != 0 && b.First <= index && index <= b.Last }

// FirstIndex implements raft.LogStore.
func (l *boltLog) FirstIndex() (uint64, error) { return l.bounds.Load().First, nil }

// LastIndex implements raft.LogStore.
func (l *boltLog) LastIndex() (uint64, error) { return l.bounds.Load().Last, nil }

// Close implements io.Closer. It waits for a change in progress, whose unmap needs the map to be there.
func (l *boltLog) Close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.db.Close()
}
