package raftstore

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
)

func TestANewLogThatFoundNoRoomOpensAtALaterTry(t *testing.T) {
	const variable = "PUNT_TEST_CUT_LOG"
	if path := os.Getenv(variable); path != "" {
		// The limit holds for a whole process, so these tries have one to themselves. Bbolt starts a file with four
		// pages, and then grows it.
		page := uint64(os.Getpagesize())
		for _, pages := range []uint64{2, 4} {
			check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: pages * page, Max: 4 * page}))
			if _, err := OpenBolt(path); !errors.Is(err, syscall.EFBIG) || IsDamage(err) {
				t.Fatalf("with room for %d pages, the log got %v", pages, err)
			}
		}
		return
	}
	path := filepath.Join(t.TempDir(), logFile)
	cramped := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cramped.Env = append(os.Environ(), variable+"="+path)
	if output, err := cramped.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	log := must(OpenBolt(path))
	check(t, log.StoreLog(&raft.Log{Index: 1, Term: 1}))
	check(t, log.Close())
}

func TestALongLogIsNotKeptInResidentMemory(t *testing.T) {
	const entries, entryBytes = 256, 128 << 10
	path := filepath.Join(t.TempDir(), "log.db")
	log, err := OpenBolt(path)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	data := bytes.Repeat([]byte("x"), entryBytes)
	for index := uint64(1); index <= entries; index++ {
		if err := log.StoreLog(&raft.Log{Index: index, Term: 1, Data: data}); err != nil {
			t.Fatal(err)
		}
	}
	resident := func() int {
		maps, _ := os.ReadFile("/proc/self/smaps")
		kib, _ := strconv.Atoi(string(regexp.MustCompile(`(?s)` + regexp.QuoteMeta(path) + `\n.*?\nRss: +(\d+) kB`).FindSubmatch(maps)[1]))
		return kib << 10
	}
	if err := readAll(log, func() error { return nil }); err != nil || resident() < entries*entryBytes {
		t.Fatalf("reading the log made %d bytes resident: %v", resident(), err)
	}
	if err := log.DeleteRange(1, 1); err != nil || resident() > entries*entryBytes/4 {
		t.Errorf("%d bytes are still resident: %v", resident(), err)
	}
	var first raft.Log
	if err := log.GetLog(2, &first); err != nil || !bytes.Equal(first.Data, data) {
		t.Errorf("the first entry has %d bytes: %v", len(first.Data), err)
	}
}
