package visits

import (
	"cmp"
	"slices"

	"github.com/punt/punt/fsm/pb"
)

// Other names the tally that holds the visits of every name without a place of its own.
const Other = "other"

// MaxName is the length in bytes of the longest name that gets a place: that of the longest host name.
const MaxName = 253

// addTallies merges by the Space-Saving algorithm. In a full list a new name displaces the weakest and inherits its
// standing, so a name that brings more than one visit in `limit` has a place however late it came. What is shown for a
// name never includes that inheritance, and the list always adds up. It is sorted, most visits first and Other last.
func addTallies(into, delta []*pb.Tally, limit int) []*pb.Tally {
	if len(delta) == 0 {
		return into
	}
	var other uint64
	if last := len(into) - 1; last >= 0 && into[last].GetName() == Other {
		other, into = into[last].Visits, into[:last]
	}
	for _, d := range delta {
		name, visits := d.GetName(), d.GetVisits()
		at := slices.IndexFunc(into, func(t *pb.Tally) bool { return t.Name == name })
		switch {
		case visits == 0:
		case at >= 0:
			into[at].Visits = plus(into[at].Visits, visits)
		case name == Other || len(name) > MaxName:
			other = plus(other, visits)
		case len(into) < limit:
			into = append(into, &pb.Tally{Name: name, Visits: visits, Missed: d.Missed})
		default:
			weakest := slices.MinFunc(into, func(a, b *pb.Tally) int {
				return cmp.Or(cmp.Compare(standing(a), standing(b)), cmp.Compare(a.Visits, b.Visits))
			})
			other = plus(other, weakest.Visits)
			weakest.Name, weakest.Visits, weakest.Missed = name, visits, standing(weakest)
		}
	}
	slices.SortFunc(into, func(a, b *pb.Tally) int {
		return cmp.Or(cmp.Compare(b.Visits, a.Visits), cmp.Compare(a.Name, b.Name))
	})
	if other > 0 {
		into = append(into, &pb.Tally{Name: Other, Visits: other})
	}
	return into
}

// standing is the most visits that a name can have had.
func standing(t *pb.Tally) uint64 { return plus(t.Visits, t.Missed) }
