package topology

const (
	// pointsPerGroup is large enough that a group's share varies little more than that of slots dealt at random.
	pointsPerGroup = 2 * Slots
	// ringSeed gave the most even shares to the groups 1 to n, for n up to 16, of the first 3,000 seeds.
	ringSeed = 1546
)

// Ring returns, for each slot, the shard group that should own it, or nil if there are no groups.
//
// The slots are equal arcs of a ring over which each group scatters points, and a slot belongs to the first point at or
// after its start. So adding a group moves slots only to it, and removing one moves only its own.
func Ring(groups []uint32) []uint32 {
	if len(groups) == 0 {
		return nil
	}
	owners := make([]uint32, Slots)
	var first [Slots]uint64
	for _, group := range groups {
		for point := range uint64(pointsPerGroup) {
			position := mix(uint64(group)<<32 | ringSeed<<16 | point)
			if slot := slotAt(position); owners[slot] == Meta || position < first[slot] {
				owners[slot], first[slot] = group, position
			}
		}
	}
	// An arc with no point goes to the next arc's owner. The second lap serves the arcs after the last point.
	for i := 2*Slots - 1; i >= 0; i-- {
		if slot := i % Slots; owners[slot] == Meta {
			owners[slot] = owners[(slot+1)%Slots]
		}
	}
	return owners
}
