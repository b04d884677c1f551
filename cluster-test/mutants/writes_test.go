package mutants

import (
	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/cluster-test/internal/model"
	"github.com/punt/punt/cluster-test/internal/proxy"
	"github.com/punt/punt/cluster-test/mutants/pause"
)

// The leader applies a create, and its reply is lost. The node that forwarded it sends it again.
func loseReplyToCreate(s *stage) {
	leader, _, follower := s.startThree()
	s.awaitLevel()
	s.Network.Change(follower.Index, leader.Index, func(r *proxy.Rule) { r.Replies = proxy.Drop })
	create := s.write(model.Create, code)
	s.inBackground(follower, create)
	s.Await("the leader has the link", func() error { return leader.Redirects(code, create.URL) })
	s.Network.Heal()
	s.pending.Wait()
	s.heal(code)
}

// A create reaches one follower's disk, and never the leader's. The leader crashes, and forms a majority with the other.
func createOnOneDisk(s *stage) {
	s.start(harness.Options{})
	leader, holder, behind := s.Node(0), s.Node(1), s.Node(2)
	allowElections := s.appoint(leader, shard)
	s.awaitLevel()
	s.isolate(behind)
	sync := s.shut(pause.Sync, shard, leader)
	s.client.Do(leader, s.write(model.Create, code))
	s.awaitHeld(pause.Sync, leader)
	leader.Kill()
	holder.Kill()
	sync()
	allowElections()
	s.shut(pause.Campaign, shard, leader)
	leader.Start()
	s.heal(code)
}

// The codes are released before the restart. While their links were there, put-if-absent would hide a repeat.
func generateAcrossRestart(s *stage) {
	s.start(harness.Options{Nodes: 1})
	n := s.Node(0)
	generate := func() {
		for range 3 {
			made := s.insist(n, s.write(model.Generate, ""))
			s.insist(n, model.Op{Kind: model.Delete, Name: made.Name, Release: true})
		}
	}
	generate()
	must(s.t, n.Stop())
	n.Start()
	s.AwaitSettled()
	generate()
}
