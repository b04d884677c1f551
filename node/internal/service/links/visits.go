package links

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/rpc/api"
)

// DeleteVisits sets a link's counts back to nothing, the visits used of its max_visits included, and takes its visits out of
// every report. It is an edit, so it needs the right to make one and gives the link a new version.
func (s *Service) DeleteVisits(ctx context.Context, caller Caller, domain, code string, match Match) (*api.DeletedVisits, error) {
	c, err := s.beginReading(ctx, caller)
	if err != nil {
		return nil, err
	}
	// Visits that travel only as numbers have no exact time, so they must arrive before the deletion to be part of it.
	// If the link cannot be read or changed, the change below says why.
	found, err := c.find(ctx, domain, code, false)
	if err == nil && c.state.Format() >= 2 && c.mayChange(found.Link, match) == nil {
		c.counter.Flush(found.Link)
	}
	var deleted api.DeletedVisits
	err = c.change(ctx, domain, code, match, false, func(current *pb.Listed) (*pb.Link, error) {
		deleted = api.DeletedVisits{Visits: visitsOf(current), Bots: current.Bots}
		next := proto.CloneOf(current.Link)
		c.advance(next, pb.Link_EDITED)
		next.VisitsFrom = next.UpdatedAt
		return next, c.requireFormat2(ctx)
	})
	if err != nil {
		return nil, err
	}
	return &deleted, nil
}
