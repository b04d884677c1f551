package counts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/fsm/visits"
	"github.com/punt/punt/rpc/peerpb"
)

func TestAVisitIsBrokenDown(t *testing.T) {
	t.Run("in rows", func(t *testing.T) { testAVisitIsBrokenDown(t, atFormat(1)) })
	t.Run("singly", func(t *testing.T) { testAVisitIsBrokenDown(t, atFormat(2)) })
}

func testAVisitIsBrokenDown(t *testing.T, g *groups) {
	l, now := numbered(0), time.Now()
	counter, identify := open(t, config(g), time.Hour), identifier(t)
	for _, v := range [][3]string{
		{firefox, "https://news.example/item?id=1", "10.0.0.1"},
		{firefox, "https://news.example/", "::ffff:10.9.9.9"},
		{iPhone, "", "100.64.0.1"},
		{"curl/8.5.0", "", "192.0.2.1"},
		{"", "", "2001:db8::1"},
		{"Twitterbot/1.0", "https://t.example/", "10.0.0.1"},
	} {
		// The visitors' server reuses the memory of its headers.
		header := []byte(v[1])
		counter.Count(Visit{
			Link: l, Now: now, Visitor: identify(v[0], v[2]),
			Referer: unsafe.String(unsafe.SliceData(header), len(header)),
		})
		clear(header)
	}
	counter.Close()

	got := g.of(l)
	if got.Total != 5 || got.Bots != 1 || visits.Since(got, now.UnixMicro()) != 5 {
		t.Errorf("counts = %v", got)
	}
	for _, list := range [][2]map[string]uint64{
		{listed(got.Referrers), {"news.example": 2, "direct": 3}},
		{listed(got.Devices), {"desktop": 2, "mobile": 1, "script": 1, "unknown": 1}},
		{listed(got.Browsers), {"Firefox": 2, "Safari": 1, "Script": 1, "unknown": 1}},
		{listed(got.Countries), {"NL": 2, "JP": 1, "unknown": 2}},
	} {
		if !maps.Equal(list[0], list[1]) {
			t.Errorf("got %v, want %v", list[0], list[1])
		}
	}
}

func TestVisitsCountOnceThroughFaults(t *testing.T) {
	const visitors, links, rounds = 4, 300, 40
	for seed := range uint64(8) {
		g := atFormat(1 + uint32(seed%2))
		g.faults = rand.New(rand.NewPCG(seed, 0))
		counter := open(t, config(g), time.Millisecond)
		var wg sync.WaitGroup
		for range visitors {
			wg.Go(func() {
				for round := range rounds {
					for i := range links {
						counter.Count(Visit{Link: numbered(i), Now: time.Now(), Referer: fmt.Sprint("https://host", round)})
					}
					time.Sleep(time.Millisecond) // Spreads the visits over many flushes.
				}
			})
		}
		wg.Wait()
		counter.Close()
		for _, apply := range g.delayed {
			apply()
		}
		for i := range links {
			if got := g.of(numbered(i)).GetTotal(); got != visitors*rounds {
				t.Fatalf("seed %d: link %d has %d visits, want %d", seed, i, got, visitors*rounds)
			}
		}
	}
}

func TestAStuckGroupHoldsUpNothingElse(t *testing.T) {
	g := newGroups()
	g.stuck = 2
	counter, err := start(config(g), pace{tick: time.Millisecond, silence: 50 * time.Millisecond, linger: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	var stranded uint64
	for round := range uint64(2) {
		for i := range 30 {
			l := numbered(i)
			counter.Count(Visit{Link: l, Now: time.Now()})
			if g.GroupOf(topology.LinkSlot("", l.Code)) == g.stuck {
				stranded++
				continue
			}
			for deadline := time.Now().Add(time.Minute); g.of(l).GetTotal() <= round; time.Sleep(time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("the visit to %s never arrived", l.Code)
				}
			}
		}
	}
	counter.Close()
	if lost := value(counter.stripes.lost.visits); lost != stranded || lost == 0 {
		t.Errorf("Close reported %d visits as dropped, want %d", lost, stranded)
	}
}

// heldUp is groups that take no visit until a time. Meanwhile they are silent, or else say that the slot is moving.
type heldUp struct {
	*groups
	until  time.Time
	silent bool
}

func (g *heldUp) WriteGroup(ctx context.Context, group uint32, c *pb.Command) (*pb.Result, error) {
	switch {
	case !time.Now().Before(g.until):
		return g.groups.WriteGroup(ctx, group, c)
	case g.silent:
		return nil, errors.New("the group has no leader")
	}
	return &pb.Result{Refused: []uint32{topology.LinkSlot("", numbered(0).Code)}}, nil
}

func TestCloseWaitsLongerForAMoveThanForALeader(t *testing.T) {
	for name, want := range map[string]struct {
		silent        bool
		heldUp, waits time.Duration
		counted       uint64
	}{
		"a slow election":     {true, 4 * time.Second, 4 * time.Second, 1},
		"a group that's down": {true, time.Hour, 5 * time.Second, 0},
		"a slow move":         {false, 11 * time.Second, 11 * time.Second, 1},
		"a move that's stuck": {false, time.Hour, 12 * time.Second, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			g, began := newGroups(), time.Now()
			c := config(g)
			c.Router = &heldUp{g, began.Add(want.heldUp), want.silent}
			counter, err := Start(c)
			if err != nil {
				t.Fatal(err)
			}
			counter.Count(Visit{Link: numbered(0), Now: began})
			counter.Close()
			waited, counted, lost := time.Since(began).Round(time.Second), g.of(numbered(0)).GetTotal(), value(counter.stripes.lost.visits)
			if waited != want.waits || counted != want.counted || counted+lost != 1 {
				t.Errorf("%s: Close took %v, with %d visits counted and %d reported as dropped", name, waited, counted, lost)
			}
		})
	}
}

