package shard

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
)

func TestMalformedCommandsChangeNothing(t *testing.T) {
	r := seeded(t)
	before := r.dump(0)
	stray := &pb.Record{Slot: 1, Link: newLink("a")}
	for _, c := range []proto.Message{
		&pb.Update{}, &pb.Create{}, &pb.SwapClaim{}, &pb.AddCounts{}, &pb.MoveStep{},
		&pb.Create{Link: &pb.Link{Code: "no-origin"}},
		&pb.Create{Link: &pb.Link{Domain: "a/b", Code: "c", Origin: 1}},
		&pb.SwapClaim{Key: []byte("k"), Claim: &pb.Claim{}},
		&pb.Seed{Slots: []uint32{topology.Slots}},
		step(1, pb.MoveStep_FREEZE, []uint32{topology.Slots}),
		step(1, pb.MoveStep_FREEZE, []uint32{3, 3}),
		step(1, pb.MoveStep_IMPORT, []uint32{1}, stray),
		step(1, pb.MoveStep_IMPORT, []uint32{1}, &pb.Record{Slot: 1}),
	} {
		r.must(pb.Status_INVALID, c)
	}
	equal(t, "store unchanged", slices.Equal(r.dump(0), before), true)
	for _, q := range []proto.Message{
		&pb.Seed{}, &pb.Export{Slots: []uint32{topology.Slots}}, &pb.Export{Slots: []uint32{1}, Cursor: []byte("l")},
	} {
		equal(t, fmt.Sprintf("%T{%v}", q, q), r.ask(q).Status, pb.Status_INVALID)
	}
}

func TestACreateStoresItsLinkAndItsClaimOrNeither(t *testing.T) {
	r := seeded(t)
	create := func(want pb.Status, code, key string, origin uint64) {
		t.Helper()
		before, l := r.dump(0), newLink(code)
		l.Origin = origin
		r.must(want, &pb.Create{Link: l, Claim: &pb.Claim{Key: []byte(key), Token: 1, Done: true, ExpiresAt: 10}})
		if want != pb.Status_OK {
			equal(t, "store unchanged", slices.Equal(r.dump(0), before), true)
			return
		}
		claim := r.ask(&pb.GetClaim{Key: []byte(key)}).Claim
		equal(t, "the claim's link", claim.GetDone() && proto.Equal(claim.Link, l), true)
		equal(t, "the link", proto.Equal(r.ask(&pb.GetLink{Code: code}).Link, l), true)
	}
	create(pb.Status_OK, "a", "first", 1)
	create(pb.Status_CONFLICT, "b", "first", 2)
	create(pb.Status_TAKEN, "a", "second", 2)
	create(pb.Status_INVALID, "b", "", 2)
	r.must(pb.Status_OK, step(1, pb.MoveStep_FREEZE, []uint32{topology.ClaimSlot([]byte("moving"))}))
	create(pb.Status_CONFLICT, "b", "moving", 2)
	create(pb.Status_OK, "b", "second", 2)

	r.must(pb.Status_OK, &pb.Sweep{Now: 20})
	equal(t, "an expired claim", r.ask(&pb.GetClaim{Key: []byte("first")}).Status, pb.Status_NOT_FOUND)
}

func TestOnlyTheFirstSeedCounts(t *testing.T) {
	r := newReplica(t)
	equal(t, "summary", r.Summary(), Summary{})
	r.must(pb.Status_OK, &pb.Seed{Slots: []uint32{0, 9}})
	r.restart()
	r.must(pb.Status_OK, &pb.Seed{Slots: []uint32{1, 2, 3}})
	equal(t, "summary", r.Summary(), Summary{Seeded: true, Slots: 2})
	equal(t, "owned", string(r.ask(&pb.List{}).Owned[:3]), "\x01\x02\x00")
}

func TestAnEditShowsOnlyOnceCommitted(t *testing.T) {
	r, link := seeded(t), newLink("a")
	r.must(pb.Status_OK, &pb.Create{Link: link})
	same(t, "peek", r.peek(nameOf(link)), link)

	change := retitle(link)
	intent := r.must(pb.Status_OK, change).Intent
	changed, _ := r.Changed()
	equal(t, "the cache is told", slices.Equal(changed, []Name{{"", "a"}}), true)
	r.restart()
	oldest, newest := r.Intents()
	equal(t, "open intents", [2]uint64{oldest, newest}, [2]uint64{intent, intent})
	r.must(pb.Status_BUSY, change)
	r.must(pb.Status_OK, &pb.Commit{Through: intent - 1})
	equal(t, "peek", r.peek(nameOf(link)), nil)
	same(t, "confirmed read", r.get("a").Link, link)

	r.must(pb.Status_OK, &pb.Commit{Through: intent})
	same(t, "peek", r.peek(nameOf(link)), change.Link)
	r.must(pb.Status_CONFLICT, change)
}

