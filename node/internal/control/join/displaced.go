package join

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/rpc/peer"
	"github.com/punt/punt/rpc/peerpb"
)

// A node that has lost its data directory is blank again. If its flags let it found a cluster, it would then answer 404
// for every link of the cluster that it belonged to. Nothing on its disk can warn it, but that cluster's members keep
// calling its address, and package peer reports them as seekers. This file has what a node does about them:
//
//   - A blank node listens before it founds a cluster alone, and founds none once it has heard a seeker. It joins a
//     seeker that has its secret.
//   - A founder that hears a seeker later is suspended for as long as its cluster holds no links. That lasts even if the
//     calls stop, since the links that it lacks still exist. A restart ends it, unless the calls go on.
//   - A cluster that holds links is never suspended, because anybody can pose as a seeker.

const (
	// listenTime is how long a node listens for seekers. Members redial a missing node at least every 240 ms.
	listenTime = 500 * time.Millisecond
	// recheckEvery is how often a suspended node looks whether its cluster holds links after all.
	recheckEvery = 250 * time.Millisecond
)

// errDisplaced is what a suspended node tells its clients. They need no key to hear it, so the details are in the log.
var errDisplaced = errors.New("members of another cluster are looking for a node at this one's address, so this node has probably lost " +
	"its data directory; its log says how to rejoin them with --join and --secret-file")

// listen gives seekers time to call. It returns early once one has.
func (j *Joiner) listen(ctx context.Context) {
	if j.NewAddress {
		return
	}
	j.awaitSeeker(ctx, listenTime)
	if j.Network.MaybeSought() {
		j.awaitSeeker(ctx, peer.SearchWindow)
	}
}

func (j *Joiner) awaitSeeker(ctx context.Context, timeout time.Duration) {
	select {
	case <-j.Network.Sought():
	case <-ctx.Done():
	case <-time.After(timeout):
	}
}

// Resume is for a member that has restarted. Call it once the replicas are open, and before serving clients. A node that
// founded a cluster alone and has no links listens again, so that a restart does not let it give wrong answers for a moment.
func (j *Joiner) Resume(ctx context.Context, metadata Metadata) {
	if j.foundedAlone() && len(metadata.Local().Cluster.GetNodes()) <= 1 && !j.holdsLinks(ctx) {
		j.listen(ctx)
		if j.Network.Seeker() != nil && !j.holdsLinks(ctx) {
			j.Router.Suspend(errDisplaced)
		}
	}
}

// guard suspends a founder that has heard a seeker, for as long as its cluster holds no links.
func (j *Joiner) guard(ctx context.Context) {
	if j.Dir.Genesis() == nil {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-j.Network.Sought():
	}
	for first := true; !j.holdsLinks(ctx); first = false {
		if ctx.Err() != nil {
			return
		}
		if first {
			j.suspend(fmt.Sprintf("stop it, move %s aside (the cluster that it founded there holds no links), and start it", j.Dir.Path()))
		}
		clock.Sleep(ctx, recheckEvery)
	}
	j.Router.Suspend(nil)
	j.Logger.Warn("another cluster is looking for one of its nodes at this address; this node's own cluster holds links, so it goes on serving them",
		"seeker", describeSeeker(j.Network.Seeker()),
		"advice", "if this node belonged to that cluster, save the links here with `punt export` before you join it again")
}

// suspend makes the node refuse clients, and logs what to do. Steps is the start of that advice, such as "restart it",
// and suspend adds the flags to start the node with.
func (j *Joiner) suspend(steps string) {
	j.Router.Suspend(errDisplaced)
	seeker := j.Network.Seeker()
	members := "the other members' peer addresses"
	if seeker.SameSecret {
		members = seeker.Address
	}
	j.Logger.Error("this node is not ready, because another cluster is looking for one of its nodes at this address",
		"seeker", describeSeeker(seeker),
		"advice", fmt.Sprintf("if this node has lost its data directory, %s with --join %s and with a copy of that cluster's secret as --secret-file; "+
			"if it is meant to be a new cluster, stop the nodes that call it or choose another --peer, and restart it", steps, members))
}

func describeSeeker(seeker *peer.Seeker) string {
	secret := "another secret"
	if seeker.SameSecret {
		secret = "the same secret"
	}
	return fmt.Sprintf("%s, in cluster %.32s, with %s", seeker.Address, seeker.Cluster, secret)
}

// holdsLinks reports whether any replica within reach has a link. A damaged replica cannot say, so it counts as having one.
func (j *Joiner) holdsLinks(ctx context.Context) bool {
	for _, node := range j.Router.Statuses(ctx, false) {
		if len(node.Damage) > 0 || slices.ContainsFunc(node.Replicas, func(r *peerpb.ReplicaStatus) bool { return r.Links > 0 }) {
			return true
		}
	}
	return false
}

// foundedAlone reports whether this node was its cluster's only founder.
func (j *Joiner) foundedAlone() bool { return len(j.Dir.Genesis().GetCluster().GetNodes()) == 1 }
