// Package datadir owns a node's data directory: its lock, and the identity that makes it one node of one cluster.
package datadir

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/rpc/peerpb"
)

const (
	// format is the newest layout of the directory. It follows the cluster's format, so that an older release refuses
	// the directory as soon as it could misread anything in it. In format 2, the identity has a copy, and every ballot and
	// manifest has a checksum.
	format = 2

	lockFile     = "lock"
	identityFile = "identity"
	identityCopy = "identity.copy"
	groupsDir    = "groups"
)

// Dir is an open data directory. Each change is durable when it returns.
type Dir struct {
	fs   vfs.FS
	path string
	lock io.Closer

	// writing is held during a change and during Mend, and mu only while identity is read or replaced.
	writing, mu sync.Mutex
	identity    *peerpb.Identity // replaced, never modified
}

// NewID returns a random ID for a node or a cluster: 16 hex digits.
func NewID() string {
	var b [8]byte
	_, _ = rand.Read(b[:]) // It never fails.
	return hex.EncodeToString(b[:])
}

// Open locks a directory, creating it if need be, and counts a boot. A blank directory gets a new node ID.
func Open(files vfs.FS, path string) (*Dir, error) {
	if err := MakeDir(files, path); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	d, err := lock(files, path)
	if err != nil {
		return nil, err
	}
	if err = d.load(); errors.Is(err, fs.ErrNotExist) {
		err = d.initialize()
	}
	if err == nil {
		err = d.change(func(id *peerpb.Identity) { id.Boot, id.ListedBoot = id.Boot+1, id.Boot+1 })
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Inspect locks the directory of a stopped node, and changes nothing in it.
func Inspect(files vfs.FS, path string) (*Dir, error) {
	if _, err := readIdentity(files, path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a node's data directory: %w", path, err)
	}
	d, err := lock(files, path)
	if err != nil {
		return nil, err
	}
	if err := d.load(); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func lock(files vfs.FS, path string) (*Dir, error) {
	held, err := files.Lock(files.PathJoin(path, lockFile))
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("lock data directory %s: %w", path, err)
	}
	if err != nil {
		return nil, fmt.Errorf("data directory %s is in use; stop the node that has it, or choose another --data (%w)", path, err)
	}
	return &Dir{fs: files, path: path, lock: held}, nil
}

// Close releases the lock.
func (d *Dir) Close() error { return d.lock.Close() }

// Path is the directory's name, as it was given.
func (d *Dir) Path() string { return d.path }

// GroupsDir holds a directory for each replica, named by its group.
func (d *Dir) GroupsDir() string { return d.fs.PathJoin(d.path, groupsDir) }

// ID is the node's.
func (d *Dir) ID() string { return d.current().Node }

// Boot is higher than at any earlier Open. The first is 1.
func (d *Dir) Boot() uint64 { return d.current().Boot }

// Cluster is the cluster's ID, or empty while the node is blank.
func (d *Dir) Cluster() string { return d.current().Cluster }

// TimeScale is the cluster's, which a member needs before it can start its meta replica.
func (d *Dir) TimeScale() float64 { return d.current().TimeScale }

// Genesis is the cluster's first update if this node is a founder, or else nil.
func (d *Dir) Genesis() *pb.Update { return d.current().Genesis }

// Pledge is the attempt to form a cluster that this blank node is bound to, or nil.
func (d *Dir) Pledge() *peerpb.Pledge { return d.current().Pledge }

// Removed reports whether the node has learnt that it was removed from its cluster.
func (d *Dir) Removed() bool { return d.current().Removed }

// SetPledge binds the node to an attempt, or with nil releases it.
func (d *Dir) SetPledge(pledge *peerpb.Pledge) error {
	return d.change(func(id *peerpb.Identity) { id.Pledge = pledge })
}

// SetCluster makes a blank node a member. Only a founder has a genesis.
func (d *Dir) SetCluster(record *pb.Cluster, genesis *pb.Update) error {
	return d.change(func(id *peerpb.Identity) {
		id.Cluster, id.TimeScale, id.Genesis, id.Pledge = record.Id, record.TimeScale, genesis, nil
		id.Format, id.Rejoin = max(id.Format, min(record.Format, format)), nil
	})
}

// RaiseFormat moves the directory to the cluster's format. Every ballot and manifest must have its checksum by then.
func (d *Dir) RaiseFormat(cluster uint32) error {
	return d.change(func(id *peerpb.Identity) { id.Format = max(id.Format, min(cluster, format)) })
}

// SetRemoved records for good that the node was removed.
func (d *Dir) SetRemoved() error {
	return d.change(func(id *peerpb.Identity) { id.Removed = true })
}

func (d *Dir) current() *peerpb.Identity {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.identity
}

func (d *Dir) initialize() error {
	// Under a new ID, old replicas would vote a second time.
	if replicas, _ := d.fs.List(d.fs.PathJoin(d.path, groupsDir)); len(replicas) > 0 {
		return fmt.Errorf("data directory %s has replicas but no %s file; %s", d.path, identityFile, startAnew)
	}
	d.identity = &peerpb.Identity{Format: 1, Node: NewID()}
	return nil
}

func (d *Dir) load() (err error) {
	d.identity, err = readIdentity(d.fs, d.path)
	// The first release has run here since the replicas were listed, and may have deleted some. It deletes no ballot.
	if err == nil && d.identity.Format == 1 && d.identity.ListedBoot != d.identity.Boot {
		d.identity.Replicas = nil
	}
	return err
}

// change saves what edit makes of the identity, if that is something new.
func (d *Dir) change(edit func(*peerpb.Identity)) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	next := proto.CloneOf(d.current())
	if edit(next); proto.Equal(next, d.current()) {
		return nil
	}
	if err := writeIdentity(d.fs, d.path, next); err != nil {
		return fmt.Errorf("write to data directory %s: %w", d.path, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.identity = next
	return nil
}
