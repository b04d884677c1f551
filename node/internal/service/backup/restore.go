package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/shard"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/audit"
	"github.com/punt/punt/rpc/api"
	file "github.com/punt/punt/rpc/backup"
)

const (
	// maxFile is the size of the largest backup that a node takes.
	maxFile = 256 << 30
	// maxTombstones is how many deleted links a cluster may have and still count as new.
	maxTombstones = 10_000
	// markerKey names the claim that says which backup is being restored. Every other claim's key is a hash.
	markerKey = "restore"
)

// Restore loads a backup into a cluster that has no links, or finishes loading one whose restore was interrupted. It
// writes nothing until it has read all of the file and found it sound, and from then on calls report as it goes.
func (s *Service) Restore(ctx context.Context, caller access.Principal, upload io.Reader, report func(api.RestoreProgress)) error {
	if err := caller.Require(access.Restore, access.All); err != nil {
		return err
	}
	select {
	case s.restores <- struct{}{}:
		defer func() { <-s.restores }()
	default:
		return api.NewProblem(api.CodeUnavailable, "this node is restoring a backup already; wait for that to end")
	}
	spool, err := os.CreateTemp(s.dir, "restore")
	if err != nil {
		return err
	}
	defer spool.Close()
	// The file stays readable while it is open. With no name, it cannot be left behind by a crash.
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	size, err := io.Copy(spool, io.LimitReader(upload, maxFile+1))
	if err != nil {
		return fmt.Errorf("receiving the backup into the data directory: %w", err)
	}
	if size > maxFile {
		return api.NewProblem(api.CodeTooLarge, "a backup may have up to %d GiB", maxFile>>30)
	}
	err = s.restore(ctx, caller, func() (*file.Reader, error) { return file.NewReader(io.NewSectionReader(spool, 0, size)) }, report)
	if errors.Is(err, file.ErrInvalid) {
		return api.NewProblem(api.CodeInvalidRequest, "%v", err)
	}
	return err
}

func (s *Service) restore(ctx context.Context, caller access.Principal, open func() (*file.Reader, error), report func(api.RestoreProgress)) error {
	backup, err := open()
	if err != nil {
		return err
	}
	if err := s.checkFormat(ctx, backup.Head); err != nil {
		return err
	}
	answer, err := s.router.Read(ctx, &pb.Query{Kind: &pb.Query_GetClaim{GetClaim: &pb.GetClaim{Key: []byte(markerKey)}}})
	if err != nil {
		return err
	}
	marker := answer.Claim
	// A restore that has begun has links in the cluster already, so the file is only checked for damage, and not against the
	// links that the cluster has.
	begun := string(marker.GetRequest()) == backup.Id && !marker.Done
	if begun {
		err = backup.Each(func(*pb.Record) error { return ctx.Err() })
	} else {
		err = s.checkRoom(ctx, backup, marker)
	}
	if err != nil {
		return err
	}
	l := loader{router: s.router, report: report, progress: api.RestoreProgress{Total: backup.LinksRead()}}
	if !begun {
		// Domains and blocked hosts must be in force before their links are. The marker comes after them, so a second run
		// never brings back a key that was revoked since the first.
		if l.progress.Notes, err = s.restoreMeta(ctx, caller, backup.Head, l.tell); err != nil {
			return err
		}
		if marker, err = s.mark(ctx, marker, backup.Id, false); err != nil {
			return err
		}
	}
	l.progress.Notes = append(l.progress.Notes, secretNotes(backup.Omitted)...)
	if err := l.load(ctx, open); err != nil {
		return err
	}
	if err := s.restoreVisits(ctx, backup.Head, open, l.tell); err != nil {
		return err
	}
	if _, err := s.mark(ctx, marker, backup.Id, true); err != nil {
		return err
	}
	l.progress.Done = true
	report(l.progress)
	return nil
}

