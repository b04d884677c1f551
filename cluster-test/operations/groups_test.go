package operations

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/rpc/api"
)

// expectRing expects the groups to be these, each with as many slots as the ring gives it, and some links.
func expectRing(tb testing.TB, status *api.Cluster, groups ...uint32) {
	tb.Helper()
	slots := map[uint32]int{}
	for _, owner := range topology.Ring(groups) {
		slots[owner]++
	}
	for _, g := range status.Groups {
		if g.Slots != slots[g.ID] || len(status.Groups) != len(groups)+1 || g.ID != 0 && g.Links == 0 {
			tb.Errorf("group %d of %d has %d slots and %d links; want the slots %v", g.ID, len(status.Groups)-1, g.Slots, g.Links, slots)
		}
	}
}

// expectPlaced expects each group to hold just the links that the ring gives it. Nothing may be writing.
func expectPlaced(t *testing.T, c *harness.Cluster, groups ...uint32) {
	t.Helper()
	links, err := c.Node(0).Links()
	check(t, err)
	ring, want := topology.Ring(groups), map[uint32]uint64{}
	for _, link := range links {
		want[ring[topology.LinkSlot("", link.ShortCode)]]++
	}
	status := c.AwaitSettled()
	expectRing(t, status, groups...)
	for _, g := range status.Groups {
		if g.Links != want[g.ID] {
			t.Errorf("group %d has %d links, want %d", g.ID, g.Links, want[g.ID])
		}
	}
}

// leaveTraces makes tombstones and claims in enough slots that some must move, and returns a check that they are there.
func leaveTraces(t *testing.T, n *harness.Node) (expectTraces func()) {
	const count = 20
	create := harness.Request{Method: http.MethodPost, Path: "/api/v1/links"}
	claim := func(i int) string {
		request := create
		request.Body, request.Header = api.NewLink{LongURL: target(i)}, map[string]string{"Idempotency-Key": fmt.Sprint("key", i)}
		reply, err := n.Do(request)
		check(t, err)
		var link api.Link
		if err := json.Unmarshal(reply.Body, &link); err != nil || reply.Status != http.StatusCreated {
			t.Fatalf("a create with a key: %v", reply)
		}
		return link.ShortCode
	}
	gone := func(i int) api.NewLink { return api.NewLink{ShortCode: fmt.Sprint("gone", i), LongURL: target(i)} }
	var claimed []string
	for i := range count {
		claimed = append(claimed, claim(i))
		check(t, n.Call(create.Method, create.Path, gone(i), nil))
		check(t, n.Call(http.MethodDelete, create.Path+"/"+gone(i).ShortCode, nil, nil))
	}
	return func() {
		t.Helper()
		for i, first := range claimed {
			if again := claim(i); again != first {
				t.Errorf("a repeated create made %s after %s", again, first)
			}
			refuses(t, n, harness.Request{Method: create.Method, Path: create.Path, Body: gone(i)}, api.CodeTaken, "")
		}
	}
}

// awaitMoves waits until no slot is left to move, and expects every move that it sees on the way to be a needed one.
func awaitMoves(t *testing.T, c *harness.Cluster, needed func(api.Move) bool) {
	t.Helper()
	left := topology.Slots
	awaitStatus(c, c.Node(0), "the slots have moved", func(s *api.Cluster) bool {
		if s.SlotsToMove > left || slices.ContainsFunc(s.Moves, func(m api.Move) bool { return !needed(m) }) {
			t.Errorf("%d slots are left to move after %d, and the moves are %+v", s.SlotsToMove, left, s.Moves)
		}
		left = s.SlotsToMove
		return s.Settled
	})
}

func TestAddAndRemoveGroups(t *testing.T) {
	c := start(t, harness.Options{Groups: 2})
	n, down := c.Node(0), c.Node(2)
	expectTraces := leaveTraces(t, n)
	tr := startLightTraffic(t, c, 2000)

	t.Log("a group is added")
	expectOutput(t, n, 0, "group add", `(?m)^3$`)
	awaitMoves(t, c, func(m api.Move) bool { return m.To == 3 })
	expectRing(t, c.AwaitSettled(), 1, 2, 3)

	t.Log("a group is removed while a node is down")
	tr.withdraw(down)
	check(t, down.Stop())
	expectOutput(t, n, 0, "group remove 1")
	awaitMoves(t, c, func(m api.Move) bool { return m.From == 1 })
	down.Start()
	tr.admit(down)
	expectVoters(t, c.AwaitSettled(), 3, 3)

	tr.finish()
	tr.expectCounted()
	expectPlaced(t, c, 2, 3)
	expectTraces()
}

// One of five replicas is down throughout, so that each move waits out a lease and is sure to be caught halfway.
func TestMovesCarryOnAfterCrashes(t *testing.T) {
	c := start(t, harness.Options{Nodes: 5, Replicas: 5, Groups: 1})
	refuses(t, c.Node(0), deletion(groupsPath+"/1"), api.CodeConflict, "last one")
	expectTraces := leaveTraces(t, c.Node(0))
	tr := startLightTraffic(t, c, 1000)
	down := c.Node(4)
	tr.withdraw(down)
	check(t, down.Stop())
	moving := func(s *api.Cluster) bool { return len(s.Moves) > 0 }

	t.Log("the mover is killed as a group is added")
	mover := c.Leader(0)
	other := c.Others(mover, down)[0]
	tr.withdraw(mover)
	tr.crashing.Store(true)
	check(t, other.Call(http.MethodPost, groupsPath, nil, nil))
	awaitStatus(c, other, "slots are moving", moving)
	mover.Kill()
	mover.Start()
	tr.admit(mover)
	expectRing(t, awaitStatus(c, other, "the slots have moved", func(s *api.Cluster) bool { return s.Settled }), 1, 2)
	tr.stop()

	t.Log("every node is killed as a group is removed")
	check(t, other.Call(http.MethodDelete, groupsPath+"/1", nil, nil))
	awaitStatus(c, other, "slots are moving", moving)
	check(t, harness.Each(c.Nodes(), func(n *harness.Node) error { n.Kill(); return nil }))
	for _, n := range c.Nodes() {
		n.Start()
	}
	expectVoters(t, c.AwaitSettled(), 5, 5)
	tr.finish()
	expectPlaced(t, c, 2)
	expectTraces()
}
