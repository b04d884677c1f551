package raftstore

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/node/internal/db/datadir"
)

// A cluster cannot be stopped reliably in the middle of a repair, so the fixtures in cluster-test/release have none. The
// fixture here has two data directories. The node in "repairing" has a replica in each state of repair, and the node in
// "rejoining" has set all of its replicas aside and given up its ID.

var writeFixture = flag.Bool("write", false, "write the fixture of the current format, in place of any that is there")

// The groups of the node in "repairing". Each had a log that ended at entry 5, and a store that had applied entry 3.
const (
	replacedGroup = 1 // Its files were set aside, and the end of its log is known.
	lostGroup     = 2 // Its files were set aside, and the end of its log is not known.
	tornGroup     = 3 // Its log may lack its last write.
	adoptedGroup  = 4 // Its store went on to entry 8, and has taken the place of its torn log.
	resolvedGroup = 5 // Its doubt has ended at a position that the other voters gave.
)

var setAsideAt = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func repairFixture(format int) string { return fmt.Sprintf("testdata/repairs-format%d.zip", format) }

// TestWriteFixture is part of `make fixture`.
func TestWriteFixture(t *testing.T) {
	if !*writeFixture {
		t.Skip("`make fixture` runs it")
	}
	root := t.TempDir()
	member := func(name string) *datadir.Dir {
		data := must(datadir.Open(vfs.Default, filepath.Join(root, name)))
		check(t, data.SetCluster(&pb.Cluster{Id: "fixture", Format: store.Format, TimeScale: 1}, nil))
		return data
	}

	data := member("repairing")
	for group, end := range map[uint32]*Position{replacedGroup: {2, 5}, lostGroup: nil} {
		dir := writeReplica(t, data, group, 3)
		check(t, dir.SetAside(must(data.NewAside(group, setAsideAt)), end), data.Expect(group, true, false))
	}
	check(t, writeReplica(t, data, tornGroup, 3).ballot.doubt(pb.Doubt_TORN))
	dir := writeReplica(t, data, adoptedGroup, 8)
	s, log := must(store.Open(dir.StorePath(), store.Options{ReadOnly: true})), must(dir.OpenLog(OpenBolt, func(error) {}))
	check(t, dir.ballot.doubt(pb.Doubt_TORN), log.AdoptStore(s.Head()), log.Close(), s.Close())
	dir = writeReplica(t, data, resolvedGroup, 3)
	check(t, dir.ballot.doubt(pb.Doubt_TORN), dir.ballot.Resolve(Position{3, 9}), data.Close())

	data = member("rejoining")
	writeReplica(t, data, 1, 3)
	check(t, data.GiveUpID([]string{"a.example:7420", "b.example:7420"}, setAsideAt), data.Close())

	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	check(t, archive.AddFS(os.DirFS(root)), archive.Close())
	check(t, os.MkdirAll("testdata", 0o755), os.WriteFile(repairFixture(store.Format), zipped.Bytes(), 0o644))
}

// writeReplica makes a stopped replica that is in term 4, and voted for "b" in term 3. Its log has entries 1 to 5 of term 2.
func writeReplica(t *testing.T, data *datadir.Dir, group uint32, applied uint64) *Dir {
	dir := must(OpenDir(vfs.Default, data.GroupDir(group), data.Expected(group)))
	b := dir.Ballot()
	check(t, dir.Host(7), b.SetUint64([]byte(voteTermKey), 3), b.Set([]byte(candidateKey), []byte("b")), b.RaiseTerm(4))
	entry := must(proto.Marshal(&pb.Entry{Format: store.Format}))
	log := must(dir.OpenLog(OpenBolt, func(error) {}))
	for index := range uint64(5) {
		check(t, log.disk.StoreLog(&raft.Log{Index: index + 1, Term: 2, Data: entry}))
	}
	s := must(store.Open(dir.StorePath(), store.Options{}))
	must(s.Apply(must(meta.Open(s)), []store.Entry{
		{Index: 1, Term: 2, Members: &pb.Members{Index: 1, Voters: []string{"a", "b"}}}, {Index: applied, Term: 2, Data: entry},
	}))
	check(t, s.Sync(), s.Close(), log.Close(), data.Expect(group, true, true))
	return dir
}

// inEachFixture runs a test on a fresh copy of one data directory from each format's fixture. Format 1 had no repairs.
func inEachFixture(t *testing.T, name string, test func(*testing.T, *datadir.Dir)) {
	fixtures := must(filepath.Glob("testdata/repairs-format*.zip"))
	if !slices.Contains(fixtures, repairFixture(2)) {
		t.Fatalf("the fixtures are %v, without that of format 2", fixtures)
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			archive, root := must(zip.OpenReader(fixture)), t.TempDir()
			check(t, os.CopyFS(root, archive), archive.Close())
			data, err := datadir.Open(vfs.Default, filepath.Join(root, name))
			check(t, err)
			defer data.Close()
			test(t, data)
		})
	}
}

