package raftstore

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/hashicorp/raft"
)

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
