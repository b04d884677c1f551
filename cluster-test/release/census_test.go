package release

import (
	"bytes"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/punt/punt/fsm/journal"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node"
	"github.com/punt/punt/rpc/backup"
)

// firstGroups are the groups whose stores were put back to the middle of the fixture's life, so that the rest is only in
// their logs.
var firstGroups = []uint32{topology.Meta, 1}

// passing names the fields that are set only for a moment in a store, or in an answer. The fixture in fsm/shard has
// the two of a link.
const passing = "Link.intent Link.needs_recount Item.picked"

// A field, a command or a kind of record that is added fails this test until the generator writes it.
func TestTheNewestFixtureFillsEveryField(t *testing.T) {
	if released < store.Format {
		t.Skipf("format %d is not released, so it has no fixture yet", store.Format)
	}
	fixture, _ := readFixture(t, store.Format)
	dir := unzip(t, fixture)

	t.Run("backup", func(t *testing.T) {
		file := []byte(read(fixture, backupFile))
		r, all := must(backup.NewReader(bytes.NewReader(file))), frames(t, file)
		r.OnVisits = func(some *pb.Inherit) error { all = append(all, proto.Clone(some)); return nil }
		check(t, r.Each(func(*pb.Record) error { return nil }))
		if r.ClusterFormat != store.Format || r.VisitsSince == 0 || len(r.Omitted) == 0 {
			t.Errorf("the backup has format %d and visits since %d, and omits %q", r.ClusterFormat, r.VisitsSince, r.Omitted)
		}
		fills(t, all, passing,
			// A backup holds no secret, nothing that belongs to one cluster, and no event.
			"Key.secret_text Settings.oidc_client_secret Webhook.secret Claim.delivery Record.mark Item.event",
			// A restore works these out, and no stream of the fixture's needs a second frame.
			"Stream.first Stream.next Stream.bytes Item.bytes Item.start")
	})
	t.Run("stores", func(t *testing.T) {
		state := metaState(t, dir)
		all := []proto.Message{state.Settings, state.Cluster}
		for _, record := range state.Records() {
			all = append(all, record)
		}
		for _, group := range firstGroups {
			all = append(all, storeContents(t, dir, group)...)
		}
		// A clean stop leaves no move, no removal and no duty under way. The logs have those.
		fills(t, all, passing, "Cluster.moves Group.retiring Node.leaving MetaRecord.local_duty")
	})
	t.Run("logs", func(t *testing.T) {
		var all []proto.Message
		for _, group := range firstGroups {
			var applied uint64
			withStore(t, dir, group, func(s *store.Store) { applied = s.Applied() })
			withLog(t, dir, group, func(_ node.LogStore, entries map[uint64]*pb.Entry) {
				for index, entry := range entries {
					if index > applied {
						all = append(all, entry)
					}
				}
			})
		}
		fills(t, all, passing,
			// Only a new cluster has these commands, and only a new cluster takes a restore. The stores have what they left.
			"Command.seed Update.code_key Command.add_version Create.restored",
			// The fixture of format 1 has these.
			"Update.users Update.keys Update.domains Update.delete_keys Update.delete_domains AddCounts.links",
			// The state machines work these out. A log has them only if a move or a removed group happens to carry them.
			"Cause.time Tally.missed Event.domain Stream.first Stream.trimmed_at")
	})
	t.Run("paths", func(t *testing.T) {
		// The directories that a test is given have its name in them.
		check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.Contains(read(path), "TestWriteFixture") {
				t.Errorf("%s holds a path of the machine that wrote it", path)
			}
			return err
		}))
	})
	t.Run("keys", func(t *testing.T) {
		withStore(t, dir, 1, func(s *store.Store) { check(t, s.Read(func(db *pebble.DB) error { return hasEveryKindOfKey(t, db) })) })
	})
}

// fills checks that each field of the messages, at any depth, is set in one of them. The exempt fields are named as in
// "Link.intent", with spaces between them.
func fills(t *testing.T, messages []proto.Message, exempt ...string) {
	filled := map[string]bool{}
	var note func(m protoreflect.Message)
	note = func(m protoreflect.Message) {
		for i, fields := 0, m.Descriptor().Fields(); i < fields.Len(); i++ {
			field := fields.Get(i)
			name := strings.TrimPrefix(string(field.FullName()), "punt.fsm.")
			filled[name] = filled[name] || m.Has(field)
			switch {
			case field.Message() == nil || !m.Has(field):
			case field.IsList():
				for j, list := 0, m.Get(field).List(); j < list.Len(); j++ {
					note(list.Get(j).Message())
				}
			default:
				note(m.Get(field).Message())
			}
		}
	}
	for _, message := range messages {
		note(message.ProtoReflect())
	}
	for _, name := range slices.Sorted(maps.Keys(filled)) {
		if !filled[name] && !slices.Contains(strings.Fields(strings.Join(exempt, " ")), name) {
			t.Errorf("no record has %s", name)
		}
	}
}

// hasEveryKindOfKey checks a shard group's store for each kind that the source lists, which includes every index.
func hasEveryKindOfKey(t *testing.T, db *pebble.DB) error {
	kinds := find(t, read(root, "fsm/shard/keys.go")+read(root, "fsm/journal/keys.go"), `^\t(?:kind\w+|\w+Letter) += '(.)'`)
	keys := must(db.NewIter(nil))
	for _, kind := range append(kinds, "\x00barred/", "\x00session/", "\x00spanned") {
		// An intent is open only for a moment, so here only the logs have them. The fixture in fsm/shard has stored ones.
		if kind != "i" && (!keys.SeekGE([]byte(kind)) || !bytes.HasPrefix(keys.Key(), []byte(kind))) {
			t.Errorf("no key starts with %q", kind)
		}
	}
	var folded pb.Folded
	must(store.Get(db, []byte("F"), &folded))
	if next := must(journal.NextVisit(db)); folded.Before == 0 || folded.Before >= next {
		t.Errorf("%d of %d visits are folded, and the store should have both kinds", folded.Before, next)
	}
	return keys.Close()
}
