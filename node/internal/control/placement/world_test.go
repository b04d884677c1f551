package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/rpc/peerpb"
)

type fataler interface{ Fatalf(string, ...any) }

// world models a cluster closely enough to carry steps out, and fails the test at one that does harm.
type world struct {
	t        fataler
	cluster  *pb.Cluster
	revision uint64
	groups   map[uint32]*modelGroup
	down     map[string]bool
	// full lists the nodes whose disks are full.
	full []string
}

type modelGroup struct {
	members *pb.Members
	leader  string
	seeded  bool
}

// newWorld founds a cluster of nodes written as "name" or "name@zone". A node's ID is its name.
func newWorld(t fataler, nodes string, groups, replicas int) *world {
	w := &world{t: t, revision: firstRevision, groups: map[uint32]*modelGroup{}, down: map[string]bool{}}
	w.cluster = Found("test", parseNodes(nodes), groups, replicas, 1)
	return w
}

func parseNodes(list string) (nodes []*pb.Node) {
	for word := range strings.FieldsSeq(list) {
		name, zone, _ := strings.Cut(word, "@")
		nodes = append(nodes, &pb.Node{Id: name, Name: name, Zone: zone})
	}
	return nodes
}

func (w *world) store(c *pb.Cluster) {
	if c != nil {
		w.cluster = c
		w.revision++
	}
}

func (w *world) join(nodes string) {
	c := proto.CloneOf(w.cluster)
	c.Nodes = append(c.Nodes, parseNodes(nodes)...)
	w.store(c)
}

func (w *world) remove(node string) error {
	c, err := RemoveNode(w.view(), node)
	w.store(c)
	return err
}

func (w *world) hasQuorum(voters []string) bool {
	return len(slices.DeleteFunc(slices.Clone(voters), func(id string) bool { return w.down[id] })) > len(voters)/2
}

// elect starts new groups, and gives each group a leader if it can have one.
func (w *world) elect() {
	for _, g := range w.cluster.Groups {
		if w.groups[g.Id] == nil {
			w.groups[g.Id] = &modelGroup{members: &pb.Members{Index: 1, Voters: slices.Clone(g.Founders)}}
		}
		m := w.groups[g.Id]
		if !w.hasQuorum(m.members.Voters) {
			m.leader = ""
		} else if m.leader == "" || w.down[m.leader] {
			m.leader = m.members.Voters[slices.IndexFunc(m.members.Voters, func(id string) bool { return !w.down[id] })]
		}
	}
}

func (w *world) view() View {
	w.elect()
	v := View{Cluster: w.cluster, Statuses: map[string]*peerpb.NodeStatus{}}
	for _, node := range w.cluster.Nodes {
		if !w.down[node.Id] {
			v.Statuses[node.Id] = &peerpb.NodeStatus{Id: node.Id, DiskFull: slices.Contains(w.full, node.Id)}
		}
	}
	for _, g := range w.cluster.Groups {
		m, slots := w.groups[g.Id], uint32(len(slotsOf(w.cluster, g.Id)))
		for id, status := range v.Statuses {
			if host := topology.FindHost(g, id); host != nil || g.Id == topology.Meta {
				r := &peerpb.ReplicaStatus{Group: g.Id, Since: host.GetSince(), Leading: m.leader == id}
				if m.members.Has(id) {
					r.Members, r.Leased, r.Seeded, r.Slots = m.members, m.leader != "", m.seeded, slots
				}
				status.Replicas = append(status.Replicas, r)
			}
		}
	}
	return v
}

