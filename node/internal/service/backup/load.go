package backup

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/db/failure"
	"github.com/punt/punt/rpc/api"
	file "github.com/punt/punt/rpc/backup"
)

const (
	batchRecords = 1000
	batchBytes   = 1 << 20
	// maxNotes is how many links, and how many users, the notes of a restore name.
	maxNotes = 20
)

// loader writes a backup's records. Each write takes effect only if nothing is there, so any may be repeated, and none
// undoes an edit that was made meanwhile.
type loader struct {
	router   Router
	report   func(api.RestoreProgress)
	progress api.RestoreProgress
	// taken counts the links whose codes were given to others after the restore began.
	taken int
}

// load writes the shard groups' records. It reads the file again for earlier versions and for the claims that promise a
// link, since those can be judged only once every link is in place.
func (l *loader) load(ctx context.Context, open func() (*file.Reader, error)) error {
	needsLink, again := func(r *pb.Record) bool { return r.Earlier != nil || promisesLink(r.Claim) }, false
	err := inBatches(open, func(r *pb.Record) bool {
		again = again || needsLink(r)
		return !needsLink(r)
	}, func(batch []*pb.Record) error { return l.write(ctx, batch) })
	if err != nil || !again {
		return err
	}
	return inBatches(open, needsLink, func(batch []*pb.Record) error {
		if err := l.reopenBrokenPromises(ctx, batch); err != nil {
			return err
		}
		return l.write(ctx, batch)
	})
}

// inBatches reads a backup, and passes the records that are wanted to handle, in batches of bounded size.
func inBatches(open func() (*file.Reader, error), wanted func(*pb.Record) bool, handle func([]*pb.Record) error) error {
	backup, err := open()
	if err != nil {
		return err
	}
	var batch []*pb.Record
	size := 0
	err = backup.Each(func(r *pb.Record) error {
		if !wanted(r) {
			return nil
		}
		batch = append(batch, r)
		if size += proto.Size(r); len(batch) < batchRecords && size < batchBytes {
			return nil
		}
		full := batch
		batch, size = nil, 0
		return handle(full)
	})
	if err != nil {
		return err
	}
	return handle(batch)
}

func commandFor(r *pb.Record) *pb.Command {
	if r.Link != nil {
		return &pb.Command{Kind: &pb.Command_Create{Create: &pb.Create{Link: r.Link, Counts: r.Counts, Restored: true}}}
	}
	if r.Earlier != nil {
		return &pb.Command{Kind: &pb.Command_AddVersion{AddVersion: &pb.AddVersion{Link: r.Earlier}}}
	}
	return &pb.Command{Kind: &pb.Command_SwapClaim{SwapClaim: &pb.SwapClaim{Key: r.Claim.Key, Claim: r.Claim}}}
}

// write stores records, and repeats those whose group is unavailable for the moment.
func (l *loader) write(ctx context.Context, records []*pb.Record) error {
	commands := make([]*pb.Command, len(records))
	for i, r := range records {
		commands[i] = commandFor(r)
	}
	return retry(ctx, func() (err error) {
		l.tell()
		var again []*pb.Command
		for i, outcome := range l.router.WriteAll(ctx, commands) {
			failure := outcome.Err
			if failure == nil {
				failure = l.tally(commands[i].GetCreate().GetLink(), outcome.Result.Status)
			}
			if failure == nil {
				continue
			}
			if again, err = append(again, commands[i]), failure; !retriable(err) {
				return err
			}
		}
		commands = again
		return err
	})
}

// tell reports how far the restore has come. Only the last report has the notes.
func (l *loader) tell() {
	l.report(api.RestoreProgress{Links: l.progress.Links, Total: l.progress.Total})
}

// tally counts the outcome of one write. The link is nil if the write was of any other record.
func (l *loader) tally(link *pb.Link, status pb.Status) error {
	switch {
	case status == pb.Status_BUSY:
		return failure.ErrUnavailable
	case status != pb.Status_OK && status != pb.Status_TAKEN && status != pb.Status_CONFLICT:
		return fmt.Errorf("a group answered a restored record with %v", status)
	case !isLink(link):
	case status == pb.Status_OK:
		l.progress.Links++
	default:
		if l.taken++; l.taken <= maxNotes {
			l.progress.Notes = append(l.progress.Notes, fmt.Sprintf("link %s was left out: its code was given to another after the restore began", describe(link)))
		}
	}
	return nil
}
