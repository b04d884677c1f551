package backup

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/journal"
	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/fsm/visits"
	"github.com/punt/punt/node/internal/db/streams"
	file "github.com/punt/punt/rpc/backup"
)

// visitsPerFrame keeps a frame under 1 MiB, also with the longest codes and hosts.
const visitsPerFrame = 1024

func (s *Service) streams() streams.Reader { return streams.Reader{Router: s.router, Metadata: s.meta} }

// writeVisits writes the single visits that some streams held when they were listed. Each stream stays apart in the file,
// because a group can only trim a stream whose visits are roughly in order of time.
func (s *Service) writeVisits(ctx context.Context, w *file.Writer, all []streams.Stream) error {
	for i, stream := range all {
		if stream.Kind != pb.Stream_VISITS {
			continue
		}
		var written uint64
		for from, end := stream.First, stream.Next; from < end; {
			entries, err := s.readVisits(ctx, &stream, &from, end)
			if err != nil {
				return err
			}
			kept, err := s.visitsOfKeptLinks(ctx, entries)
			if err != nil {
				return err
			}
			copied := &pb.Stream{Id: uint32(i + 1), Kind: pb.Stream_VISITS, TrimmedAt: stream.TrimmedAt}
			if err := w.WriteVisits(&pb.Inherit{Stream: copied, Items: journal.Blocks(written, kept)}); err != nil {
				return err
			}
			written += uint64(len(kept))
		}
	}
	return nil
}

// readVisits reads a stream's next visits before end, and moves from past them. If the stream has been trimmed or handed
// to another group meanwhile, it looks the stream up again, and goes on with what is left.
func (s *Service) readVisits(ctx context.Context, stream *streams.Stream, from *uint64, end uint64) (entries []streams.Entry, _ error) {
	err := retry(ctx, func() (err error) {
		if *from = max(*from, stream.First); *from >= end {
			return nil
		}
		entries, err = s.streams().Read(ctx, *stream, *from, int(min(visitsPerFrame, end-*from)))
		if err == nil && len(entries) == 0 {
			err = fmt.Errorf("%w: the visits of group %d end early", streams.ErrTrimmed, stream.ID)
		}
		if !retriable(err) {
			return err
		}
		all, _, _ := s.streams().List(ctx) // After a failure the old listing is tried again.
		if at := slices.IndexFunc(all, func(now streams.Stream) bool { return now.Kind == stream.Kind && now.ID == stream.ID }); at >= 0 {
			*stream = all[at]
		}
		return err
	})
	*from += uint64(len(entries))
	return entries, err
}

// visitsOfKeptLinks returns the visits to links that still have their content.
func (s *Service) visitsOfKeptLinks(ctx context.Context, entries []streams.Entry) (kept []visits.Visit, _ error) {
	var wanted []*pb.Wanted
	places := map[visits.Link]int{}
	for _, e := range entries {
		if _, seen := places[e.Visit.Link]; !seen {
			places[e.Visit.Link] = len(wanted)
			wanted = append(wanted, &pb.Wanted{Domain: e.Visit.Domain, Code: e.Visit.Code, Origin: e.Visit.Origin})
		}
	}
	var found []*pb.Listed
	err := retry(ctx, func() (err error) {
		found, err = s.router.FindLinks(ctx, wanted)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if link.HasContent(found[places[e.Visit.Link]].GetLink()) {
			kept = append(kept, e.Visit)
		}
	}
	return kept, nil
}

// restoreVisits notes from when the cluster has single visits, and stores those of a backup. It spreads the streams over
// the groups, since each group keeps only so much. A group skips the visits that it has already, so a second run is safe.
func (s *Service) restoreVisits(ctx context.Context, head file.Head, open func() (*file.Reader, error), beforeWrite func()) error {
	since := head.VisitsSince
	if since == 0 {
		since = s.clock.Now().UnixMicro()
	}
	err := s.meta.Update(ctx, func(state *meta.State) (*pb.Update, error) {
		if state.Format() < 2 {
			return nil, nil // The switch to format 2 notes its own time.
		}
		cluster := proto.CloneOf(state.Cluster)
		cluster.VisitsSince = since
		return &pb.Update{Cluster: cluster}, nil
	})
	if err != nil || head.VisitsSince == 0 {
		return err
	}
	state, err := s.meta.Confirmed(ctx)
	if err != nil {
		return err
	}
	groups := slices.DeleteFunc(slices.Clone(state.Cluster.Groups), func(g *pb.Group) bool { return g.Id == topology.Meta || g.Retiring })
	backup, err := open()
	if err != nil {
		return err
	}
	backup.OnVisits = func(some *pb.Inherit) error {
		if some.Stream == nil {
			return fmt.Errorf("%w: some visits have no stream", file.ErrInvalid)
		}
		group := groups[int(some.Stream.Id)%len(groups)].Id
		// The IDs differ from those of any other backup that the cluster may have been given.
		some.Stream.Id = journal.Restored | (crc32.ChecksumIEEE([]byte(head.Id)) + some.Stream.Id)
		return retry(ctx, func() error {
			beforeWrite()
			result, err := s.router.WriteGroup(ctx, group, &pb.Command{Kind: &pb.Command_Inherit{Inherit: some}})
			if err == nil && result.Status != pb.Status_OK {
				err = fmt.Errorf("group %d answered restored visits with %v", group, result.Status)
			}
			return err
		})
	}
	return backup.Each(func(*pb.Record) error { return ctx.Err() })
}
