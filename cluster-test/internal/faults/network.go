package faults

import (
	"time"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/cluster-test/internal/proxy"
)

// Network returns the faults between nodes. Clients can still reach every node.
func Network() []Fault {
	return []Fault{
		{Name: "isolate-leader", Inject: isolateLeader, Tolerated: true},
		{Name: "isolate-lease-holder", Inject: separate(follower, sever), Tolerated: true},
		{Name: "split", Inject: separate(minority, sever)},
		{Name: "bridge", Inject: bridge},
		{Name: "lose-outbound", Inject: separate(anyNode, loseOutbound)},
		{Name: "lose-inbound", Inject: separate(anyNode, loseInbound)},
		{Name: "late-replies", Inject: separate(anyNode, holdReplies)},
		{Name: "late-everything", Inject: separate(leader, holdAll), Tolerated: true},
		{Name: "flap", Inject: flap},
		{Name: "delay", Inject: delay, Tolerated: true},
	}
}

// A damage breaks the network between a victim and one other node.
type damage func(s *Scene, victim, other int)

// sever stops all traffic, either with a reset or in silence.
func sever(s *Scene, victim, other int) {
	if s.Rand.IntN(3) == 0 {
		s.Network.Cut(victim, other)
		return
	}
	loseOutbound(s, victim, other)
	loseInbound(s, victim, other)
}

func loseOutbound(s *Scene, victim, other int) { s.Network.SetFlow(victim, other, proxy.Drop) }
func loseInbound(s *Scene, victim, other int)  { s.Network.SetFlow(other, victim, proxy.Drop) }

// holdReplies lets the victim's requests take effect, and gives it their answers only when they are out of date.
func holdReplies(s *Scene, victim, other int) {
	s.Network.Change(victim, other, func(r *proxy.Rule) { r.Replies = proxy.Hold })
}

func holdAll(s *Scene, victim, other int) {
	s.Network.SetFlow(victim, other, proxy.Hold)
	s.Network.SetFlow(other, victim, proxy.Hold)
}

// between does the damage between each of the victims and each of the others, and returns the proxy's evidence of it.
func (s *Scene) between(victims, others []*harness.Node, do damage) func() bool {
	before := s.Network.Bites()
	for _, victim := range victims {
		for _, other := range others {
			do(s, victim.Index, other.Index)
		}
	}
	return func() bool { return s.Network.Bites() > before }
}

func isolateLeader(s *Scene) Effect {
	victims := leader(s)
	s.between(victims, s.Others(victims...), sever)
	return Effect{On: victims, Bit: s.replaced(victims)}
}

// separate does the damage between the target and all other nodes. It has bitten once the target has lost a lease, or
// the leadership that let it renew one by itself.
func separate(aim target, do damage) func(*Scene) Effect {
	return func(s *Scene) Effect {
		victims := aim(s)
		hit, lapsed := s.between(victims, s.Others(victims...), do), unready(victims)
		return Effect{On: victims, Bit: func() bool { return hit() && lapsed() }}
	}
}

// bridge splits the nodes in two, but for one that reaches both sides.
func bridge(s *Scene) Effect {
	nodes := s.leaderFirst()
	middle := len(nodes) / 2
	return Effect{On: nodes[:middle], Bit: s.between(nodes[:middle], nodes[middle+1:], sever)}
}

// flap cuts a node off and lets it back, faster than its lease runs out.
func flap(s *Scene) Effect {
	victims := leader(s)
	toggle := func(s *Scene, victim, other int) {
		refuse := s.Rand.IntN(3) > 0
		s.Network.Change(victim, other, func(r *proxy.Rule) { r.Refuse = refuse })
		s.Network.Change(other, victim, func(r *proxy.Rule) { r.Refuse = refuse })
	}
	return Effect{
		On:    victims,
		Bit:   s.between(victims, s.Others(victims...), toggle),
		Again: func() { s.between(victims, s.Others(victims...), toggle) },
	}
}

// delay makes a follower distant, so that what it knows is always somewhat old.
func delay(s *Scene) Effect {
	victims := follower(s)
	return Effect{On: victims, Bit: s.between(victims, s.Others(victims...), func(s *Scene, victim, other int) {
		s.Network.Delay(victim, other, time.Duration(float64(s.Lease())*(0.01+0.06*s.Rand.Float64())))
	})}
}
