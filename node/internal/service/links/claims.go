package links

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/service/password"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

// A claim lets several requests agree on one link, although the link's code, and so its group, is not known beforehand.
// The first request stores a claim that names the link. Every request that finds the claim unfinished creates that same
// link, which is harmless to do twice, and then marks the claim done. idempotency.go and reuse.go build on this file.
// direct.go has a shorter way for most requests with an idempotency key.

// claimKey hashes the parts with the caller's name, so that no two users share a claim. Keys are stored, so the way in
// which they are made must never change.
func (c *call) claimKey(parts ...string) []byte {
	hash := sha256.New()
	for _, part := range append(parts, c.caller.Name()) {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hash.Sum(nil)[:sha256.Size/2]
}

// fingerprint hashes a request, to tell a repeat from a different one. The hash is stored, and a fast one would let whoever
// reads it try passwords quickly, so a request with a password gets a slow hash.
func (c *call) fingerprint(ctx context.Context, requests []api.NewLink) ([]byte, error) {
	body, err := json.Marshal(requests)
	if err != nil {
		return nil, problem.Invalid("body", "%v", err)
	}
	if !slices.ContainsFunc(requests, func(r api.NewLink) bool { return r.Password != "" }) {
		sum := sha256.Sum256(body)
		return sum[:], nil
	}
	sum, err := password.Digest(ctx, c.state.Cluster.Id+c.caller.Name(), string(body))
	if err != nil {
		return nil, notWritten(err)
	}
	return sum, nil
}

// outliveClient returns a context that keeps its deadline but does not end when the client hangs up, unless the client
// has gone already. Work on a claim uses it: a claim left unfinished would let a late repeat create the link again after
// its code had been freed.
func outliveClient(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() != nil {
		return ctx, func() {}
	}
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(context.WithoutCancel(ctx), deadline)
	}
	return context.WithCancel(context.WithoutCancel(ctx))
}

// hold stores the proposal unless another claim with its key is in force, and returns whichever of the two is now stored.
// An expired claim is replaced. So is dead, a claim that the caller has found to be of no use; it may be nil.
func (w *writer) hold(ctx context.Context, proposal, dead *pb.Claim) (*pb.Claim, error) {
	for range maxAttempts {
		if swapped, err := w.swap(ctx, proposal.Key, dead, proposal); swapped || err != nil {
			return proposal, err
		}
		current, err := w.readClaim(ctx, proposal.Key)
		if err != nil || w.inForce(current) {
			return current, err
		}
		dead = current
	}
	return nil, notWritten(errContended)
}

func (w *writer) inForce(claim *pb.Claim) bool {
	return claim != nil && (claim.ExpiresAt == 0 || claim.ExpiresAt > w.now.UnixMicro())
}

func (w *writer) readClaim(ctx context.Context, key []byte) (*pb.Claim, error) {
	answer, err := w.shards.Read(ctx, &pb.Query{Kind: &pb.Query_GetClaim{GetClaim: &pb.GetClaim{Key: key}}})
	return answer.GetClaim(), err
}

// swap replaces the claim old with next, and returns false if old is no longer the stored one. A nil old stands for no
// claim, and a nil next deletes the claim. It gives next a new token.
func (w *writer) swap(ctx context.Context, key []byte, old, next *pb.Claim) (bool, error) {
	if next != nil {
		next.Token = random()
	}
	swap := &pb.SwapClaim{Key: key, Token: old.GetToken(), Claim: next}
	return w.try(ctx, &pb.Command{Kind: &pb.Command_SwapClaim{SwapClaim: swap}}, pb.Status_CONFLICT)
}

// markDone records that a claim's link exists. An error is ignored, since the link exists either way: a repeat that finds
// the claim unfinished stores the same link again, which changes nothing, and then marks the claim.
func (w *writer) markDone(ctx context.Context, claim *pb.Claim, l *pb.Link) {
	done := proto.CloneOf(claim)
	done.Done, done.Link = true, l
	_, _ = w.swap(ctx, claim.Key, claim, done)
}

// drop deletes the claim of a request that was refused. An error is ignored: with the claim still there, a repeat of the
// request is refused in the same way.
func (w *writer) drop(ctx context.Context, claim *pb.Claim) {
	_, _ = w.swap(ctx, claim.Key, claim, nil)
}

// findClaimed reads the link that a claim names, or its tombstone. It returns nil if the code is free, or belongs to a
// link with another origin.
func (w *writer) findClaimed(ctx context.Context, l *pb.Link) (*pb.Listed, error) {
	answer, err := readLink(ctx, w.shards, l.Domain, l.Code)
	if err != nil || answer.Link.GetOrigin() != l.Origin {
		return nil, err
	}
	return listed(answer), nil
}
