package shard

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/fsm/topology"
)

func readClaim(r pebble.Reader, key []byte) (*pb.Claim, error) {
	claim := &pb.Claim{}
	if found, err := store.Get(r, claimKey(key), claim); !found {
		return nil, err
	}
	claim.Key = key
	return claim, nil
}

func (w writer) swapClaim(c *pb.SwapClaim) (*pb.Result, error) {
	if len(c.GetKey()) == 0 || c.Claim != nil && c.Claim.Token == 0 {
		return result(pb.Status_INVALID)
	}
	old, err := readClaim(w.batch, c.Key)
	if err != nil {
		return nil, err
	}
	if old.GetToken() != c.Token {
		return result(pb.Status_CONFLICT)
	}
	return &pb.Result{}, w.replaceClaim(c.Key, old, c.Claim)
}

// mayClaim returns OK if a claim that comes with a pb.Create can be stored.
func (w writer) mayClaim(c *pb.Claim) (pb.Status, error) {
	if len(c.Key) == 0 || c.Token == 0 {
		return pb.Status_INVALID, nil
	}
	if taken, err := store.Has(w.batch, claimKey(c.Key)); taken || err != nil || !w.slots.writable(topology.ClaimSlot(c.Key)) {
		return pb.Status_CONFLICT, err
	}
	return pb.Status_OK, nil
}

// putClaim stores next under a key, whatever claim is there now. If next is nil, it deletes that claim.
func (w writer) putClaim(key []byte, next *pb.Claim) error {
	old, err := readClaim(w.batch, key)
	if err != nil {
		return err
	}
	return w.replaceClaim(key, old, next)
}

func (w writer) replaceClaim(key []byte, old, next *pb.Claim) error {
	if err := w.reindex(claimIndexKeys(key, old), claimIndexKeys(key, next)); err != nil {
		return err
	}
	if next == nil {
		return w.batch.Delete(claimKey(key), nil)
	}
	defer func(own []byte) { next.Key = own }(next.Key)
	next.Key = nil
	return store.Put(w.batch, claimKey(key), next)
}

func claimIndexKeys(key []byte, c *pb.Claim) [][]byte {
	if c.GetExpiresAt() == 0 {
		return nil
	}
	return [][]byte{append(timePrefix(kindClaimExpiry, c.ExpiresAt), key...)}
}
