package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
)

// handOn copies the journal of a group that is about to be removed to the heir, which is the group that topology.Heir
// names. The retiring group holds no slots, so its journal no longer grows. The copy may be repeated, and goes on from
// where the heir's streams end.
func (c Config) handOn(ctx context.Context, cluster *pb.Cluster, group uint32) error {
	heir := topology.Heir(cluster)
	streams, err := c.Router.Streams(ctx, group)
	if err != nil {
		return err
	}
	held, err := c.Router.Streams(ctx, heir)
	if err != nil {
		return err
	}
	for _, s := range streams {
		var from uint64
		for _, copied := range held {
			if copied.Kind == s.Kind && copied.Id == cmp.Or(s.Id, group) {
				from = copied.Next
			}
		}
		if err := c.copyStream(ctx, s, from, group, heir); err != nil {
			return fmt.Errorf("handing the journal of group %d on to group %d: %w", group, heir, err)
		}
	}
	return nil
}

func (c Config) copyStream(ctx context.Context, s *pb.Stream, from uint64, group, heir uint32) error {
	inherited := proto.CloneOf(s)
	inherited.Id = cmp.Or(s.Id, group)
	for from < s.Next {
		read := &pb.ReadStream{Id: s.Id, Kind: s.Kind, From: from, Before: s.Next, Since: math.MinInt64}
		page, err := c.Router.ReadGroup(ctx, group, &pb.Query{Kind: &pb.Query_ReadStream{ReadStream: read}})
		if err != nil {
			return err
		}
		// A sweep that began before the group retired may have trimmed the stream since it was listed.
		for _, now := range page.Streams {
			inherited.First, inherited.TrimmedAt = now.First, now.TrimmedAt
		}
		if _, err := c.write(ctx, heir, &pb.Command{Kind: &pb.Command_Inherit{Inherit: &pb.Inherit{Stream: inherited, Items: page.Items}}}); err != nil {
			return err
		}
		from = page.Resume
	}
	return nil
}
