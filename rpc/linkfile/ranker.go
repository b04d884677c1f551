package linkfile

const (
	// filterBits is the size of each of a ranker's two filters, 4 MiB.
	filterBits = 25
	// maxRanked bounds the rows that a ranker remembers, at about 50 MB.
	maxRanked = 1 << 20
)

// A ranker numbers the different rows of each group, in the file's order. Most groups have one row and need no memory.
// The first pass finds the others, with two Bloom filters whose mistakes cost only memory.
type ranker struct {
	once, twice filter
	groups      map[uint64]rowGroup
	// ranks has each row, but the first, by its group and content.
	ranks map[[2]uint64]uint32
}

type rowGroup struct {
	// first is the content of the group's first row, and others counts the different rows after it.
	first  uint64
	others uint32
}

type filter [1 << filterBits / 8]byte

func (f *filter) bit(hash uint64) (*byte, byte) {
	at := hash * 0x9e3779b97f4a7c15 >> (64 - filterBits)
	return &f[at/8], 1 << (at % 8)
}

func newRanker() *ranker {
	return &ranker{groups: map[uint64]rowGroup{}, ranks: map[[2]uint64]uint32{}}
}

// note is called for each row of the first pass.
func (r *ranker) note(group uint64) {
	once, mask := r.once.bit(group)
	twice, _ := r.twice.bit(group)
	*twice |= *once & mask
	*once |= mask
}

// rank is called for each row of the second pass, and gives equal rows the same number, from 0. Once the ranker is full,
// it returns false for a row that it does not know.
func (r *ranker) rank(group uint64, content func() uint64) (rank uint32, known bool) {
	if twice, mask := r.twice.bit(group); *twice&mask == 0 {
		return 0, true
	}
	name := [2]uint64{group, content()}
	g, begun := r.groups[group]
	if rank, known = r.ranks[name]; known || begun && g.first == name[1] {
		return rank, true
	}
	switch {
	case len(r.groups)+len(r.ranks) >= maxRanked:
		return 0, false
	case begun:
		g.others++
		r.ranks[name] = g.others
	default:
		g.first = name[1]
	}
	r.groups[group] = g
	return g.others, true
}