func TestALimitOnVisitsStartsAtThoseCounted(t *testing.T) {
	r, link := seeded(t), newLink("a")
	r.must(pb.Status_OK, &pb.Create{Link: link})
	r.must(pb.Status_OK, addCounts(1, visited(link, 3, noon)))
	limited := edit(link, func(l *pb.Link) { l.MaxVisits = 5 })
	r.applyAndCommit(limited)

	use := &pb.Use{Code: "a", Version: 2, Origin: link.Origin}
	r.must(pb.Status_OK, use)
	intent := r.must(pb.Status_OK, retitle(limited.Link)).Intent
	r.must(pb.Status_OK, use)
	r.must(pb.Status_EXHAUSTED, use)
	r.must(pb.Status_OK, &pb.Commit{Through: intent})
	r.must(pb.Status_CONFLICT, use)
	equal(t, "used visits", r.get("a").Link.UsedVisits, 5)

	imported := newLink("b")
	imported.MaxVisits = 4
	r.must(pb.Status_OK, &pb.Create{Link: imported, Counts: &pb.Counts{Total: 4}})
	r.must(pb.Status_EXHAUSTED, &pb.Use{Code: "b", Version: 1, Origin: imported.Origin})
}

// createMany makes n links, which shape may adjust.
func createMany(r *replica, n int, shape func(i int, l *pb.Link)) (links []*pb.Link) {
	var creates []proto.Message
	for i := range n {
		link := newLink(fmt.Sprint("c", i))
		shape(i, link)
		links, creates = append(links, link), append(creates, &pb.Create{Link: link})
	}
	r.do(creates...)
	return links
}

func TestOpenIntentsAreLimited(t *testing.T) {
	r := seeded(t)
	links := createMany(r, maxIntents+1, func(_ int, l *pb.Link) { l.ExpiresAt = 5 })
	var changes []proto.Message
	for _, link := range links {
		changes = append(changes, retitle(link))
	}
	results := r.do(changes...)
	equal(t, "the last within the limit", results[maxIntents-1].Status, pb.Status_OK)
	equal(t, "the first past it", results[maxIntents].Status, pb.Status_BUSY)
	sweep := &pb.Sweep{RecycleBefore: 9}
	equal(t, "sweep due", r.sweepDue(sweep), false)
	equal(t, "the sweep's intent", r.must(pb.Status_OK, sweep).Intent, 0)
	r.must(pb.Status_OK, &pb.Commit{Through: results[0].Intent})
	r.must(pb.Status_OK, changes[maxIntents])
}

func (r *replica) sweepDue(c *pb.Sweep) bool {
	due, err := r.SweepDue(c)
	check(r.t, err)
	return due
}

func TestSweepsAreBoundedAndPassOverFrozenSlots(t *testing.T) {
	r := seeded(t)
	// The links that expired first are all frozen, and are more than one sweep takes.
	var frozen uint64
	createMany(r, 1500, func(_ int, l *pb.Link) {
		if l.ExpiresAt = 20; nameOf(l).slot() < topology.Slots/2 {
			l.ExpiresAt = 10
			frozen++
		}
	})
	r.must(pb.Status_OK, step(1, pb.MoveStep_FREEZE, allSlots()[:topology.Slots/2]))
	equal(t, "due with recycling off", r.sweepDue(&pb.Sweep{Now: 99}), false)
	equal(t, "due at the time of expiry", r.sweepDue(&pb.Sweep{RecycleBefore: 20}), false)

	sweep := &pb.Sweep{RecycleBefore: 21}
	r.applyAndCommit(sweep)
	equal(t, "links after one sweep", r.Summary().Links, 1500-maxSweptLinks)
	for r.sweepDue(sweep) {
		r.applyAndCommit(sweep)
	}
	equal(t, "links after all", r.Summary().Links, frozen)
}