// checkFormat refuses a backup whose records may mean more than the cluster knows.
func (s *Service) checkFormat(ctx context.Context, head file.Head) error {
	unknown := slices.ContainsFunc(head.Meta, func(r *pb.MetaRecord) bool { return r.Value() == nil })
	if unknown || head.ClusterFormat > store.Format {
		return fmt.Errorf("%w: it is from a later release, whose cluster had format %d; use a newer punt", file.ErrInvalid, head.ClusterFormat)
	}
	return s.formats.RequireFormat(ctx, head.ClusterFormat)
}

// checkRoom reads the backup to its end, and refuses it unless every link in it can have its code.
func (s *Service) checkRoom(ctx context.Context, backup *file.Reader, marker *pb.Claim) error {
	const advice = "restore needs a new cluster, and punt import adds links to one in use"
	links, err := s.countLinks(ctx)
	switch {
	case err != nil:
		return err
	case links == 0:
	case string(marker.GetRequest()) == backup.Id:
		return api.NewProblem(api.CodeConflict, "the cluster has links already: this backup has been restored into it in full")
	case marker != nil && !marker.Done:
		return api.NewProblem(api.CodeConflict, "the cluster has links from an unfinished restore of another backup; finish that, or start a new cluster")
	default:
		return api.NewProblem(api.CodeConflict, "the cluster has links already (%d); %s", links, advice)
	}
	deleted := map[shard.Name]bool{}
	err = export(ctx, s.router, func(r *pb.Record) error {
		if r.Link != nil {
			deleted[nameOf(r.Link)] = true
		}
		if len(deleted) > maxTombstones {
			return api.NewProblem(api.CodeConflict, "the cluster holds the codes of more than %d deleted links; %s", maxTombstones, advice)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return backup.Each(func(r *pb.Record) error {
		if isLink(r.Link) && deleted[nameOf(r.Link)] {
			return api.NewProblem(api.CodeConflict, "the backup has a link %s, and a deleted link of this cluster holds that code; free the code, or start a new cluster", describe(r.Link))
		}
		return ctx.Err()
	})
}

// restoreMeta stores a backup's settings and meta records, in updates of bounded size. It calls beforeWrite before each
// update, once that has passed every check.
func (s *Service) restoreMeta(ctx context.Context, caller access.Principal, head file.Head, beforeWrite func()) (notes []string, err error) {
	for more := true; more && err == nil; {
		err = s.meta.Update(ctx, audit.Logged(caller, s.clock.Now, func(state *meta.State) (update *pb.Update, err error) {
			// An upload can take long enough for its sender to lose their role.
			if err := caller.RequireStill(state, access.Restore, access.All); err != nil {
				return nil, err
			}
			if update, notes, err = nextUpdate(state, head); err == nil {
				beforeWrite()
			}
			more = update != nil
			return update, err
		}))
	}
	return notes, err
}

// mark replaces the marker, unless another restore has done so since it was read.
func (s *Service) mark(ctx context.Context, old *pb.Claim, id string, done bool) (*pb.Claim, error) {
	marker := &pb.Claim{Key: []byte(markerKey), Token: old.GetToken() + 1, Request: []byte(id), Done: done}
	swap := &pb.SwapClaim{Key: marker.Key, Token: old.GetToken(), Claim: marker}
	outcome := s.router.WriteAll(ctx, []*pb.Command{{Kind: &pb.Command_SwapClaim{SwapClaim: swap}}})[0]
	if outcome.Err == nil && outcome.Result.Status != pb.Status_OK {
		return nil, api.NewProblem(api.CodeConflict, "another restore is at work on this cluster; wait for it to end")
	}
	return marker, outcome.Err
}

func nameOf(l *pb.Link) shard.Name { return shard.Name{Domain: l.Domain, Code: l.Code} }

func isLink(l *pb.Link) bool { return l != nil && !l.Deleted }

func describe(l *pb.Link) string {
	if l.Domain == "" {
		return fmt.Sprintf("%q", l.Code)
	}
	return fmt.Sprintf("%q on %s", l.Code, l.Domain)
}
