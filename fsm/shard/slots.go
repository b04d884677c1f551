package shard

import (
	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/fsm/topology"
)

// slotState is a pb.SlotState that can be copied and compared.
type slotState struct {
	phase  pb.SlotState_Phase
	move   uint64
	intent uint64
}

// slotTable never changes once it is published.
type slotTable [topology.Slots]slotState

func loadSlots(r pebble.Reader) (*slotTable, error) {
	t := &slotTable{}
	return t, scanPrefix(r, []byte{kindSlot}, func(key, value []byte) (bool, error) {
		var s pb.SlotState
		err := proto.Unmarshal(value, &s)
		t[slotOf(key)] = slotState{s.Phase, s.Move, s.Intent}
		return true, err
	})
}

// owns says that the group answers reads for the slot.
func (t *slotTable) owns(slot uint32) bool {
	p := t[slot].phase
	return p == pb.SlotState_OWNED || p == pb.SlotState_FROZEN || p == pb.SlotState_RELEASING
}

// whole says that the group has every record of the slot, as of when it last owned it.
func (t *slotTable) whole(slot uint32) bool {
	return t.owns(slot) || t[slot].phase == pb.SlotState_RELEASED
}

// Generation ranks this group's copy of a slot against those of other groups: the higher is the later. It is 0 unless
// the copy is whole.
func (m *Machine) Generation(slot uint32) uint64 {
	m.view.RLock()
	defer m.view.RUnlock()
	switch {
	case m.slots.writable(slot):
		// A move's destination follows its source.
		return 2*m.slots[slot].move + 1
	case m.slots.whole(slot):
		return 2 * m.slots[slot].move
	}
	return 0
}

func (t *slotTable) writable(slot uint32) bool { return t[slot].phase == pb.SlotState_OWNED }

func (t *slotTable) writeStatus(slot uint32) pb.Status {
	switch {
	case t.writable(slot):
		return pb.Status_OK
	case t.owns(slot):
		return pb.Status_FROZEN
	}
	return pb.Status_WRONG_SLOT
}

func (t *slotTable) countOwned() (n int) {
	for slot := range uint32(topology.Slots) {
		if t.owns(slot) {
			n++
		}
	}
	return n
}

func (t *slotTable) bitmap() []byte {
	bits := make([]byte, topology.Slots/8)
	for slot := range uint32(topology.Slots) {
		if t.owns(slot) {
			bits[slot/8] |= 1 << (slot % 8)
		}
	}
	return bits
}

// distinctSlots reports whether each number is a slot, and none is there twice.
func distinctSlots(slots []uint32) bool {
	var seen [topology.Slots]bool
	for _, slot := range slots {
		if slot >= topology.Slots || seen[slot] {
			return false
		}
		seen[slot] = true
	}
	return true
}

func (w writer) setSlot(slot uint32, s slotState) error {
	if w.slots[slot] == s {
		return nil
	}
	if len(w.changes.slots) == 0 {
		table := *w.slots
		w.slots = &table
	}
	w.slots[slot] = s
	w.changes.slots = append(w.changes.slots, slot)
	return store.Put(w.batch, slotPrefix(kindSlot, slot), &pb.SlotState{Phase: s.phase, Move: s.move, Intent: s.intent})
}

func (w writer) seed(c *pb.Seed) (*pb.Result, error) {
	if !distinctSlots(c.GetSlots()) {
		return result(pb.Status_INVALID)
	}
	if w.seeded {
		return result(pb.Status_OK)
	}
	w.seeded = true
	for _, slot := range c.GetSlots() {
		if w.slots[slot].move != 0 {
			continue
		}
		if err := w.setSlot(slot, slotState{phase: pb.SlotState_OWNED}); err != nil {
			return nil, err
		}
	}
	return &pb.Result{}, w.batch.Set([]byte{kindSeeded}, nil, nil)
}