// visitedAtEachWrite is groups whose link is visited again while each write is on its way.
type visitedAtEachWrite struct {
	*groups
	visit func()
}

func (g *visitedAtEachWrite) WriteGroup(ctx context.Context, group uint32, c *pb.Command) (*pb.Result, error) {
	g.visit()
	return g.groups.WriteGroup(ctx, group, c)
}

func TestAFlushDoesNotWaitForLaterVisits(t *testing.T) {
	g, l := &visitedAtEachWrite{groups: atFormat(2)}, numbered(0)
	c := config(g.groups)
	c.Router, c.Server = g, &Server{}
	counter := open(t, c, time.Hour)
	defer counter.Close()
	var flushed atomic.Bool
	defer flushed.Store(true)
	g.visit = func() {
		if !flushed.Load() {
			counter.Count(Visit{Link: l, Now: time.Now()})
		}
	}
	g.visit()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	_, err := c.Server.Flush(ctx, &peerpb.FlushRequest{Code: l.Code, Origin: l.Origin})
	if sent := g.of(l).GetTotal(); err != nil || sent != 1 {
		t.Errorf("the flush sent %d visits, and returned %v", sent, err)
	}
}

func heapBytes() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestAMillionReferrersAndAgents(t *testing.T) {
	const n = 1_000_000
	g, l, now := atFormat(2), numbered(0), time.Now()
	counter, identify := open(t, config(g), time.Hour), identifier(t)
	before := heapBytes()
	for i := range n {
		id := fmt.Sprint(i)
		counter.Count(Visit{Link: l, Now: now, Visitor: identify("Opera/"+id, "10.0.0.1"), Referer: "https://" + id + ".example/"})
		if i%1000 == 0 { // As while the link's group is down.
			counter.stripes.drain(counter.flusher.outbox.add)
		}
	}
	if grown := heapBytes() - before; grown > 48<<20 {
		t.Errorf("memory grew by %d MiB", grown>>20)
	}
	runtime.KeepAlive(identify) // Its cache of agents is part of what is measured.
	counter.Close()
	got := g.of(l)
	if got.Total != n || proto.Size(got) > 4<<10 || g.largest > 128<<10 {
		t.Errorf("%d visits, stored in %d bytes and sent in commands of up to %d", got.Total, proto.Size(got), g.largest)
	}
	if lost := value(counter.stripes.lost.singles); len(g.singles) != outboxSingles || lost != n-outboxSingles {
		t.Errorf("kept %d visits singly, and reported %d others", len(g.singles), lost)
	}
	if lost := counter.stripes.lost; value(lost.details) == 0 || value(lost.visits) != 0 {
		t.Errorf("dropped %d details and %d visits", value(lost.details), value(lost.visits))
	}
}

func TestDetailIsDroppedBeforeVisits(t *testing.T) {
	const n = stripeRows + 10
	g := newGroups()
	counter := open(t, config(g), time.Hour)
	counter.stripes.maxSingles = 0
	for i := range n {
		counter.Count(Visit{Link: numbered(i * stripeCount), Now: time.Now()})
	}
	counter.Close()
	byReferrer := map[string]uint64{}
	for _, c := range g.counts {
		byReferrer[c.Referrers[0].Name] += visits.Since(c, time.Now().Add(-time.Hour).UnixMicro())
	}
	lost := counter.stripes.lost
	want := map[string]uint64{direct: stripeDetail, visits.Other: value(lost.details)}
	if !maps.Equal(byReferrer, want) || len(g.counts) != stripeRows || value(lost.visits) != 10 {
		t.Errorf("counted %v, want %v; dropped %d visits", byReferrer, want, value(lost.visits))
	}
}

func TestAFullOutboxStillTakesOtherSlots(t *testing.T) {
	o := &outbox{lost: newLosses(nil), meta: meta.Empty, rows: outboxRows}
	for origin := range uint64(100) {
		o.add(noted{rows: rows{{link: visits.Link{Code: "busy", Origin: origin}}: 1}})
	}
	o.add(noted{rows: rows{{link: visits.Link{Code: "quiet"}}: 1}})
	if held, lost := o.unsent(), value(o.lost.visits); held != slotShare+1 || lost != 100-slotShare {
		t.Errorf("holds %d visits and dropped %d", held, lost)
	}
}

func usualVisit(t testing.TB) (*Counter, func()) {
	counter := open(t, config(newGroups()), time.Hour)
	t.Cleanup(counter.Close)
	l, now, who := numbered(0), time.Now(), identifier(t)(iPhone, "10.0.0.1")
	return counter, func() {
		counter.Count(Visit{Link: l, Now: now, Visitor: who, Referer: "https://www.news.example/a"})
	}
}

func TestAUsualVisitAllocatesNothing(t *testing.T) {
	counter, visit := usualVisit(t)
	visitAndDrain := func() {
		visit()
		counter.stripes.drain(func(noted) {})
	}
	visitAndDrain()
	if n := testing.AllocsPerRun(100, visitAndDrain); n != 0 {
		t.Errorf("a visit allocates %v times", n)
	}
}

func BenchmarkCount(b *testing.B) {
	_, visit := usualVisit(b)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(p *testing.PB) {
		for p.Next() {
			visit()
		}
	})
}
