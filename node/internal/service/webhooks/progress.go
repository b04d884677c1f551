package webhooks

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/punt/punt/fsm/pb"
)

// A webhook's progress is a claim in a shard group, so it is replicated and moves with its slot. Every write of it is a
// compare-and-swap. A node that has stopped leading can therefore repeat a delivery, but cannot move the cursor back.

const (
	// progressLife is how long a claim lasts after its last write. Only this expiry removes the claim of a deleted webhook.
	progressLife = 30 * 24 * time.Hour
	// renewAfter is how old the claim of a webhook that has nothing to deliver gets before it is written again.
	renewAfter = 24 * time.Hour
)

var errRival = errors.New("another node has recorded a delivery meanwhile")

// readProgress returns a webhook's claim. If none is stored, it returns one with no token, at the webhook's start.
func readProgress(ctx context.Context, router Router, hook *pb.Webhook) (*pb.Claim, error) {
	sum := sha256.Sum256(fmt.Appendf(nil, "webhook %s %d %s", hook.Id, hook.CreatedAt, hook.Start))
	key := sum[:sha256.Size/2]
	answer, err := router.Read(ctx, &pb.Query{Kind: &pb.Query_GetClaim{GetClaim: &pb.GetClaim{Key: key}}})
	if err != nil || answer.Claim != nil {
		return answer.GetClaim(), err
	}
	return &pb.Claim{Key: key, Delivery: &pb.Delivery{Cursor: hook.Start}}, nil
}

// writeProgress replaces a claim, and returns the new one.
func writeProgress(ctx context.Context, router Router, old *pb.Claim, delivery *pb.Delivery, now time.Time) (*pb.Claim, error) {
	next := &pb.Claim{Key: old.Key, Token: rand.Uint64() | 1, Delivery: delivery, ExpiresAt: now.Add(progressLife).UnixMicro()}
	swap := &pb.SwapClaim{Key: old.Key, Token: old.Token, Claim: next}
	result, err := router.Write(ctx, &pb.Command{Kind: &pb.Command_SwapClaim{SwapClaim: swap}})
	switch {
	case err != nil:
		return nil, err
	case result.Status != pb.Status_OK:
		return nil, errRival
	}
	return next, nil
}

func needsRenewal(claim *pb.Claim, now time.Time) bool {
	return time.UnixMicro(claim.ExpiresAt).Sub(now) < progressLife-renewAfter
}
