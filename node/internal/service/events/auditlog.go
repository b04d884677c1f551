package events

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/db/streams"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/rpc/api"
)

// AuditLog returns up to limit events of the audit log, newest first, for people to page through. It starts at the newest
// event if place is "". Older is the place of the next page, or "" if this page ends with the oldest event.
func (f *Feed) AuditLog(ctx context.Context, caller access.Principal, place string, limit int) (events []api.Event, older string, _ error) {
	if err := caller.Require(access.ReadAuditLog, access.All); err != nil {
		return nil, "", err
	}
	heads, err := f.Heads(ctx)
	at := slices.IndexFunc(heads.streams, func(s streams.Stream) bool { return s.ID == topology.Meta })
	if err != nil || at < 0 {
		return nil, "", err
	}
	s, end := heads.streams[at], heads.streams[at].Next
	if number, err := strconv.ParseUint(place, 10, 64); err == nil {
		end = min(end, number)
	}
	from := max(s.First, end-min(end, uint64(limit)))
	if from > s.First {
		older = strconv.FormatUint(from, 10)
	}
	for ; from < end; from++ {
		entries, err := f.Streams.Read(ctx, s, from, int(end-from))
		if err != nil && !errors.Is(err, streams.ErrTrimmed) {
			return nil, "", err
		}
		for _, e := range entries {
			events, from = append(events, describe(heads.cluster, entry{nameOf(s), e})), e.Number
		}
	}
	slices.Reverse(events)
	return events, older, nil
}
