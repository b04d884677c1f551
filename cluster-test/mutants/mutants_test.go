package mutants

import "github.com/punt/punt/cluster-test/internal/model"

// A mutant is a node that lacks one rule.
type mutant struct {
	name     string
	scenario func(*stage)
	breaks   model.Rule
	edits    []edit
}

var mutants = []mutant{
	{"local-miss", createBehindCutOffReplica, model.Linearizable, []edit{
		{"node/internal/db/route/visit.go", "r.forwarded.Inc()", `
			if id := r.GroupOf(topology.LinkSlot(domain, code)); r.leased(id) {
				reply, err := r.node.Client(r.self).Peek(ctx, &peerpb.PeekRequest{Group: id, Domain: domain, Code: code, Stale: true})
				return reply.GetLink(), err
			}`},
	}},
	{"local-near-match", createUnderCutOffForwarder, model.Linearizable, []edit{
		{"node/internal/front/visit/match.go", "before = l\n\t\t\tbreak", "return match{l, p.Rest}, nil"},
	}},
	{"endless-lease", editBehindCutOffReplica, model.Linearizable, []edit{
		{"node/internal/db/lease/lease.go", "l.until.Store(int64(expiry))", "l.until.Store(int64(expiry + 24*time.Hour))"},
	}},
	{"no-floor", editBehindSlowReplica, model.Linearizable, []edit{
		{"node/internal/db/lease/lease.go", "r.WaitApplied(ctx, floor)", "r.WaitApplied(ctx, 0*floor)"},
	}},
	{"commit-at-once", editBehindCutOffReplica, model.Linearizable, []edit{
		{"node/internal/db/group/intent.go", "l.fence(l.ctx, through) != nil", "false"},
	}},
	{"request-not-noted", editLongAfterElection, model.Linearizable, []edit{
		{"node/internal/db/group/fence.go", "!asked || now > last", "asked && now > last"},
	}},
	{"election-forgotten", editAfterChangeOfLeader, model.Linearizable, []edit{
		{"node/internal/db/group/fence.go", "return a.elected", "return a.elected - time.Hour"},
	}},
	{"late-reader-joins", editDuringSlowRound, model.Linearizable, []edit{
		importing("node/internal/db/group/leader.go", `"golang.org/x/sync/singleflight"`),
		{"node/internal/db/group/leader.go", "type leadership struct {", "type leadership struct {\nflight singleflight.Group"},
		{"node/internal/db/group/leader.go", "index, err := l.rounds.Add(struct{}{}, 1).Wait(ctx)", `
			shared, err, _ := l.flight.Do("", func() (any, error) { return l.rounds.Add(struct{}{}, 1).Wait(l.ctx) })
			index := shared.(uint64)`},
	}},
	{"serve-before-first-command", readFromNewLeader, model.Linearizable, []edit{
		{"node/internal/db/group/leader.go", "first, err := r.propose(ctx, nil)", `
			go r.propose(ctx, nil)
			first, err := applied{term: r.raft.CurrentTerm()}, error(nil)`},
	}},
	{"commit-before-own-sync", createOnOneDisk, model.Linearizable, []edit{
		{"node/internal/db/group/transport.go", "return t.replica.entries.Synced(t.replica.ctx, endOf(request))", "return nil"},
	}},
	// A request is recognised twice over: by its batch's ID, and by the origin that its link keeps.
	{"retry-without-id", loseReplyToCreate, model.Linearizable, []edit{
		{"node/internal/db/route/lane.go", "Node: router.self, ", ""},
		{"fsm/shard/links.go", "old.Origin != c.Link.Origin", "old != nil"},
	}},
	// On a cluster of one node, the block before the one just taken is that of its last run.
	{"block-reused", generateAcrossRestart, model.CodeOnce, []edit{
		{"node/internal/service/codes/codes.go", "stock.ahead, stock.exhausted = block, block == nil", `
			if stock.end == 0 && block.GetStart() >= blockSize {
				block = &pb.Block{Start: block.Start - blockSize, End: block.Start}
			}
			stock.ahead, stock.exhausted = block, block == nil`},
	}},
	{"release-at-once", editAfterMove, model.Linearizable, []edit{
		{"fsm/shard/move.go", "slotState{pb.SlotState_RELEASING, c.Move, w.index}", "slotState{pb.SlotState_RELEASED, c.Move, 0}"},
	}},
	{"removal-forgotten", editAfterRemovalAndRestart, model.Linearizable, []edit{
		{"node/internal/db/group/apply.go", "&progress{members: &pb.Members{}, ", "&progress{members: r.store.Members(), removedAt: -time.Hour, "},
	}},
	{"no-entry-checksum", catchUpFromDamagedLog, model.Linearizable, []edit{
		{"node/internal/db/raftstore/checksum.go", "!bytes.Equal(entry.Extensions, entryChecksum(entry))", "false"},
	}},
	{"votes-without-log", electionAfterLostLog, model.Linearizable, []edit{
		{"node/internal/db/group/votes.go", "ballot.Doubt() >= pb.Doubt_TORN", "ballot.Doubt() == pb.Doubt_TORN"},
	}},
	{"term-zero", readFromDeposedLeader, model.Linearizable, []edit{
		{"node/internal/db/group/server.go", "return nil, errNoReplica()\n\t}\n\treturn &peerpb.TermReply{", "return &peerpb.TermReply{}, nil\n\t}\n\treturn &peerpb.TermReply{"},
	}},
}
