package visits

import (
	"slices"

	"github.com/punt/punt/fsm/pb"
)

// retention says when periods age out. With no clock to ask, age is measured back from the visits being added.
type retention struct {
	kept uint32
	// maxGap is the most that one stretch without visits adds to a period's age. A series reaches that much further
	// than kept, so a visit that a bad clock stamped years ahead costs none of the promised history.
	maxGap uint32
}

func addSeries(into, delta *pb.Series, r retention) *pb.Series {
	n := min(len(delta.GetPeriods()), len(delta.GetVisits()))
	if n == 0 {
		return into
	}
	if into == nil || len(into.Periods) != len(into.Visits) {
		into = &pb.Series{}
	}
	for i, period := range delta.Periods[:n] {
		at, found := slices.BinarySearch(into.Periods, period)
		if !found {
			into.Periods = slices.Insert(into.Periods, at, period)
			into.Visits = slices.Insert(into.Visits, at, 0)
		}
		into.Visits[at] = plus(into.Visits[at], delta.Visits[i])
	}
	start, end := r.window(into.Periods, slices.Max(delta.Periods[:n]))
	into.Periods, into.Visits = into.Periods[start:end], into.Visits[start:end]
	return into
}

// window returns the range of periods to keep, given that `now` is one of them. Later ones age nothing, since either
// they or `now` are wrong, and only their number is limited.
func (r retention) window(periods []uint32, now uint32) (start, end int) {
	start, _ = slices.BinarySearch(periods, now)
	span := r.kept + r.maxGap
	end = min(len(periods), start+int(span)+2)
	for age := uint32(0); start > 0; start-- {
		age += min(periods[start]-periods[start-1], r.maxGap)
		if age > span {
			break
		}
	}
	return start, end
}

// reaches reports whether nothing from a period on has aged out of a series.
func reaches(s *pb.Series, from, kept int64, total uint64) bool {
	periods := s.GetPeriods()
	if len(periods) == 0 {
		return false
	}
	return int64(periods[0]) <= from || int64(periods[len(periods)-1])-kept <= from || sumFrom(s, 0) == total
}

func sumFrom(s *pb.Series, from int64) uint64 {
	var sum uint64
	for i := min(len(s.GetPeriods()), len(s.GetVisits())) - 1; i >= 0 && int64(s.Periods[i]) >= from; i-- {
		sum = plus(sum, s.Visits[i])
	}
	return sum
}
