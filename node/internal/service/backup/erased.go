package backup

import (
	"context"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/pb"
)

// withoutErased is a source whose exports hold nothing of an erased link. The claim of an idempotency key has a copy of
// its link, in another slot, until it expires. Such a claim is passed on with only the link's name, so that a repeat of
// its request is still refused after a restore.
type withoutErased struct{ Router }

func (w withoutErased) ReadGroup(ctx context.Context, group uint32, q *pb.Query) (*pb.Answer, error) {
	page, err := w.Router.ReadGroup(ctx, group, q)
	if err != nil {
		return nil, err
	}
	var claims []*pb.Claim
	var wanted []*pb.Wanted
	for _, r := range page.Records {
		if l := r.Claim.GetLink(); l.GetUrl() != "" {
			claims, wanted = append(claims, r.Claim), append(wanted, &pb.Wanted{Domain: l.Domain, Code: l.Code, Origin: l.Origin})
		}
	}
	if len(wanted) == 0 {
		return page, nil
	}
	found, err := w.FindLinks(ctx, wanted)
	if err != nil {
		return nil, err
	}
	for i, claim := range claims {
		switch {
		case found[i] != nil:
		case claim.Done:
			scrub(claim)
		default: // The claim is unfinished, so its link may be missing only because it has not been created yet.
			if err := scrubIfErased(ctx, w.Read, claim); err != nil {
				return nil, err
			}
		}
	}
	return page, nil
}

// scrubIfErased scrubs a claim if there is proof that its link was erased: a tombstone that says so, or a release's note.
func scrubIfErased(ctx context.Context, read func(context.Context, *pb.Query) (*pb.Answer, error), claim *pb.Claim) error {
	l := claim.Link
	answer, err := read(ctx, &pb.Query{Kind: &pb.Query_GetLink{GetLink: &pb.GetLink{Domain: l.Domain, Code: l.Code}}})
	if err == nil && answer.Link.GetOrigin() != l.Origin {
		answer, err = read(ctx, &pb.Query{Kind: &pb.Query_GetClaim{GetClaim: &pb.GetClaim{Key: link.ReleaseKey(l.Origin)}}})
	}
	if answer.GetLink().GetErased() || answer.GetClaim() != nil {
		scrub(claim)
	}
	return err
}

func scrub(claim *pb.Claim) {
	l := claim.Link
	claim.Done, claim.Link = true, &pb.Link{Domain: l.Domain, Code: l.Code, Origin: l.Origin}
}