func TestAMoveInPagesLeavesNothingBehind(t *testing.T) {
	from, to, slots := seeded(t), newReplica(t), allSlots()
	links := createMany(from, 1500, func(i int, l *pb.Link) {
		l.Url += strings.Repeat("x", 400)
		l.Tags, l.ExpiresAt = []string{fmt.Sprint(i % 3)}, int64(i)
	})
	counts := addCounts(1, visited(links[0], 9, noon))
	from.must(pb.Status_OK, counts)
	from.must(pb.Status_OK, &pb.SwapClaim{Key: []byte("k"), Claim: &pb.Claim{Token: 1, ExpiresAt: 5}})
	intent := from.must(pb.Status_OK, retitle(links[1])).Intent

	equal(t, "the intent to wait for", from.must(pb.Status_OK, step(1, pb.MoveStep_FREEZE, slots)).Intent, intent)
	from.must(pb.Status_BUSY, step(1, pb.MoveStep_RELEASE, slots))
	from.must(pb.Status_OK, &pb.Commit{Through: intent})
	want := from.dump(stateKinds()...)
	pages := from.export(slots)
	equal(t, "pages", len(pages), 3)
	for _, page := range pages {
		to.must(pb.Status_OK, step(1, pb.MoveStep_IMPORT, slots, page...))
	}
	from.must(pb.Status_CONFLICT, step(1, pb.MoveStep_PURGE, slots))
	from.applyAndCommit(step(1, pb.MoveStep_RELEASE, slots))
	_, changed := from.Changed()
	equal(t, "slots that leave the cache", len(changed), topology.Slots)
	equal(t, "generations in the gap", [2]uint64{from.Generation(0), to.Generation(0)}, [2]uint64{2, 0})
	equal(t, "export in the gap", from.ask(&pb.Export{Slots: slots}).Status, pb.Status_WRONG_SLOT)
	equal(t, "rescue in the gap", len(from.ask(&pb.Export{Slots: slots, Released: true}).Records), len(pages[0]))
	to.must(pb.Status_OK, step(1, pb.MoveStep_ACTIVATE, slots))
	equal(t, "the destination's generation", to.Generation(0), 3)
	to.must(pb.Status_CONFLICT, step(1, pb.MoveStep_IMPORT, slots, pages[0]...))
	equal(t, "more to purge", from.must(pb.Status_OK, step(1, pb.MoveStep_PURGE, slots)).More, true)
	var whole []uint32
	for _, slot := range slots {
		if from.Generation(slot) > 0 {
			whole = append(whole, slot)
		}
	}
	same(t, "the slots still called whole", from.ask(&pb.Export{Slots: whole, Released: true}), to.ask(&pb.Export{Slots: whole}))
	same(t, "the source's total", from.ask(&pb.Totals{}).Totals[0], &pb.Total{})
	equal(t, "more to purge", from.must(pb.Status_OK, step(1, pb.MoveStep_PURGE, slots)).More, false)

	to.must(pb.Status_OK, counts)
	equal(t, "the copy is exact", slices.Equal(to.dump(stateKinds()...), want), true)
	equal(t, "keys left at the source", len(from.dump(stateKinds()...)), 0)
}

// Each move here takes the slot's one link away or brings it back, so a reader who saw the slot of one moment and the
// records of another would find the slot owned and the link missing.
func TestReadersSeeOneMoment(t *testing.T) {
	r, link := seeded(t), newLink("a")
	slots := []uint32{nameOf(link).slot()}
	r.must(pb.Status_OK, &pb.Create{Link: link})
	stop, failed := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(failed)
		for i := 0; ; i++ {
			select {
			case <-stop:
				return
			default:
			}
			answer, err := r.Query(wrap(&pb.Query{}, &pb.GetLink{Code: "a", WithCounts: i%2 == 0}))
			if err != nil || answer.Status == pb.Status_NOT_FOUND {
				failed <- fmt.Errorf("read %d: %v, %w", i, answer, err)
				return
			}
		}
	}()
	for move := uint64(1); move < 1000; move += 2 {
		r.do(step(move, pb.MoveStep_FREEZE, slots), step(move, pb.MoveStep_RELEASE, slots),
			&pb.Commit{Through: r.store.Applied() + 1}, step(move, pb.MoveStep_PURGE, slots))
		r.do(step(move+1, pb.MoveStep_IMPORT, slots, &pb.Record{Slot: slots[0], Link: link}), step(move+1, pb.MoveStep_ACTIVATE, slots))
	}
	close(stop)
	check(t, <-failed)
	same(t, "link", r.get("a").Link, link)
}
