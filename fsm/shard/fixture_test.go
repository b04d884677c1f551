package shard

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/punt/punt/fsm/journal"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
)

// An intent is open only for a moment, so the stores of the fixtures in cluster-test/release have none. The fixture here
// lists the keys and values of a store that has an open intent of each kind, and a link that waits for a recount.

var writeFixture = flag.Bool("write", false, "write the fixture of the current format, in place of any that is there")

func intentFixture(format int) string { return fmt.Sprintf("testdata/intents-format%d.txt", format) }

// TestWriteFixture is part of `make fixture`.
func TestWriteFixture(t *testing.T) {
	if !*writeFixture {
		t.Skip("`make fixture` runs it")
	}
	r, links := newReplica(t), map[string]*pb.Link{}
	codes := []string{"edited", "deleted", "freed", "expired", "limited", "moved"}
	var slots []uint32
	for _, code := range codes {
		links[code] = newLink(code)
		slots = append(slots, nameOf(links[code]).slot())
	}
	links["expired"].ExpiresAt = 1
	r.must(pb.Status_OK, &pb.Seed{Slots: slots})
	for _, code := range codes {
		r.must(pb.Status_OK, &pb.Create{Link: links[code]})
	}
	r.applyAndCommit(edit(links["limited"], func(l *pb.Link) { l.MaxVisits = 5 }))

	// The commands so far had no time, so the only events are those that the open intents will cause.
	for i, change := range []*pb.Change{
		retitle(links["edited"]), edit(links["deleted"], func(l *pb.Link) { l.Deleted = true }), {Code: "freed", Version: 1, Origin: 7},
	} {
		r.now, change.Cause = int64(101+i), &pb.Cause{User: "bob", KeyId: "key"}
		r.must(pb.Status_OK, change)
	}
	r.now++
	r.must(pb.Status_OK, &pb.Sweep{Now: r.now, RecycleBefore: 2})
	moving := []uint32{nameOf(links["moved"]).slot()}
	r.must(pb.Status_OK, step(1, pb.MoveStep_FREEZE, moving))
	r.must(pb.Status_OK, step(1, pb.MoveStep_RELEASE, moving))

	check(t, os.MkdirAll("testdata", 0o755))
	check(t, os.WriteFile(intentFixture(store.Format), []byte(strings.Join(r.dump(), "\n")+"\n"), 0o644))
}

// loadReplica opens a store that holds the rows of a dump.
func loadReplica(t *testing.T, path string) *replica {
	rows, err := os.ReadFile(path)
	check(t, err)
	options := store.Options{FS: vfs.NewMem()}
	s, err := store.Open("", options)
	check(t, err)
	for row := range strings.Lines(string(rows)) {
		var key, value string
		_, err := fmt.Sscanf(row, "%q %q", &key, &value)
		check(t, err)
		check(t, s.Read(func(db *pebble.DB) error { return db.Set([]byte(key), []byte(value), pebble.Sync) }))
	}
	check(t, s.Close())
	return openReplica(t, "", options)
}

func TestFixtureIntentsAreCarriedOut(t *testing.T) {
	fixtures, err := filepath.Glob("testdata/intents-format*.txt")
	check(t, err)
	equal(t, "format 2 has a fixture", slices.Contains(fixtures, intentFixture(2)), true)
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			r := loadReplica(t, fixture)
			oldest, newest := r.Intents()
			equal(t, "open intents", [2]uint64{oldest, newest}, [2]uint64{10, 15})
			for _, code := range []string{"edited", "deleted", "freed", "expired", "moved"} {
				equal(t, code+" may be served under a lease", r.peek(Name{Code: code}) != nil, false)
			}
			same(t, "the link before the commit", r.get("edited").Link, newLink("edited"))
			r.must(pb.Status_BUSY, retitle(newLink("edited")))
			equal(t, "the limited link needs a recount", r.get("limited").Link.GetNeedsRecount(), true)

			r.now = 200
			r.must(pb.Status_OK, &pb.Commit{Through: newest})
			oldest, _ = r.Intents()
			equal(t, "the oldest intent after the commit", oldest, 0)
			same(t, "the edited link", r.peek(Name{Code: "edited"}), retitle(newLink("edited")).Link)
			equal(t, "the deleted link is a tombstone", r.get("deleted").Link.GetDeleted(), true)
			equal(t, "the freed link", r.get("freed").Status, pb.Status_NOT_FOUND)
			equal(t, "the expired link", r.get("expired").Status, pb.Status_NOT_FOUND)
			equal(t, "the moved link", r.get("moved").Status, pb.Status_WRONG_SLOT)

			page, err := journal.Answer(r.store, wrap(&pb.Query{}, &pb.ReadStream{Before: math.MaxUint64}))
			check(t, err)
			var events []string
			for _, item := range page.Items {
				e := item.Event
				events = append(events, fmt.Sprintf("%s %s by %q with %q at %d", e.Type, e.Code, e.User, e.KeyId, e.Time))
			}
			equal(t, "events", strings.Join(events, "\n"), `link.edited edited by "bob" with "key" at 101
link.deleted deleted by "bob" with "key" at 102
link.deleted freed by "bob" with "key" at 103
link.deleted expired by "" with "" at 104`)
		})
	}
}
