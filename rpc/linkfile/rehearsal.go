package linkfile

import (
	"hash/maphash"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/rpc/api"
)

// maxRehearsed bounds a dry run's memory, at about 40 MB. A row that repeats a later one than this counts as added.
const maxRehearsed = 1 << 20

// rehearsal remembers what a dry run would have added. The cluster cannot, since it is told to write nothing.
type rehearsal struct {
	seed maphash.Seed
	// targets maps the hash of a row's identity to that of its target.
	targets map[uint64]uint64
}

func newRehearsal() *rehearsal {
	return &rehearsal{seed: maphash.MakeSeed(), targets: map[uint64]uint64{}}
}

// add returns what would become of a record that the cluster would add if it were the file's only one.
func (r *rehearsal) add(record *api.Record) api.ImportResult {
	url, _ := link.NormalizeURL(record.LongURL) // The cluster has accepted it.
	name, target := maphash.Comparable(r.seed, identity(record)), maphash.String(r.seed, url)
	earlier, seen := r.targets[name]
	switch {
	case seen && earlier == target:
		return api.ImportResult{Status: api.ImportExisting}
	case seen:
		return api.ImportResult{
			Status: api.ImportRefused,
			Error:  api.FieldProblem(api.CodeTaken, "short_code", "an earlier row gives this code another target"),
		}
	case len(r.targets) < maxRehearsed:
		r.targets[name] = target
	}
	return api.ImportResult{Status: api.ImportAdded}
}