// record applies the steps of a plan that change the record.
func (w *world) record(planned *pb.Cluster, steps []Step) {
	steps = slices.DeleteFunc(slices.Clone(steps), func(step Step) bool { return step.Leader != "" })
	if len(steps) == 0 {
		return
	}
	w.store(Apply(planned, w.cluster, w.revision+1, steps))
	w.elect()
	for _, move := range w.cluster.Moves {
		if !w.groups[move.From].seeded || !w.groups[move.To].seeded {
			w.t.Fatalf("move %d began before its groups were seeded", move.Id)
		}
	}
	for _, owner := range slices.Compact(slices.Sorted(slices.Values(w.cluster.Slots))) {
		if topology.FindGroup(w.cluster, owner) == nil {
			w.t.Fatalf("group %d was removed with its slots", owner)
		}
	}
	w.checkVotersKeepReplicas()
}

func (w *world) checkVotersKeepReplicas() {
	for _, g := range w.cluster.Groups {
		for _, voter := range w.groups[g.Id].members.Voters {
			if topology.FindNode(w.cluster, voter) == nil || g.Id != topology.Meta && topology.FindHost(g, voter) == nil {
				w.t.Fatalf("%s votes in group %d without a replica", voter, g.Id)
			}
		}
	}
}

// ask has a leader take a step, if it still leads the configuration that the step names. A step that has come late may
// meet failures that its plan could not know of.
func (w *world) ask(step Step, late bool) {
	m := w.groups[step.Group]
	if step.Leader == "" || m.leader != step.Leader || step.Kind != Seed && step.MembersIndex != m.members.Index {
		return
	}
	next := &pb.Members{Index: m.members.Index + 1, Voters: without(m.members.Voters, step.Node), Nonvoters: without(m.members.Nonvoters, step.Node)}
	switch step.Kind {
	case Seed:
		m.seeded = true
		return
	case Transfer:
		m.leader = step.Node
		return
	case Promote:
		next.Voters = append(next.Voters, step.Node)
	case AddNonvoter, Demote:
		next.Nonvoters = append(next.Nonvoters, step.Node)
	}
	if !slices.Contains(next.Voters, m.leader) || !late && !w.hasQuorum(next.Voters) {
		w.t.Fatalf("%+v leaves the voters %v, with %v down", step, next.Voters, w.down)
	}
	if n := len(next.Voters); !late && n < len(m.members.Voters) && n < wantedVoters(w.cluster, step.Group) && !topology.FindNode(w.cluster, step.Node).Leaving {
		w.t.Fatalf("%+v lowers the number of voters to %d", step, n)
	}
	m.members = next
	w.checkVotersKeepReplicas()
}

func (w *world) advanceMoves() {
	for _, move := range w.cluster.Moves {
		w.store(Advance(w.cluster, move.Id, move.Phase))
	}
}

// runUntilSettled takes steps until none is left, and returns them.
func (w *world) runUntilSettled() (taken []Step) {
	for range 300 {
		v := w.view()
		steps := Plan(v)
		if len(steps) == 0 && len(w.cluster.Moves) == 0 {
			return taken
		}
		for _, step := range steps {
			w.ask(step, false)
		}
		w.record(v.Cluster, steps)
		w.advanceMoves()
		taken = append(taken, steps...)
	}
	w.t.Fatalf("no end to the steps; the last were %v", script(taken[len(taken)-10:]))
	return nil
}

// spread returns how many more the busiest node has than the idlest.
func (w *world) spread(of func(*modelGroup) []string) int {
	counts := map[string]int{}
	for _, node := range w.cluster.Nodes {
		counts[node.Id] = 0
	}
	for _, g := range w.cluster.Groups[1:] {
		for _, node := range of(w.groups[g.Id]) {
			counts[node]++
		}
	}
	all := slices.Collect(maps.Values(counts))
	return slices.Max(all) - slices.Min(all)
}

func votersOf(m *modelGroup) []string { return m.members.Voters }
func leaderOf(m *modelGroup) []string { return []string{m.leader} }

// script writes steps as "group kind nodes".
func script(steps []Step) (lines []string) {
	for _, step := range steps {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(step.Group, " ", step.Kind, " ", step.Node, strings.Join(step.Voters, ""))))
	}
	return lines
}
