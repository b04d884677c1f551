package harm

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// Part is a kind of file or directory in a data directory, or a part of such a file.
type Part struct {
	Name string
	ways []Way
	find func(place) (span, error)
}

var (
	fileWays      = []Way{Delete, Empty, Cut, ZeroPage, FlipBit}
	inPlaceWays   = []Way{ZeroPage, FlipBit}
	directoryWays = []Way{Delete, Empty}
)

// The parts that tests name. All has more.
var (
	GroupDir = Part{"the replica's directory", directoryWays, directory(place.groupDir)}
	Ballot   = Part{"the ballot", fileWays, inGroup("ballot")}
	Log      = Part{"log.db", fileWays, inGroup(logFile)}
	// NewestMeta is the page that says where bbolt's last transaction is. Without it, bbolt goes back to the one before.
	NewestMeta = Part{"bbolt's newest meta page", inPlaceWays, metaPage(true)}
	// TableBlock lies in the middle of the largest table. In a shard group that is among the links, in blocks that nothing
	// reads, and so no cache holds, until somebody visits one.
	TableBlock = Part{"a block of a Pebble table", []Way{FlipBit}, tableBlock}
)

const lastEntry, lateEntry = "the log's last entry", "a late entry of the log"

var parts = []Part{
	{"the data directory", []Way{Empty}, directory(func(p place) string { return p.dir })},
	{"the directory of all replicas", directoryWays, directory(func(p place) string { return filepath.Join(p.dir, "groups") })},
	{identity, fileWays, inData("identity")},
	{identityCopy, []Way{Delete, FlipBit}, inData("identity.copy")},
	GroupDir,
	{"the manifest", fileWays, inGroup("manifest")},
	Ballot,
	Log,
	NewestMeta,
	{"bbolt's older meta page", inPlaceWays, metaPage(false)},
	{lastEntry, inPlaceWays, entry(1)},
	{lateEntry, inPlaceWays, entry(12)},
	{"the store's directory", directoryWays, directory(func(p place) string { return filepath.Join(p.groupDir(), "store") })},
	{"a Pebble table", fileWays, inGroup("store/*.sst")},
	TableBlock,
	{"Pebble's WAL", fileWays, inGroup("store/*.log")},
	{"Pebble's MANIFEST", fileWays, inGroup("store/MANIFEST-*")},
	{"Pebble's OPTIONS", fileWays, inGroup("store/OPTIONS-*")},
	// A marker is an empty file, whose name is its content.
	{"Pebble's manifest marker", []Way{Delete}, marker("store/marker.manifest.*")},
	{"Pebble's format marker", []Way{Delete}, marker("store/marker.format-version.*")},
}

// A place is where to look for a part, with the means to choose among several.
type place struct {
	dir    string
	group  uint32
	random *rand.Rand
}

func (p place) groupDir() string { return filepath.Join(p.dir, "groups", fmt.Sprint(p.group)) }

func directory(path func(place) string) func(place) (span, error) {
	return func(p place) (span, error) {
		_, err := os.Stat(path(p))
		return span{path: path(p)}, err
	}
}

func inData(name string) func(place) (span, error) {
	return func(p place) (span, error) { return wholeFile(filepath.Join(p.dir, name)) }
}

// inGroup finds one of the replica's files that match a pattern and are not empty.
func inGroup(pattern string) func(place) (span, error) {
	return func(p place) (span, error) {
		path, err := p.match(pattern, 1)
		if err != nil {
			return span{}, err
		}
		return wholeFile(path)
	}
}

func tableBlock(p place) (largest span, err error) {
	paths, err := filepath.Glob(filepath.Join(p.groupDir(), "store", "*.sst"))
	for _, path := range paths {
		if table, err := wholeFile(path); err == nil && len(table.data) > len(largest.data) {
			largest = table
		}
	}
	if err != nil || largest.data == nil {
		return largest, fmt.Errorf("%s has no table", p.groupDir())
	}
	fifth := len(largest.data) / 5
	largest.starts, largest.data = []int{2 * fifth}, largest.data[2*fifth:3*fifth]
	return largest, nil
}

func marker(pattern string) func(place) (span, error) {
	return func(p place) (span, error) {
		path, err := p.match(pattern, 0)
		return span{path: path}, err
	}
}

func (p place) match(pattern string, minSize int64) (string, error) {
	paths, err := filepath.Glob(filepath.Join(p.groupDir(), pattern))
	paths = slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.Size() < minSize
	})
	if err != nil || len(paths) == 0 {
		return "", fmt.Errorf("%s has no %s", p.groupDir(), pattern)
	}
	return paths[p.random.IntN(len(paths))], nil
}

const identity, identityCopy = "the identity", "the identity's copy"

// LosesIdentity reports whether two harms to one node leave it no sound copy of its identity. Unless its scrub mends
// the files before it stops, such a node cannot know which member it was, and needs an operator.
func LosesIdentity(a, b Harm) bool {
	return a.Part.Name == identity && b.Part.Name == identityCopy || a.Part.Name == identityCopy && b.Part.Name == identity
}
