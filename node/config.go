package node

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

// Defaults for the fields of Config that are left empty.
const (
	DefaultDataDir    = "punt-data"
	DefaultHTTP       = "127.0.0.1:8080"
	DefaultPeer       = "127.0.0.1:7420"
	DefaultGroups     = 3
	DefaultReplicas   = 3
	DefaultCacheBytes = 256 << 20
)

// Config describes a node. The zero value is a one-node cluster on loopback. Down to Logger, each field is the flag of
// `punt serve` with the like name.
type Config struct {
	DataDir   string
	HTTP      string
	Visits    string
	Peer      string
	Advertise string

	Join            []string
	BootstrapExpect int
	SecretFile      string
	Name            string
	Zone            string

	// These four are read only when a cluster forms.
	Groups    int
	Replicas  int
	BaseURL   string
	TimeScale float64

	TLSCert        string
	TLSKey         string
	TrustedProxies []netip.Prefix
	CacheBytes     int64
	GeoIP          string
	VisitLog       string
	Logger         *slog.Logger

	// The rest lets a test break what a node stands on. Each is the real thing when left empty.

	// FS holds everything in DataDir but the Raft logs, the secret and the admin key.
	FS vfs.FS
	// OpenLog opens a replica's Raft log, creating it if need be. The default is OpenBoltLog.
	OpenLog func(path string) (LogStore, error)
	Clock   Clock
	// Dial reaches other nodes' peer ports.
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	Listen func(network, address string) (net.Listener, error)
	// SnapshotEvery is how many log entries a replica gathers before a snapshot, and how many it keeps after one.
	SnapshotEvery uint64
}

// LogStore is a replica's Raft log. A write is durable when it returns.
type LogStore interface {
	raft.LogStore
	io.Closer
}

// Clock is a node's source of time.
type Clock interface {
	// Now is the wall clock, for stamps and expiry. It may jump.
	Now() time.Time
	// Elapsed is the time since some fixed moment, for leases. It never goes back or pauses.
	Elapsed() time.Duration
}
