package backup

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/punt/punt/fsm/pb"
)

// readsAtOnce bounds the links that a restore looks up at the same time.
const readsAtOnce = 128

// promisesLink reports whether a claim makes a repeated request succeed without a look at its link, as the done claim of
// an idempotency key does. The claim of a reuse request holds no target, since such a request always reads the link.
func promisesLink(claim *pb.Claim) bool { return claim.GetDone() && claim.Link.GetUrl() != "" }

// reopenBrokenPromises marks as unfinished each of these claims whose link the cluster lacks. A backup reads one slot
// after another, and a rescue may have an older copy of one group than of the next, so a file can hold a done claim but
// not its link. Left done, the claim would answer a repeat with a code that leads nowhere. Unfinished, it has the repeat
// create that same link.
func (l *loader) reopenBrokenPromises(ctx context.Context, records []*pb.Record) error {
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for _, record := range records {
		claim := record.Claim
		if !promisesLink(claim) {
			continue
		}
		query := &pb.Query{Kind: &pb.Query_GetLink{GetLink: &pb.GetLink{Domain: claim.Link.Domain, Code: claim.Link.Code}}}
		reads.Go(func() error {
			return retry(ctx, func() error {
				answer, err := l.router.Read(ctx, query)
				if err != nil {
					return err
				}
				// A tombstone counts as the link: the create happened, and a repeat must not undo the delete.
				claim.Done = answer.Link.GetOrigin() == claim.Link.Origin
				return nil
			})
		})
	}
	return reads.Wait()
}
