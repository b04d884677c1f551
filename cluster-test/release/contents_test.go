package release

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/fsm/journal"
	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/shard"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node"
)

// This file reads the stores and the logs of a data directory whose node is stopped.

func groupDir(dir string, group uint32) string {
	return filepath.Join(dir, "groups", fmt.Sprint(group))
}

func withStore(t *testing.T, dir string, group uint32, use func(*store.Store)) {
	s := must(store.Open(filepath.Join(groupDir(dir, group), "store"), store.Options{ReadOnly: true}))
	use(s)
	check(t, s.Close())
}

func metaState(t *testing.T, dir string) (state *meta.State) {
	withStore(t, dir, topology.Meta, func(s *store.Store) { state = must(meta.Read(s)) })
	return state
}

// storeContents returns the records of the slots that a group owns, and each stream of its journal followed by its items.
func storeContents(t *testing.T, dir string, group uint32) (all []proto.Message) {
	withStore(t, dir, group, func(s *store.Store) {
		if group != topology.Meta {
			machine := must(shard.Open(s))
			for slot := range uint32(topology.Slots) {
				for _, record := range must(machine.Query(&pb.Query{Kind: &pb.Query_Export{Export: &pb.Export{Slots: []uint32{slot}}}})).Records {
					all = append(all, record)
				}
			}
		}
		check(t, s.Read(func(db *pebble.DB) error {
			for _, stream := range must(journal.Streams(db)) {
				all = append(all, stream)
				for _, item := range must(journal.Read(db, &pb.ReadStream{Id: stream.Id, Kind: stream.Kind, From: stream.First, Before: math.MaxUint64})).Items {
					all = append(all, item)
				}
			}
			return nil
		}))
	})
	return all
}

// unexported returns the records that a backup leaves out, wholly or in part. The items of streams are not among them,
// since the API shows those.
func unexported(t *testing.T, dir string) []proto.Message {
	state := metaState(t, dir)
	// The rest of the cluster's record changes with each start.
	c := state.Cluster
	all := []proto.Message{state.Settings, &pb.Cluster{Id: c.Id, Removed: c.Removed, Pruned: c.Pruned, VisitsSince: c.VisitsSince}}
	for _, record := range state.Records() {
		if !record.BackedUp() || record.GetWebhook() != nil || record.GetKey().GetSecretText() != "" {
			all = append(all, record)
		}
	}
	for _, group := range c.Groups {
		for _, message := range storeContents(t, dir, group.Id) {
			record, _ := message.(*pb.Record)
			if _, isStream := message.(*pb.Stream); isStream || record.GetClaim().GetDelivery() != nil {
				all = append(all, message)
			}
		}
	}
	return all
}

// withLog calls use with a group's log, and with the entries in it that hold commands, by index.
func withLog(t *testing.T, dir string, group uint32, use func(node.LogStore, map[uint64]*pb.Entry)) {
	path := filepath.Join(groupDir(dir, group), "log.db")
	must(os.Stat(path))
	log, entries := must(node.OpenBoltLog(path)), map[uint64]*pb.Entry{}
	for index := must(log.FirstIndex()); index <= must(log.LastIndex()); index++ {
		var stored raft.Log
		check(t, log.GetLog(index, &stored))
		entries[index] = entryIn(&stored)
	}
	use(log, entries)
	check(t, log.Close())
}

// entryIn returns an empty entry for one of Raft's own.
func entryIn(stored *raft.Log) *pb.Entry {
	entry := &pb.Entry{}
	if stored.Type == raft.LogCommand {
		must(0, proto.Unmarshal(stored.Data, entry))
	}
	return entry
}

func commandsIn(entry *pb.Entry) (commands []*pb.Command) {
	for _, batch := range entry.Batches {
		commands = append(commands, batch.Commands...)
	}
	return commands
}

// cutBeforeRelease ends meta's log just before the node last gave up a duty, as a power cut at that moment would have.
// No clean stop leaves a duty's record behind.
func cutBeforeRelease(t *testing.T, dir string) {
	withLog(t, dir, topology.Meta, func(log node.LogStore, entries map[uint64]*pb.Entry) {
		last := must(log.LastIndex())
		for index := last; entries[index] != nil; index-- {
			if slices.ContainsFunc(commandsIn(entries[index]), func(c *pb.Command) bool {
				return slices.ContainsFunc(c.GetUpdate().GetDeletes(), func(r *pb.MetaRecord) bool { return r.GetLocalDuty() != nil })
			}) {
				check(t, log.DeleteRange(index, last))
				return
			}
		}
		t.Fatal("the node has given up no duty")
	})
}

// logWatcher notes the commands that a running node writes to its logs. It shows work that no reply does, such as a sweep.
type logWatcher struct {
	mu       sync.Mutex
	commands []*pb.Command
}

type watchedLog struct {
	node.LogStore
	watcher *logWatcher
}

func (w *logWatcher) open(path string) (node.LogStore, error) {
	log, err := node.OpenBoltLog(path)
	return watchedLog{log, w}, err
}

func (l watchedLog) StoreLogs(entries []*raft.Log) error {
	err := l.LogStore.StoreLogs(entries)
	l.watcher.mu.Lock()
	defer l.watcher.mu.Unlock()
	for _, stored := range entries {
		l.watcher.commands = append(l.watcher.commands, commandsIn(entryIn(stored))...)
	}
	return err
}

func (w *logWatcher) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.commands = nil
}

func (w *logWatcher) wait(what string, wanted func(*pb.Command) bool) error {
	return harness.Eventually(func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !slices.ContainsFunc(w.commands, wanted) {
			return errors.New("no log has " + what)
		}
		return nil
	})
}
