package operations

import (
	"net/http"
	"slices"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

// One cluster goes through a life, each stage starting where the last one ended.
func TestGrowAndShrink(t *testing.T) {
	c := start(t, harness.Options{Nodes: 1, Configure: inZones("x", "y", "z")})
	first := c.Node(0)
	tr := startLightTraffic(t, c, 500)
	expectAdvice(t, c.AwaitSettled(), "No fault tolerance")
	refuses(t, first, deletion(nodesPath+"n0"), api.CodeConflict, "last node")
	if canStop(first, "n0") == nil {
		t.Error("the only node can be stopped")
	}

	t.Log("two nodes join")
	tr.admit(c.Add(""), c.Add(""))
	status := c.AwaitSettled()
	expectVoters(t, status, 3, 3)
	expectSpread(t, status)

	t.Log("two more join")
	tr.admit(c.Add(""), c.Add(""))
	status = c.AwaitSettled()
	expectVoters(t, status, 5, 3)
	expectSpread(t, status)
	expectAdvice(t, status, "Too few groups")

	t.Log("the meta leader is removed while it runs")
	leaver := c.Leader(0)
	tr.withdraw(leaver)
	check(t, leaver.Call(http.MethodDelete, nodesPath+leaver.Name, nil, nil))
	awaitExit(t, c, leaver, "removed")
	leaver.Retire()
	expectVoters(t, c.AwaitSettled(), 3, 3)

	t.Log("a dead node is removed, and returns")
	dead := c.Leader(1)
	tr.withdraw(dead)
	tr.crashing.Store(true)
	dead.Retire()
	alive := c.Nodes()[0]
	c.Await("the dead node may be removed", func() error { return alive.Call(http.MethodDelete, nodesPath+dead.Name, nil, nil) })
	expectVoters(t, c.AwaitSettled(), 3, 3)
	tr.crashing.Store(false)
	dead.Start()
	c.Await("it has exited", func() error {
		if dead.Redirects(code(0), target(0)) == nil {
			t.Error("a removed node served a redirect")
		}
		return exited(dead)
	})
	awaitExit(t, c, dead, "removed")

	t.Log("it shrinks to one node")
	for _, n := range c.Others(alive) {
		tr.withdraw(n)
		check(t, alive.Call(http.MethodDelete, nodesPath+n.Name, nil, nil))
		awaitExit(t, c, n, "removed")
		n.Retire()
	}
	expectVoters(t, c.AwaitSettled(), 1, 1)
	tr.finish()
}

// expectSpread expects each shard group to span three zones, every node to have a replica, and none to lead two.
func expectSpread(t *testing.T, status *api.Cluster) {
	t.Helper()
	leaders, holders := map[string]bool{}, map[string]bool{}
	for _, g := range status.Groups[1:] {
		zones := map[string]bool{}
		for _, node := range status.Nodes {
			if slices.Contains(g.Voters, node.ID) {
				zones[node.Zone], holders[node.ID] = true, true
			}
		}
		if leaders[g.Leader] = true; len(zones) != 3 {
			t.Errorf("group %d is in the zones %v", g.ID, zones)
		}
	}
	if len(leaders) != len(status.Groups)-1 || len(holders) != len(status.Nodes) {
		t.Errorf("%d nodes lead and %d have replicas: %+v", len(leaders), len(holders), status.Groups)
	}
}

func TestRollingRestart(t *testing.T) {
	c := start(t, harness.Options{})
	tr := startLightTraffic(t, c, 500)
	for _, n := range c.Nodes() {
		c.Await(n.Name+" can be stopped", func() error { return canStop(n, n.Name) })
		tr.withdraw(n)
		check(t, n.Stop())
		n.Start()
		tr.admit(n)
	}
	c.AwaitSettled()
	tr.finish()
	tr.expectCounted()

	t.Log("with one node down, no other may go")
	down, a, b := c.Node(0), c.Node(1), c.Node(2)
	down.Kill()
	status := awaitStatus(c, a, "every group has a leader again", func(s *api.Cluster) bool { return !s.Healthy && s.Settled })
	expectVoters(t, status, 3, 3)
	expectOutput(t, a, 1, "status", `: not healthy`, `(?m)^n0 .* DOWN `, `n0 \(no answer\)`, `\* n0 is down`)
	expectOutput(t, a, 1, "node can-stop n2", `n2 cannot be stopped`, `Group 1 would have no quorum: wait for n0`)
	expectOutput(t, a, 1, "node remove n2", `would lose its quorum`)
	c.Await("the node that is down is the one to spare", func() error { return canStop(b, down.Name) })
}
