package certificates

import (
	"cmp"
	"crypto/x509"
	"maps"
	"slices"
	"time"

	"golang.org/x/crypto/acme"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/db/duty"
)

const (
	// With these waits a host fails five times in its first hour, which is what Let's Encrypt allows.
	firstRetry, longestRetry = 2 * time.Minute, 6 * time.Hour
	// longestRateLimit bounds the wait that an authority can ask for.
	longestRateLimit = 7 * 24 * time.Hour
)

// dueHosts returns the hosts to order a certificate for now. Those that have failed least come first.
//
// A host is normally due at its record's NextAt. A restart of this node makes it due sooner in two cases:
//   - The node names another authority than the last attempt used, such as the real one after its staging server.
//   - The host is that of base_url, and is failing. The operator then cannot reach the API to ask for an attempt.
//
// Only a node that has started since the last attempt does this. Otherwise two nodes with different flags would replace
// each other's certificates for ever.
func dueHosts(state *meta.State, directory string, started, now time.Time) []string {
	base := state.BaseHost()
	due := slices.DeleteFunc(state.CertifiedHosts(), func(host string) bool {
		c := state.Certificates[host]
		tried := time.UnixMicro(c.GetTriedAt())
		lockedOut := host == base && c.GetFailures() > 0 && now.Sub(tried) >= firstRetry
		afresh := tried.Before(started) && (c.GetDirectory() != directory || lockedOut)
		return !afresh && now.UnixMicro() < c.GetNextAt()
	})
	slices.SortStableFunc(due, func(a, b string) int {
		return cmp.Compare(state.Certificates[a].GetFailures(), state.Certificates[b].GetFailures())
	})
	return due
}

// unneeded returns the records of hosts that no longer need a certificate.
func unneeded(state *meta.State) []*pb.Certificate {
	return slices.DeleteFunc(slices.Collect(maps.Values(state.Certificates)), func(c *pb.Certificate) bool { return state.NeedsCertificate(c.Host) })
}

// noteSuccess puts a new certificate into its record. It is renewed when a third of its life is left, and never sooner than a
// third of its life from now, so that a clock which is far ahead cannot cause one order after another.
func noteSuccess(c *pb.Certificate, chain [][]byte, leaf *x509.Certificate, key []byte, now time.Time) {
	third := leaf.NotAfter.Sub(leaf.NotBefore) / 3
	c.Chain, c.Key, c.NotBefore, c.NotAfter = chain, key, leaf.NotBefore.UnixMicro(), leaf.NotAfter.UnixMicro()
	c.NextAt = max(leaf.NotAfter.Add(-third).UnixMicro(), now.Add(max(third, time.Second)).UnixMicro())
	c.Order, c.Failures, c.LastError = nil, 0, ""
}

// noteFailure puts a failed attempt into its record, and keeps the certificate that the record has.
func noteFailure(c *pb.Certificate, err error, now time.Time) {
	c.Failures++
	wait := duty.Backoff(c.Failures, firstRetry, longestRetry)
	if asked, limited := acme.RateLimit(authorityError(err)); limited {
		wait = max(wait, min(asked, longestRateLimit))
	}
	c.LastError, c.NextAt = duty.ErrorText(err), now.Add(wait).UnixMicro()
	if endsOrder(err) {
		c.Order = nil
	}
}
