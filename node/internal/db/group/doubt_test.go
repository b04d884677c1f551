package group

import (
	"strings"
	"testing"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/db/raftstore"
	"github.com/punt/punt/rpc/peerpb"
)

func TestFurthestEnd(t *testing.T) {
	type ends = map[string]*peerpb.LogEndReply
	three := &pb.Members{Voters: []string{"a", "b", "c"}, Nonvoters: []string{"d"}}
	two := &pb.Members{Voters: []string{"a", "b"}, Nonvoters: []string{"d"}}
	one := &pb.Members{Voters: []string{"a"}}
	torn := func(m *pb.Members, term, index uint64) *peerpb.LogEndReply {
		return &peerpb.LogEndReply{Term: term, Index: index, Members: m, Doubt: pb.Doubt_TORN}
	}
	lost := &peerpb.LogEndReply{Doubt: pb.Doubt_LOST}
	replaced := &peerpb.LogEndReply{Doubt: pb.Doubt_REPLACED, ForgottenTerm: 2, ForgottenIndex: 9}
	pair, four := &pb.Members{Voters: []string{"a", "b"}}, &pb.Members{Voters: []string{"a", "b", "c", "e"}, Nonvoters: []string{"d"}}
	// The index that a must remember, or 0 if it must wait.
	for name, test := range map[string]struct {
		answers ends
		want    uint64
	}{
		"every log is torn":                    {ends{"a": torn(three, 2, 9), "b": torn(three, 3, 7), "c": torn(three, 2, 8)}, 7},
		"a voter is silent":                    {ends{"a": lost, "b": torn(three, 2, 9)}, 0},
		"one log is lost":                      {ends{"a": lost, "b": torn(three, 2, 9), "c": torn(three, 2, 5)}, 9},
		"most logs are lost":                   {ends{"a": lost, "b": lost, "c": torn(three, 2, 5)}, 0},
		"a log that was set aside went on":     {ends{"a": lost, "b": {ForgottenTerm: 2, ForgottenIndex: 9}, "c": torn(three, 2, 5)}, 9},
		"a nonvoter may have become the third": {ends{"a": lost, "b": torn(two, 2, 9)}, 0},
		"that nonvoter knows of it":            {ends{"a": lost, "b": torn(two, 2, 9), "d": torn(&pb.Members{Voters: []string{"a", "b", "d"}}, 2, 12)}, 12},
		"only a nonvoter has the last entry":   {ends{"a": torn(three, 2, 8), "b": torn(three, 2, 8), "c": torn(three, 2, 7), "d": torn(three, 2, 9)}, 8},
		"a node that is no member answers":     {ends{"a": torn(three, 2, 8), "b": torn(three, 2, 8), "c": torn(three, 2, 7), "x": replaced}, 8},
		"a nonvoter may have been the fifth":   {ends{"a": lost, "b": lost, "c": torn(four, 2, 5), "e": torn(four, 2, 5), "d": torn(four, 2, 9)}, 9},
		"one of three logs was set aside":      {ends{"a": torn(three, 2, 8), "b": replaced, "c": torn(three, 2, 5)}, 8},
		"one of two logs was set aside":        {ends{"a": replaced, "b": torn(pair, 2, 8)}, 8},
		"most logs were set aside":             {ends{"a": replaced, "b": replaced, "c": torn(three, 2, 5)}, 9},
		"one was set aside and one is lost":    {ends{"a": replaced, "b": lost, "c": torn(three, 2, 5)}, 9},
		"the only log is torn":                 {ends{"a": torn(one, 2, 9)}, 9},
		"the only log is lost":                 {ends{"a": lost}, 0},
	} {
		got, sure := furthestEnd("a", test.answers)
		if !sure {
			got = raftstore.Position{}
		}
		if got.Index != test.want {
			t.Errorf("%s: got %v, want index %d", name, got, test.want)
		}
	}
}

func TestJudge(t *testing.T) {
	// A letter is a digest, in upper case for a nonvoter, and "-" is no answer. In the verdict, "x" is outvoted.
	for digests, want := range map[string]string{
		"aaa": "...", "aab": "..x", "aa-": "...", "a--": "...", "aaaB": "...x", "aabbb": "xx...",
		"ab-": "disputed", "abc": "disputed", "ab": "disputed", "ab-A": "disputed", "aabb-": "disputed",
	} {
		c := &peerpb.Comparison{}
		for _, digest := range strings.Split(digests, "") {
			reading := &peerpb.Comparison_Reading{Voter: digest == strings.ToLower(digest)}
			if digest != "-" {
				reading.Digest = []byte(strings.ToLower(digest))
			}
			c.Readings = append(c.Readings, reading)
		}
		judge(c)
		got := ""
		for _, reading := range c.Readings {
			got += map[bool]string{true: "x", false: "."}[reading.Outvoted]
		}
		if c.Disputed {
			got = strings.ReplaceAll(got, ".", "") + "disputed"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", digests, got, want)
		}
	}
}

func TestANodeGivesUpItsIDOnlyWhenEveryGroupCanSpareIt(t *testing.T) {
	members := &pb.Members{Index: 1, Voters: []string{"a", "b", "c"}}
	node := func(id string) *peerpb.NodeStatus {
		return &peerpb.NodeStatus{Id: id, Replicas: []*peerpb.ReplicaStatus{{Members: members, Leased: true}, {Group: 1, Members: members, Leased: true}}}
	}
	for name, test := range map[string]struct {
		change func(survey)
		want   bool
	}{
		"the others are sound":        {func(survey) {}, true},
		"one is down":                 {func(s survey) { delete(s, "c") }, false},
		"none answers":                {func(s survey) { clear(s) }, false},
		"one is behind":               {func(s survey) { s["c"].Replicas[1].Leased = false }, false},
		"one is damaged in any group": {func(s survey) { s["c"].Damage = []*peerpb.Damage{{Refilling: true}} }, false},
		"they lack the damaged group": {func(s survey) { s["b"].Replicas, s["c"].Replicas = s["b"].Replicas[:1], s["c"].Replicas[:1] }, false},
	} {
		own, others := node("a"), survey{"b": node("b"), "c": node("c")}
		own.Replicas, own.Damage = own.Replicas[:1], []*peerpb.Damage{{Group: 1}}
		if test.change(others); others.mayRejoin(own) != test.want {
			t.Errorf("%s: got %t", name, !test.want)
		}
		if own.DiskFull = true; others.mayRejoin(own) {
			t.Errorf("%s: the node may rejoin on a full disk", name)
		}
	}
}

func TestOnlyASoundReplicaWithEntriesCountsAsACopy(t *testing.T) {
	filled := []*peerpb.ReplicaStatus{{Group: 1, Applied: 7}}
	for name, test := range map[string]struct {
		other *peerpb.NodeStatus
		want  bool
	}{
		"it is sound":              {&peerpb.NodeStatus{Replicas: filled}, true},
		"another group is damaged": {&peerpb.NodeStatus{Replicas: filled, Damage: []*peerpb.Damage{{Group: 2}}}, true},
		"there is none":            {&peerpb.NodeStatus{}, false},
		"it is empty":              {&peerpb.NodeStatus{Replicas: []*peerpb.ReplicaStatus{{Group: 1}}}, false},
		"it is damaged":            {&peerpb.NodeStatus{Replicas: filled, Damage: []*peerpb.Damage{{Group: 1}}}, false},
		"it is being refilled":     {&peerpb.NodeStatus{Replicas: filled, Damage: []*peerpb.Damage{{Group: 1, Refilling: true}}}, false},
	} {
		if got := (survey{"b": test.other}).holds(1); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
