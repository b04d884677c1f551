// Package backup copies a cluster into a backup file, and a backup file into a new cluster. A rescue makes the same kind
// of file from the data directories of stopped nodes. Package rpc/backup has the file's layout.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/failure"
	"github.com/punt/punt/node/internal/db/route"
	"github.com/punt/punt/node/internal/db/streams"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/rpc/api"
	file "github.com/punt/punt/rpc/backup"
)

const (
	// maxBackups is how many backups a node streams at once.
	maxBackups = 4
	// retryTimeout is how long a backup or restore waits for a slot that is moving, or has no leader.
	retryTimeout = 30 * time.Second
	retryPause   = 50 * time.Millisecond
)

// Metadata reads and changes the meta group's records.
type Metadata interface {
	Confirmed(ctx context.Context) (*meta.State, error)
	Update(ctx context.Context, change func(*meta.State) (*pb.Update, error)) error
}

// Router reaches the shard groups.
type Router interface {
	source
	Read(ctx context.Context, q *pb.Query) (*pb.Answer, error)
	ReadAll(ctx context.Context, q *pb.Query) ([]*pb.Answer, error)
	FindLinks(ctx context.Context, wanted []*pb.Wanted) ([]*pb.Listed, error)
	WriteAll(ctx context.Context, commands []*pb.Command) []route.Outcome
	WriteGroup(ctx context.Context, group uint32, command *pb.Command) (*pb.Result, error)
	Streams(ctx context.Context, group uint32) ([]*pb.Stream, error)
}

// Formats is the cluster service.
type Formats interface {
	// RequireFormat refuses a request that needs a format which the cluster has not moved to.
	RequireFormat(ctx context.Context, format uint32) error
}

// Service backs up and restores a running cluster. It has nothing to close.
type Service struct {
	meta    Metadata
	router  Router
	formats Formats
	clock   clock.Clock
	// dir holds a backup while it is checked and restored.
	dir string

	// These hold a token for each backup or restore in progress.
	backups, restores chan struct{}
}

// New returns the service of a node with this data directory.
func New(metadata Metadata, router Router, formats Formats, clock clock.Clock, dir string) *Service {
	return &Service{
		meta: metadata, router: router, formats: formats, clock: clock, dir: dir,
		backups: make(chan struct{}, maxBackups), restores: make(chan struct{}, 1),
	}
}

// Backup writes a backup that holds every write acknowledged before the call. It calls open only after every
// group has answered, so if a group is down the caller can still send an error in place of the file.
func (s *Service) Backup(ctx context.Context, caller access.Principal, open func() io.Writer) error {
	return s.backUp(ctx, caller, false, open)
}

// BackupWithVisits is Backup for a file that also holds the single visits.
func (s *Service) BackupWithVisits(ctx context.Context, caller access.Principal, open func() io.Writer) error {
	return s.backUp(ctx, caller, true, open)
}

func (s *Service) backUp(ctx context.Context, caller access.Principal, withVisits bool, open func() io.Writer) error {
	if err := caller.Require(access.BackUp, access.All); err != nil {
		return err
	}
	select {
	case s.backups <- struct{}{}:
		defer func() { <-s.backups }()
	default:
		return api.NewProblem(api.CodeUnavailable, "this node is making %d backups already; try again, or ask another node", maxBackups)
	}
	if withVisits {
		if err := s.formats.RequireFormat(ctx, 2); err != nil {
			return err
		}
	}
	began := s.clock.Now()
	state, err := s.meta.Confirmed(ctx)
	if err != nil {
		return err
	}
	links, err := s.countLinks(ctx)
	if err != nil {
		return err
	}
	head := headOf(state, began, links)
	switch {
	case state.Format() == 1:
		return write(ctx, open(), head, s.router, func(*file.Writer) error { return s.stillAtFormat1(ctx) })
	case !withVisits:
		return write(ctx, open(), head, withoutErased{s.router}, nil)
	}
	all, _, err := s.streams().List(ctx)
	if err != nil {
		return err
	}
	head.VisitsSince = max(streams.DetailFrom(all, state, began), 1)
	return write(ctx, open(), head, withoutErased{s.router}, func(w *file.Writer) error { return s.writeVisits(ctx, w, all) })
}

// stillAtFormat1 fails a backup that the switch to format 2 has overtaken, since its head does not fit its later records.
func (s *Service) stillAtFormat1(ctx context.Context) error {
	state, err := s.meta.Confirmed(ctx)
	if err == nil && state.Format() > 1 {
		return api.NewProblem(api.CodeUnavailable, "the cluster moved to format 2 during the backup; run it again")
	}
	return err
}

func (s *Service) countLinks(ctx context.Context) (links uint64, err error) {
	answers, err := s.router.ReadAll(ctx, &pb.Query{Kind: &pb.Query_Totals{Totals: &pb.Totals{}}})
	for _, answer := range answers {
		for _, total := range answer.Totals {
			links += total.Links
		}
	}
	return links, err
}

// write writes a backup with this head and the records of every slot, and then whatever more adds, unless that is nil.
func write(ctx context.Context, to io.Writer, head file.Head, from source, more func(*file.Writer) error) error {
	w, err := file.NewWriter(to, head)
	if err != nil {
		return err
	}
	err = export(ctx, from, func(r *pb.Record) error {
		// The marks of visit counts, a webhook's progress and the marker of a restore mean something only to the cluster
		// that they are in.
		if r.Mark != nil || r.Claim.GetDelivery() != nil || string(r.Claim.GetKey()) == markerKey {
			return nil
		}
		return w.Write(r)
	})
	if err == nil && more != nil {
		err = more(w)
	}
	if err != nil {
		return err
	}
	return w.Finish()
}

// retry calls try again for as long as its error may be temporary, and fails with the last error after retryTimeout.
func retry(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(retryTimeout)
	for {
		err := try()
		if !retriable(err) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", retryTimeout, err)
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// retriable reports whether an error may be temporary. Everything that this package sends is safe to send twice, and a
// stream that was trimmed can be read from its new start.
func retriable(err error) bool {
	return errors.Is(err, failure.ErrUnavailable) || errors.Is(err, failure.ErrUnknown) || errors.Is(err, streams.ErrTrimmed)
}
