package node

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/base/metrics"
	"github.com/punt/punt/node/internal/db/datadir"
	"github.com/punt/punt/node/internal/db/group"
	"github.com/punt/punt/node/internal/db/linkcache"
	"github.com/punt/punt/node/internal/db/metadata"
	"github.com/punt/punt/node/internal/db/raftstore"
	"github.com/punt/punt/node/internal/db/route"
	"github.com/punt/punt/node/internal/service/accounts"
	"github.com/punt/punt/node/internal/service/cluster"
	"github.com/punt/punt/node/internal/service/counts"
	"github.com/punt/punt/rpc/peer"
	"github.com/punt/punt/rpc/peerpb"
)

// handOverWait bounds the search for other leaders at a shutdown.
const handOverWait = 2 * time.Second

// core is the database within a node, which its services stand on.
type core struct {
	dir        *datadir.Dir
	secrets    *peer.Secrets
	network    *peer.Network
	replicas   *group.Set
	router     *route.Router
	metadata   *metadata.Client
	accounts   *accounts.Service
	operations *cluster.Service
	metrics    *prometheus.Registry
	admission  *admission.Node
	counts     counts.Server
}

// assemble starts each part after those that it needs. They stop in the opposite order.
func (n *Node) assemble() error {
	c := &core{metrics: metrics.NewRegistry()}
	var err error
	if c.dir, err = datadir.Open(n.config.FS, n.config.DataDir); err != nil {
		return err
	}
	n.stops = append(n.stops, c.dir.Close)
	c.admission = admission.New(admission.Config{Registerer: c.metrics, TimeScale: c.dir.TimeScale})
	if err := n.listen(); err != nil {
		return err
	}
	if err := n.startNetwork(c); err != nil {
		return err
	}
	n.startDatabase(c)
	if err := n.startMembership(c); err != nil {
		return err
	}
	n.atStop(func() {
		ctx, cancel := context.WithTimeout(context.Background(), handOverWait)
		defer cancel()
		c.replicas.HandOver(ctx)
	})
	if err := n.startServices(c); err != nil {
		return err
	}
	n.atStop(c.replicas.Drain)
	n.running.Store(c)
	return nil
}

func (n *Node) listen() error {
	for _, p := range []struct {
		flag, wanted string
		*port
	}{
		{"--http", n.config.HTTP, &n.httpPort}, {"--visits", n.config.Visits, &n.visitsPort}, {"--peer", n.config.Peer, &n.peerPort},
		{"--plain", n.config.Plain, &n.plainPort}, {"--metrics", n.config.Metrics, &n.metricsPort},
	} {
		if p.wanted == "" {
			continue
		}
		listener, err := n.config.Listen("tcp", cmp.Or(p.address, p.wanted))
		if err != nil {
			return fmt.Errorf("%w; choose another address with %s", err, p.flag)
		}
		if p.listener = listener; p.address == "" {
			p.address = listener.Addr().String()
		}
		// Its server has closed it already, unless the start failed.
		n.atStop(func() { _ = listener.Close() })
	}
	if _, port, _ := net.SplitHostPort(n.config.Peer); port == "0" {
		n.config.Peer, n.newAddress = n.PeerAddr(), n.config.Advertise == ""
	}
	n.config.Advertise = cmp.Or(n.config.Advertise, n.config.Peer)
	return nil
}

func (n *Node) startNetwork(c *core) (err error) {
	secretFile := n.config.SecretFile
	if secretFile == "" {
		if secretFile, err = c.dir.SecretFile(len(n.config.Join) > 0); err != nil {
			return err
		}
	}
	if c.secrets, err = peer.LoadSecrets(secretFile, n.config.Logger); err != nil {
		return err
	}
	c.network = peer.New(peer.Config{
		ID: c.dir.ID(), Cluster: c.dir.Cluster(), Advertise: n.config.Advertise,
		Listener: n.peerPort.listener, Secrets: c.secrets, Dial: n.config.Dial,
	})
	n.stops = append(n.stops, c.network.Close)
	return nil
}

func (n *Node) startDatabase(c *core) {
	// Pebble's share also pays for its memtables. The last eighth is for what its blocks take beyond the size that it counts.
	blocks, links := pebble.NewCache(n.config.CacheBytes*5/8), linkcache.New(n.config.CacheBytes/4)
	n.atStop(blocks.Unref)
	n.atStop(links.Close)
	c.replicas = group.NewSet(group.Config{
		Version: n.config.Version, HoldFormat: n.config.HoldFormat, HasGeoIP: n.config.GeoIP != "", LacksJoin: len(n.config.Join) == 0,
		Self: c.dir.ID(), Data: c.dir, FS: n.config.FS,
		OpenLog: func(path string) (raftstore.LogStore, error) { return n.config.OpenLog(path) },
		Clock:   n.config.Clock, Network: c.network, Links: links, Blocks: blocks, SnapshotEvery: n.config.SnapshotEvery,
		Log: n.config.Logger, Metrics: c.metrics, Admission: c.admission, Fatal: n.end,
		Rejoin: func() { go n.rejoin(c) },
	})
	n.stops = append(n.stops, c.replicas.Close)
	peerpb.RegisterGroupsServer(c.network.Server(), c.replicas)
	peerpb.RegisterCountsServer(c.network.Server(), &c.counts)
	c.router = route.New(route.Config{
		Self: c.dir.ID(), Boot: c.dir.Boot(), Node: c.replicas, Replica: c.routeReplica, Clock: n.config.Clock, Metrics: c.metrics,
	})
	n.atStop(c.router.Close)
	c.metadata = metadata.New(metadata.Config{Node: c.replicas, Replica: c.metaReplica, Router: c.router, Clock: n.config.Clock})
	n.atStop(c.metadata.Close)
	c.operations = cluster.New(cluster.Config{Metadata: c.metadata, Router: c.router, Metrics: c.metrics, Logger: n.config.Logger})
	c.accounts = accounts.New(c.metadata, c.router, c.operations, n.config.Clock)
}
