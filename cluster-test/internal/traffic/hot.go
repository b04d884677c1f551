package traffic

import (
	"math/rand/v2"
	"sync"

	"github.com/punt/punt/cluster-test/internal/model"
)

const (
	hotCount = 12
	// The checker's work grows with a link's history, and exponentially with its open writes: those under way and those
	// that ended unknown. So a link has a budget of each, and then makes way for a new one.
	maxWrites     = 40
	maxOpenWrites = 6
	// A tombstone gets a few more writes, all of which must fail.
	writesAfterTombstone = 4
)

// hotLinks is the few chosen codes that all clients fight over.
type hotLinks struct {
	client *Client

	mu      sync.Mutex
	current [hotCount]*hotLink
	// retired links are still read, since a node that is cut off knows nothing of their successors.
	retired [hotCount]string
}

type hotLink struct {
	code                     string
	writes, pending, unknown int
	// version is a guess from the last answer, and 0 when there seems to be no link.
	version uint64
}

func newHotLinks(client *Client) *hotLinks {
	h := &hotLinks{client: client}
	for i := range h.current {
		h.current[i] = &hotLink{code: client.NewCode()}
		h.retired[i] = h.current[i].code
	}
	return h
}

func (h *hotLinks) toRead(random *rand.Rand) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if random.IntN(4) == 0 {
		return h.retired[random.IntN(hotCount)]
	}
	return h.current[random.IntN(hotCount)].code
}

// likelyThere is toRead for a code that seemed to have a link at its last write. It returns any code if none did.
func (h *hotLinks) likelyThere(random *rand.Rand) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := random.IntN(hotCount)
	for i := range hotCount {
		if l := h.current[(first+i)%hotCount]; l.version > 0 {
			return l.code
		}
	}
	return h.current[first].code
}

// write sends the writes that plan makes for a link, unless that link has too many open already.
func (h *hotLinks) write(e *episode, plan func(code string, version uint64) []model.Op) []model.Op {
	h.mu.Lock()
	i := e.random.IntN(hotCount)
	if l := h.current[i]; l.writes >= maxWrites || l.unknown >= maxOpenWrites/2 {
		h.retired[i], h.current[i] = l.code, &hotLink{code: h.client.NewCode()}
	}
	l := h.current[i]
	ops := plan(l.code, l.version)
	ops = ops[:min(len(ops), maxOpenWrites-l.pending-l.unknown)]
	l.pending += len(ops)
	h.mu.Unlock()

	e.together(ops...)

	h.mu.Lock()
	defer h.mu.Unlock()
	for _, op := range ops {
		l.note(op)
	}
	return ops
}

func (l *hotLink) note(op model.Op) {
	l.pending--
	switch op.Outcome {
	case model.NotApplied:
		return
	case model.Unknown:
		l.unknown++
	case model.Taken, model.Mismatch:
		l.version = max(l.version, 1)
	default:
		l.version = op.Version
	}
	l.writes++
	if op.Kind == model.Delete && op.Outcome == model.OK && !op.Release {
		l.writes = max(l.writes, maxWrites-writesAfterTombstone)
	}
}
