package visits

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/punt/punt/fsm/pb"
)

const noon = 20_000*Day + 12*Hour

func visit(at int64, referrer string, n uint64) *pb.Counts {
	series := func(length int64) *pb.Series {
		return &pb.Series{Periods: []uint32{uint32(at / length)}, Visits: []uint64{n}}
	}
	return &pb.Counts{
		Total: n, Minutes: series(Minute), Hours: series(Hour), Days: series(Day),
		Referrers: []*pb.Tally{{Name: referrer, Visits: n}},
	}
}

func TestRecentVisitsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, now := &pb.Counts{}, noon
		var times []int64
		for _, gap := range rapid.SliceOfN(rapid.Int64Range(0, 3*Hour), 1, 300).Draw(t, "gaps") {
			now += gap
			times = append(times, now)
			Add(c, visit(now, fmt.Sprint(gap%97), 1))
		}
		from := (now/Minute - rapid.Int64Range(0, KeptMinutes).Draw(t, "minutes")) * Minute
		if rapid.Bool().Draw(t, "by hour") {
			from = (now/Hour - rapid.Int64Range(0, KeptHours).Draw(t, "hours")) * Hour
		}
		first, _ := slices.BinarySearch(times, from)
		if got, want := Since(c, from), uint64(len(times)-first); got != want {
			t.Fatalf("Since = %d, want %d", got, want)
		}
		var referred uint64
		for _, r := range c.Referrers {
			referred += r.Visits
		}
		if referred != c.Total || c.Total != uint64(len(times)) {
			t.Fatalf("%d visits, but a total of %d and %d by referrer", len(times), c.Total, referred)
		}
	})
}

func TestSizeIsBounded(t *testing.T) {
	c := &pb.Counts{}
	for i := range int64(30_000) {
		Add(c, visit(noon+i*2*Hour, fmt.Sprintf("host-%d.example", i), 1000))
	}
	if size := proto.Size(c); size > 10<<10 {
		t.Errorf("seven years of visits take %d bytes", size)
	}
	if n := len(c.Minutes.Periods); n > 10 {
		t.Errorf("%d minutes, two hours apart, have not aged out", n)
	}
	for i := range int64(30_000) {
		Add(c, visit(noon-i*2*Hour, strings.Repeat("x", 1000), 1))
	}
	if size := proto.Size(c); size > 20<<10 {
		t.Errorf("with a clock that runs backwards they take %d bytes", size)
	}
}

func TestABadClockCostsNoHistory(t *testing.T) {
	for name, wrong := range map[string]int64{"ahead": noon + 9000*Day, "behind": Day} {
		t.Run(name, func(t *testing.T) {
			c := &pb.Counts{}
			const n = 10 * 24 * 60
			for i := range int64(n) {
				Add(c, visit(noon+i*Minute, "", 1))
			}
			Add(c, visit(wrong, "", 1))
			Add(c, visit(noon+n*Minute, "", 1))
			for _, s := range []struct {
				series       *pb.Series
				length, kept int64
			}{{c.Minutes, Minute, KeptMinutes}, {c.Hours, Hour, KeptHours}, {c.Days, Day, 10}} {
				for back := range s.kept + 1 {
					if !slices.Contains(s.series.Periods, uint32((noon+n*Minute)/s.length-back)) {
						t.Fatalf("lost the period %d before the latest, of length %d", back, s.length)
					}
				}
			}
		})
	}
}

func TestALateReferrerShows(t *testing.T) {
	c := &pb.Counts{}
	for i := range maxReferrers {
		Add(c, visit(noon, fmt.Sprint("early", i), 100))
	}
	for i := range 1000 {
		Add(c, visit(noon, "late", 1))
		Add(c, visit(noon, fmt.Sprint("noise", i), 1))
	}
	if top := c.Referrers[0]; top.Name != "late" || top.Visits < 900 || top.Visits > 1000 {
		t.Errorf("the top referrer is %v", top)
	}
	if last := c.Referrers[len(c.Referrers)-1]; len(c.Referrers) != maxReferrers+1 || last.Name != Other {
		t.Errorf("%d referrers, ending in %v", len(c.Referrers), last)
	}
}

func TestAddLeavesDeltaAlone(t *testing.T) {
	c, delta := &pb.Counts{Bots: math.MaxUint64}, visit(noon, "a", 1)
	delta.Bots = 1
	before := proto.Clone(delta)
	Add(c, delta)
	Add(c, delta)
	Add(c, nil)
	if !proto.Equal(delta, before) || c.Total != 2 || c.Bots != math.MaxUint64 {
		t.Errorf("delta is %v and the sum %v", delta, c)
	}
}
