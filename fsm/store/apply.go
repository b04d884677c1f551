package store

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
)

// Machine gives commands their meaning. What it stores must not depend on how entries were grouped into batches. After
// an error the replica halts, since going on would let it differ from the others.
type Machine interface {
	// Apply carries out one command, reading and writing through b. It may change the command.
	Apply(b *pebble.Batch, at At, c *pb.Command) (*pb.Result, error)
	// Commit writes b, and then publishes whatever the machine keeps in memory. It needs no sync: the log is the
	// durable record.
	Commit(b *pebble.Batch) error
}

// At is where in its log a command stands.
type At struct {
	Index uint64
	// Format is the group's as of that entry. A command must store what it stored in the release that wrote that format,
	// so that an old log replays to the same bytes.
	Format uint32
	// Time is when the command was sent, in Unix microseconds. It is 0 before format 2, and for a leader's own commands.
	Time int64
}

// Entry is a committed log entry: an encoded pb.Entry, or a new configuration.
type Entry struct {
	Index, Term uint64
	Data        []byte
	Members     *pb.Members
}

// Results holds the results of an entry's commands, batch by batch.
type Results [][]*pb.Result

type lane struct {
	node   string
	number uint32
}

// Apply runs entries through m in one atomic write, which includes the new applied index. It skips those that the store
// holds already, and gives no results for them.
func (s *Store) Apply(m Machine, entries []Entry) ([]Results, error) {
	b := s.NewBatch()
	defer b.Close()
	head := proto.CloneOf(s.head.Load())
	results := make([]Results, len(entries))
	for i, e := range entries {
		if e.Index <= head.Applied {
			continue
		}
		head.Applied, head.Term = e.Index, e.Term
		if e.Members != nil {
			head.Members = nextMembers(head.Members, e)
			continue
		}
		var err error
		if results[i], err = s.applyEntry(m, b, head, e.Data); err != nil {
			return nil, fmt.Errorf("applying entry %d: %w", e.Index, err)
		}
	}
	if err := putHead(b, s.head.Load(), head); err != nil {
		return nil, err
	}
	if err := m.Commit(b); err != nil {
		return nil, fmt.Errorf("writing up to entry %d: %w", head.Applied, err)
	}
	s.head.Store(head)
	return results, nil
}

// applyEntry applies the entry at head.Applied, and raises head.Format to its format.
func (s *Store) applyEntry(m Machine, b *pebble.Batch, head *pb.Head, data []byte) (Results, error) {
	var entry pb.Entry
	if err := proto.Unmarshal(data, &entry); err != nil {
		return nil, err
	}
	if err := checkFormat(entry.Format); err != nil {
		return nil, err
	}
	head.Format = max(head.Format, entry.Format)
	results := make(Results, len(entry.Batches))
	for i, batch := range entry.Batches {
		at := At{Index: head.Applied, Format: head.Format}
		if at.Format >= 2 {
			at.Time = batch.Time
		}
		var err error
		if results[i], err = s.applyOnce(m, b, at, batch); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// applyOnce applies a batch unless its lane has been here before, or has gone further.
func (s *Store) applyOnce(m Machine, b *pebble.Batch, at At, batch *pb.Batch) ([]*pb.Result, error) {
	if batch.Node == "" {
		return s.applyCommands(m, b, at, batch.Commands)
	}
	from := lane{batch.Node, batch.Lane}
	key := fmt.Appendf(nil, "%s%s/%d", sessionKey, from.node, from.number)
	last, barred := s.sessions[from], false
	if last == nil {
		last = &pb.Session{}
		known, err := Get(b, key, last)
		if err == nil && !known {
			barred, err = isBarred(b, batch.Node)
		}
		if err != nil {
			return nil, err
		}
	}
	switch order := cmp.Or(cmp.Compare(batch.Boot, last.Boot), cmp.Compare(batch.Sequence, last.Sequence)); {
	case barred || order < 0:
		return slices.Repeat([]*pb.Result{{Status: pb.Status_UNKNOWN}}, len(batch.Commands)), nil
	case order == 0:
		return last.Results, nil
	}
	results, err := s.applyCommands(m, b, at, batch.Commands)
	if err != nil {
		return nil, err
	}
	s.sessions[from] = &pb.Session{Boot: batch.Boot, Sequence: batch.Sequence, Results: results}
	return results, Put(b, key, s.sessions[from])
}

func (s *Store) applyCommands(m Machine, b *pebble.Batch, at At, commands []*pb.Command) ([]*pb.Result, error) {
	results := make([]*pb.Result, len(commands))
	for i, c := range commands {
		var err error
		if bar := c.GetBar(); bar != nil && at.Format >= 2 {
			results[i], err = s.bar(b, bar.Node)
		} else {
			results[i], err = m.Apply(b, at, c)
		}
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func nextMembers(old *pb.Members, e Entry) *pb.Members {
	next := &pb.Members{Index: e.Index, Voters: e.Members.Voters, Nonvoters: e.Members.Nonvoters, Removals: old.GetRemovals()}
	for _, node := range old.All() {
		if !next.Has(node) {
			next.Removals++
		}
	}
	return next
}
