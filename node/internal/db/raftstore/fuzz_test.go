package raftstore

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"

	"github.com/punt/punt/node/internal/db/datadir"
)

// splice returns some bytes with a part of them replaced.
func splice(sound []byte, at, cut uint8, insert []byte) []byte {
	return slices.Concat(sound[:min(int(at), len(sound))], insert, sound[min(int(at)+int(cut), len(sound)):])
}

// A log gives an entry as it was written, or says that it is damaged.
func FuzzEntry(f *testing.F) {
	log := must(unsynced(filepath.Join(f.TempDir(), logFile))).(*boltLog)
	f.Cleanup(func() { check(f, log.Close()) })
	written := raft.Log{Index: 1, Term: 2, Data: []byte("a command")}
	check(f, log.StoreLog(&written))
	_, sound, err := log.read(1)
	check(f, err)
	f.Add(uint8(0), uint8(0), []byte{})
	f.Add(uint8(20), uint8(1), []byte{0xdd, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, at, cut uint8, insert []byte) {
		stored := splice(sound, at, cut, insert)
		check(t, log.change(func(entries *bbolt.Bucket, _ *bounds) error { return entries.Put(entryKey(1), stored) }))
		var got raft.Log
		err := log.GetLog(1, &got)
		if errors.Is(err, ErrDamagedLog) && !bytes.Equal(stored, sound) {
			return
		}
		if err != nil || got.Term != written.Term || got.Type != written.Type || !bytes.Equal(got.Data, written.Data) {
			t.Errorf("%q reads as %+v, %v", stored, got, err)
		}
	})
}

// A ballot has the term that was saved, or is reported as lost.
func FuzzBallot(f *testing.F) {
	files := vfs.NewMem()
	check(f, files.MkdirAll("replica", 0o700), must(OpenDir(files, "replica", datadir.Expected{})).Ballot().RaiseTerm(7))
	path := files.PathJoin("replica", ballotFile)
	sound := must(datadir.ReadFile(files, path))
	f.Add(uint8(0), uint8(0), []byte{})
	f.Add(uint8(1), uint8(1), []byte{6})
	f.Fuzz(func(t *testing.T, at, cut uint8, insert []byte) {
		stored := splice(sound, at, cut, insert)
		check(t, datadir.WriteFile(files, path, stored))
		dir, err := OpenDir(files, "replica", datadir.Expected{Ballot: true, Checksums: true})
		if errors.Is(err, ErrBallotLost) && !bytes.Equal(stored, sound) {
			return
		}
		if err != nil || dir.Ballot().Term() != 7 {
			t.Errorf("%q reads as term %d, %v", stored, dir.Ballot().Term(), err)
		}
	})
}
