package datadir

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/rpc/peerpb"
)

// damagedDir holds files that were set aside. Each directory in it is a data directory of its own, so that
// `punt backup --data` can read it.
const damagedDir = "damaged"

// Expected says what a group's directory must hold. What is expected and missing was lost.
type Expected struct {
	// Ballot stays true after the replica is deleted. Replica stands for the manifest, the log and the store.
	Ballot, Replica bool
	// Checksums means that the ballot and the manifest end in one.
	Checksums bool
}

// Expected returns what the node has recorded about a group's directory.
func (d *Dir) Expected(group uint32) Expected {
	id := d.current()
	return Expected{slices.Contains(id.Ballots, group), slices.Contains(id.Replicas, group), id.Format > 1}
}

// Expect records whether a group's directory holds a ballot and a replica. The caller records a file once it is durable,
// and ends the record before it deletes the file.
func (d *Dir) Expect(group uint32, ballot, replica bool) error {
	list := func(groups []uint32, listed bool) []uint32 {
		if groups = slices.DeleteFunc(groups, func(other uint32) bool { return other == group }); listed {
			groups = append(groups, group)
		}
		return slices.Sorted(slices.Values(groups))
	}
	return d.change(func(id *peerpb.Identity) {
		id.Ballots, id.Replicas = list(id.Ballots, ballot), list(id.Replicas, replica)
	})
}

// Groups lists the groups that have a directory, or should have one.
func (d *Dir) Groups() ([]uint32, error) {
	groups := slices.Clone(d.current().Ballots)
	names, err := d.fs.List(d.GroupsDir())
	for _, name := range names {
		if id, notGroup := strconv.ParseUint(name, 10, 32); notGroup == nil {
			groups = append(groups, uint32(id))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(groups))), err
}

// GroupDir is a group's directory.
func (d *Dir) GroupDir(group uint32) string { return d.fs.PathJoin(d.GroupsDir(), groupName(group)) }

func groupName(group uint32) string { return strconv.FormatUint(uint64(group), 10) }

// NewAside makes a directory for the files of a group's damaged replica, and returns its path.
func (d *Dir) NewAside(group uint32, now time.Time) (string, error) {
	id := proto.CloneOf(d.current())
	id.Ballots, id.Replicas = nil, nil
	aside, err := d.newAside(asidePrefix(group), now, id)
	if err != nil {
		return "", err
	}
	path := d.fs.PathJoin(aside, groupsDir, groupName(group))
	return path, MakeDir(d.fs, path)
}

func asidePrefix(group uint32) string { return "group-" + groupName(group) + "-" }

func (d *Dir) newAside(prefix string, now time.Time, id *peerpb.Identity) (string, error) {
	path := d.fs.PathJoin(d.path, damagedDir, prefix+now.UTC().Format("20060102T150405.000000Z"))
	if err := MakeDir(d.fs, path); err != nil {
		return "", err
	}
	return path, writeIdentity(d.fs, path, id)
}

// PruneAside deletes all but the newest of a group's damaged replicas. The caller has a whole replica of the group again.
func (d *Dir) PruneAside(group uint32) error {
	names, err := d.fs.List(d.fs.PathJoin(d.path, damagedDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, asidePrefix(group)) })
	slices.Sort(names)
	for _, name := range names[:max(len(names)-1, 0)] {
		err = errors.Join(err, d.fs.RemoveAll(d.fs.PathJoin(d.path, damagedDir, name)))
	}
	return err
}

// Rejoin is where a node that gave up an earlier ID finds its cluster. It is empty once the node has joined.
func (d *Dir) Rejoin() []string { return d.current().Rejoin }

// GiveUpID sets every replica aside, and makes the node a blank one that will join through some addresses. No replica
// may be running. After a crash in between, the node finds its ballots lost, and so comes here again.
func (d *Dir) GiveUpID(members []string, now time.Time) error {
	aside, err := d.newAside("node-", now, d.current())
	if err != nil {
		return err
	}
	err = d.fs.Rename(d.GroupsDir(), d.fs.PathJoin(aside, groupsDir))
	if err := errors.Join(err, SyncDir(d.fs, aside), SyncDir(d.fs, d.path)); err != nil {
		return err
	}
	return d.change(func(id *peerpb.Identity) {
		proto.Reset(id)
		id.Format, id.Node, id.Rejoin = d.current().Format, NewID(), members
	})
}
