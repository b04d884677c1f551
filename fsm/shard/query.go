package shard

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
)

// view is the slot table and the stored records as they were at one moment.
type view struct {
	reader pebble.Reader
	slots  *slotTable
	// backlog is nil in a lookup, which reads no counts.
	backlog *backlog
}

// lookup runs a read of a single key. It is cheaper than snapshot, but keeps the slot table from changing until the
// read returns.
func (m *Machine) lookup(read func(view) error) error {
	return m.store.Read(func(db *pebble.DB) error {
		m.view.RLock()
		defer m.view.RUnlock()
		return read(view{reader: db, slots: m.slots})
	})
}

// snapshot runs a read of any length on a Pebble snapshot, so that it does not hold up Commit.
func (m *Machine) snapshot(read func(view) error) error {
	return m.store.Read(func(db *pebble.DB) error {
		m.counted.RLock()
		m.view.RLock()
		snapshot := db.NewSnapshot()
		v := view{snapshot, m.slots, m.backlog}
		m.view.RUnlock()
		m.counted.RUnlock()
		defer snapshot.Close()
		return read(v)
	})
}

// Peek returns a link if a replica that holds a lease may serve it without asking the leader, and otherwise nil. The
// group must own the slot, neither the slot nor the link may have an intent, and the link must exist and have no
// max_visits. Peek reads no clock, so the caller must check the link's start and expiry.
func (m *Machine) Peek(domain, code string) (*pb.Link, error) {
	n := Name{domain, code}
	slot := n.slot()
	var link *pb.Link
	err := m.lookup(func(v view) (err error) {
		if v.slots.owns(slot) && v.slots[slot].intent == 0 {
			link, err = readLink(v.reader, n)
		}
		return err
	})
	if !exists(link) || link.Intent != 0 || link.MaxVisits != 0 {
		return nil, err
	}
	return link, nil
}

// QuerySlot returns the slot that a query reads, if there is just one.
func QuerySlot(q *pb.Query) (uint32, bool) {
	switch q := q.GetKind().(type) {
	case *pb.Query_GetLink:
		return nameOf(q.GetLink).slot(), true
	case *pb.Query_GetClaim:
		return topology.ClaimSlot(q.GetClaim.GetKey()), true
	}
	return 0, false
}

// Query answers from the state as of the last Commit.
func (m *Machine) Query(q *pb.Query) (*pb.Answer, error) { return m.query(q, (*slotTable).owns) }

// QueryReleased is Query for a rescue. It also answers about a link or a claim in a slot that the group has given up but
// not purged, since no other group may have taken that slot yet.
func (m *Machine) QueryReleased(q *pb.Query) (*pb.Answer, error) {
	return m.query(q, (*slotTable).whole)
}

func (m *Machine) query(q *pb.Query, holds func(*slotTable, uint32) bool) (*pb.Answer, error) {
	slot, single := QuerySlot(q)
	read := m.snapshot
	if single && !q.GetGetLink().GetWithCounts() && !q.GetGetLink().GetAnyCase() {
		read = m.lookup
	}
	answer := &pb.Answer{Status: pb.Status_WRONG_SLOT}
	err := read(func(v view) (err error) {
		if !single || holds(v.slots, slot) {
			answer, err = v.answer(q)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return answer, nil
}

func (v view) answer(q *pb.Query) (*pb.Answer, error) {
	switch q := q.GetKind().(type) {
	case *pb.Query_GetLink:
		return v.getLink(q.GetLink)
	case *pb.Query_GetClaim:
		claim, err := readClaim(v.reader, q.GetClaim.GetKey())
		if claim == nil {
			return &pb.Answer{Status: pb.Status_NOT_FOUND}, err
		}
		return &pb.Answer{Claim: claim}, nil
	case *pb.Query_List:
		return v.list(q.List)
	case *pb.Query_Top:
		return v.top(q.Top)
	case *pb.Query_Totals:
		return v.totals(q.Totals)
	case *pb.Query_Export:
		return v.export(q.Export)
	case *pb.Query_FindLinks:
		return v.findLinks(q.FindLinks)
	case *pb.Query_ChangesByKey:
		return v.changesByKey(q.ChangesByKey)
	}
	return &pb.Answer{Status: pb.Status_INVALID}, nil
}

func (v view) getLink(q *pb.GetLink) (*pb.Answer, error) {
	link, err := readLink(v.reader, nameOf(q))
	if link == nil && err == nil && q.AnyCase {
		link, err = readAnyCase(v.reader, nameOf(q))
	}
	if link == nil {
		return &pb.Answer{Status: pb.Status_NOT_FOUND}, err
	}
	link.Intent = 0
	answer := &pb.Answer{Link: link}
	if q.WithCounts {
		answer.Counts, err = v.counts(link)
	}
	return answer, err
}
