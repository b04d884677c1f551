package route

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
)

var getLink = &pb.Query{Kind: &pb.Query_GetLink{GetLink: &pb.GetLink{Code: "code"}}}

func finds(link *pb.Link) func(uint32) (*pb.Answer, error) {
	return func(uint32) (*pb.Answer, error) { return &pb.Answer{Link: link}, nil }
}

func TestAReadThatFailsIsAlways503(t *testing.T) {
	for name, read := range map[string]func(uint32) (*pb.Answer, error){
		"no node leads":          func(uint32) (*pb.Answer, error) { return nil, errNotLeader },
		"the leader fails":       func(uint32) (*pb.Answer, error) { return nil, errDeposed },
		"no group owns the slot": func(uint32) (*pb.Answer, error) { return &pb.Answer{Status: pb.Status_WRONG_SLOT}, nil },
	} {
		inWorld(t, name, func(w *world) {
			w.serve(&script{read: read}, "a", "b")
			began := time.Now()
			_, err := w.Read(w.t.Context(), getLink)
			w.expect(err, "503")
			if took := time.Since(began); took > readTimeout {
				w.t.Errorf("the read took %v", took)
			}
			_, err = w.ReadAll(w.t.Context(), getLink)
			w.expect(err, "503")
		})
	}
}

func TestAFloorHasATimeoutOfItsOwn(t *testing.T) {
	inWorld(t, "every host is down", func(w *world) {
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		_, err := w.Floor(ctx, 1)
		if w.expect(err, "503"); time.Since(began) > readTimeout {
			w.t.Errorf("the floor took %v", time.Since(began))
		}
	})
}

func TestWhoAnswersAVisit(t *testing.T) {
	own, others, leaders := &pb.Link{Url: "own"}, &pb.Link{Url: "another replica's"}, &pb.Link{Url: "the leader's"}
	for name, c := range map[string]struct {
		own          Replica
		others, want *pb.Link
	}{
		"a replica with a lease":           {replica{true, own}, others, own},
		"a replica that lacks the link":    {replica{true, nil}, others, leaders},
		"a replica whose link has expired": {replica{true, &pb.Link{ExpiresAt: 1}}, others, leaders},
		"a replica with no lease":          {replica{false, own}, others, others},
		"no replica":                       {nil, others, others},
		"no replica, and no other's lease": {nil, nil, leaders},
		"another replica's expired link":   {nil, &pb.Link{ExpiresAt: 1}, leaders},
	} {
		inWorld(t, name, func(w *world) {
			w.replicas[1] = c.own
			w.serve(&script{link: c.others, read: finds(leaders)}, "a", "b")
			if link, err := w.Visit(w.t.Context(), "", "code"); err != nil || link.GetUrl() != c.want.Url {
				w.t.Errorf("got %v, %v; want %v", link, err, c.want)
			}
		})
	}
}

func TestReadAllAsksAgainUntilEachSlotIsInOneAnswer(t *testing.T) {
	owning := func(bits byte) *pb.Answer { return &pb.Answer{Owned: bytes.Repeat([]byte{bits}, topology.Slots/8)} }
	inWorld(t, "while slots move", func(w *world) {
		w.state.Cluster.Slots[0] = 2
		var rounds atomic.Int32
		w.serve(&script{read: func(group uint32) (*pb.Answer, error) {
			if group == 1 {
				return owning(0xf0), nil
			}
			// First some slots are in no answer, and then some are in both.
			return owning([]byte{0x07, 0x1f, 0x0f}[rounds.Add(1)-1]), nil
		}}, "a", "b")
		if answers, err := w.ReadAll(w.t.Context(), getLink); err != nil || len(answers) != 2 || rounds.Load() != 3 {
			w.t.Errorf("got %d answers after %d rounds, and %v", len(answers), rounds.Load(), err)
		}
	})
}

func TestReadiness(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		want   bool
	}{
		"it holds its leases":           {func(*world) {}, true},
		"it has no lease on meta":       {func(w *world) { w.replicas[topology.Meta] = replica{} }, false},
		"no shard group is in reach":    {func(w *world) { w.replicas[1] = replica{} }, false},
		"it may serve stale redirects":  {func(w *world) { clear(w.replicas); w.state.Settings.StaleRedirects = true }, true},
		"it is about to stop":           {func(w *world) { w.draining = true }, false},
		"it is being removed":           {func(w *world) { w.state.Cluster.Nodes[0].Leaving = true }, false},
		"it is suspended":               {func(w *world) { w.Suspend(errors.ErrUnsupported) }, false},
		"its suspension has been ended": {func(w *world) { w.Suspend(errors.ErrUnsupported); w.Suspend(nil) }, true},
	} {
		inWorld(t, name, func(w *world) {
			w.replicas[topology.Meta], w.replicas[1] = replica{leased: true}, replica{leased: true}
			if c.change(w); w.Ready() != c.want {
				w.t.Errorf("want Ready to be %v", c.want)
			}
		})
	}
}

func TestASuspendedNodeRefusesCallsToSlots(t *testing.T) {
	inWorld(t, "but not calls to groups", func(w *world) {
		leader := inTurn(answer(pb.Status_OK))
		leader.read = finds(nil)
		w.serve(leader, "a", "b")
		ctx, reason := w.t.Context(), errors.New("the reason")
		w.Suspend(reason)
		_, visitErr := w.Visit(ctx, "", "code")
		_, listErr := w.ReadAll(ctx, getLink)
		_, writeErr := w.Write(ctx, use)
		for _, err := range []error{visitErr, listErr, writeErr} {
			if w.expect(err, "503"); !errors.Is(err, reason) {
				w.t.Errorf("%v lacks the reason", err)
			}
		}
		_, err := w.WriteGroup(ctx, 1, use)
		w.expect(err, "ok")
	})
}