func openGroup(t *testing.T, data *datadir.Dir, group uint32) *Dir {
	t.Helper()
	dir, err := OpenDir(vfs.Default, data.GroupDir(group), data.Expected(group))
	check(t, err)
	return dir
}

// wantReplica checks how far a replica's log and its store reach.
func wantReplica(t *testing.T, dir *Dir, end Position, applied uint64) {
	t.Helper()
	log, err := dir.OpenLog(OpenBolt, func(error) {})
	check(t, err, dir.ProbeStore())
	defer log.Close()
	s, err := store.Open(dir.StorePath(), store.Options{ReadOnly: true})
	check(t, err)
	defer s.Close()
	if got := must(log.End()); got != end || s.Applied() != applied || dir.Manifest().GetSince() != 7 {
		t.Errorf("in %s, the log ends at %v and the store at %d, and the manifest is {%v}", dir.path, got, s.Applied(), dir.Manifest())
	}
}

// wantAside opens a directory of files that were set aside as `punt backup --data` does, and returns its node's ID.
func wantAside(t *testing.T, data *datadir.Dir, name string, group uint32) string {
	t.Helper()
	aside, err := datadir.Inspect(vfs.Default, filepath.Join(data.Path(), "damaged", name))
	check(t, err)
	defer aside.Close()
	if groups := must(aside.Groups()); aside.Cluster() != "fixture" || !slices.Equal(groups, []uint32{group}) {
		t.Errorf("%s has the groups %v of cluster %q", name, groups, aside.Cluster())
	}
	wantReplica(t, openGroup(t, aside, group), Position{2, 5}, 3)
	return aside.ID()
}

func TestFixtureBallotsKeepTheirDoubts(t *testing.T) {
	inEachFixture(t, "repairing", func(t *testing.T, data *datadir.Dir) {
		for group, want := range map[uint32]struct {
			doubt          pb.Doubt
			forgotten, end Position
			// applied is 0 if the group has no replica here.
			applied uint64
		}{
			replacedGroup: {doubt: pb.Doubt_REPLACED, forgotten: Position{2, 5}},
			lostGroup:     {doubt: pb.Doubt_LOST},
			tornGroup:     {doubt: pb.Doubt_TORN, end: Position{2, 5}, applied: 3},
			adoptedGroup:  {doubt: pb.Doubt_TORN, end: Position{2, 8}, applied: 8},
			resolvedGroup: {forgotten: Position{3, 9}, end: Position{2, 5}, applied: 3},
		} {
			dir := openGroup(t, data, group)
			b := dir.Ballot()
			voted, candidate := must(b.GetUint64([]byte(voteTermKey))), string(must(b.Get([]byte(candidateKey))))
			if b.Doubt() != want.doubt || b.Forgotten() != want.forgotten || b.Term() != 4 || voted != 3 || candidate != "b" {
				t.Errorf("group %d has the ballot {%v}", group, b.saved.Load())
			}
			hosted := want.applied > 0
			if got := data.Expected(group); got != (datadir.Expected{Ballot: true, Replica: hosted, Checksums: true}) || (dir.Manifest() != nil) != hosted {
				t.Errorf("group %d is expected to have %+v, and has the manifest {%v}", group, got, dir.Manifest())
			}
			if hosted {
				wantReplica(t, dir, want.end, want.applied)
			}
		}
	})
}

func TestFixtureFilesThatWereSetAsideAreReadAndPruned(t *testing.T) {
	inEachFixture(t, "repairing", func(t *testing.T, data *datadir.Dir) {
		for _, group := range []uint32{replacedGroup, lostGroup} {
			name := fmt.Sprintf("group-%d-20270101T120000.000000Z", group)
			if id := wantAside(t, data, name, group); id != data.ID() {
				t.Errorf("%s belongs to node %s, want %s", name, id, data.ID())
			}
			newer := must(data.NewAside(group, setAsideAt.Add(time.Second)))
			check(t, data.PruneAside(group))
			must(os.Stat(newer))
			if _, err := os.Stat(filepath.Join(data.Path(), "damaged", name)); err == nil {
				t.Errorf("%s is kept beside a newer copy", name)
			}
		}
	})
}

func TestFixtureNodeThatGaveUpItsIDKnowsWhereToRejoin(t *testing.T) {
	inEachFixture(t, "rejoining", func(t *testing.T, data *datadir.Dir) {
		if !slices.Equal(data.Rejoin(), []string{"a.example:7420", "b.example:7420"}) || data.Cluster() != "" || data.Expected(1).Ballot {
			t.Errorf("the node of cluster %q rejoins through %v, and expects %+v", data.Cluster(), data.Rejoin(), data.Expected(1))
		}
		if old := wantAside(t, data, "node-20270101T120000.000000Z", 1); old == data.ID() {
			t.Errorf("the node still has the ID %s", old)
		}
	})
}
