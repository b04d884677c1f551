package meta

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/punt/punt/fsm/base62"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
)

// Machine applies the meta group's commands. It is a store.Machine.
type Machine struct {
	published atomic.Pointer[State]
	// next includes the commands applied since the last Commit.
	next         *State
	lastConflict atomic.Uint64
}

// Open loads the machine from its store.
func Open(s *store.Store) (*Machine, error) {
	state, err := Read(s)
	if err != nil {
		return nil, err
	}
	m := &Machine{next: state}
	m.published.Store(state)
	return m, nil
}

// State is the state as of the last Commit.
func (m *Machine) State() *State { return m.published.Load() }

// LastConflict is the log index of the last update that was refused because another had come first. It is 0 if there has
// been none since Open.
func (m *Machine) LastConflict() uint64 { return m.lastConflict.Load() }

// Apply implements store.Machine.
func (m *Machine) Apply(b *pebble.Batch, at store.At, c *pb.Command) (*pb.Result, error) {
	switch c := c.Kind.(type) {
	case *pb.Command_Update:
		if c.Update.Revision != m.next.Revision {
			m.lastConflict.Store(at.Index)
			return &pb.Result{Status: pb.Status_CONFLICT}, nil
		}
		return m.update(b, at, c.Update)
	case *pb.Command_TakeBlock:
		return m.takeBlock(b, int(c.TakeBlock.Length), c.TakeBlock.Size)
	}
	return &pb.Result{Status: pb.Status_INVALID}, nil
}

// Commit implements store.Machine.
func (m *Machine) Commit(b *pebble.Batch) error {
	if err := b.Commit(pebble.NoSync); err != nil {
		return err
	}
	m.published.Store(m.next)
	return nil
}

func (m *Machine) update(b *pebble.Batch, at store.At, u *pb.Update) (*pb.Result, error) {
	s := *m.next
	puts, deletes := changesOf(u, at.Format)
	// Readers share the tables of the last state, so each table that changes is copied first.
	copied := map[byte]bool{}
	for _, r := range slices.Concat(puts, deletes) {
		k, known := s.kindHolding(r)
		if !known {
			return &pb.Result{Status: pb.Status_INVALID}, nil
		}
		if !copied[k.letter] {
			k.detach()
			copied[k.letter] = true
		}
	}
	m.next = &s
	if s.Revision == 0 {
		s.CodeKey = u.CodeKey
	}
	s.Revision++
	errs := []error{store.Put(b, key(rootLetter, ""), &pb.Update{Revision: s.Revision, CodeKey: s.CodeKey})}
	if u.Cluster != nil {
		s.Cluster = u.Cluster
		errs = append(errs, store.Put(b, key(clusterLetter, ""), u.Cluster))
	}
	if u.Settings != nil {
		s.Settings = u.Settings
		errs = append(errs, store.Put(b, key(settingsLetter, ""), u.Settings))
	}
	for _, r := range puts {
		k, _ := s.kindHolding(r)
		k.put(r.Name(), r.Value())
		errs = append(errs, store.Put(b, key(k.letter, r.Name()), r.Value()))
	}
	for _, r := range deletes {
		k, _ := s.kindHolding(r)
		k.remove(r.Name())
		errs = append(errs, b.Delete(key(k.letter, r.Name()), nil))
	}
	if at.Format >= 2 {
		errs = append(errs, addToAuditLog(b, u.Audit))
	}
	return &pb.Result{Index: at.Index}, errors.Join(errs...)
}

func (m *Machine) takeBlock(b *pebble.Batch, length int, size uint64) (*pb.Result, error) {
	if length < base62.MinLength || length > base62.MaxLength || size == 0 {
		return &pb.Result{Status: pb.Status_INVALID}, nil
	}
	start := m.next.Counters[length]
	left := base62.Size(length) - start
	if left == 0 {
		return &pb.Result{Status: pb.Status_EXHAUSTED}, nil
	}
	block := &pb.Block{Start: start, End: start + min(size, left)}
	s := *m.next
	s.Counters = maps.Clone(s.Counters)
	s.Counters[length] = block.End
	m.next = &s
	return &pb.Result{Block: block}, store.Put(b, key(blockLetter, strconv.Itoa(length)), block)
}
