package disk

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Damage is what a power cut does to the real files: it removes some, and puts back older forms of others.
type Damage struct {
	Remove  []string
	Restore map[string]Entry
}

// Entry is a directory, or a file's bytes.
type Entry struct {
	Dir  bool
	Data []byte
}

// CutPower blocks all further changes, and returns what must be done to the files once the process is dead. Each block
// and directory entry that was not synced survives with the given chance, in percent.
func (d *Disk) CutPower(survival int, seed uint64) (Damage, error) {
	d.power.Lock()
	crashed := d.shadow.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: survival, RNG: rand.New(rand.NewPCG(seed, 0))})
	before, after := map[string]Entry{}, map[string]Entry{}
	if err := errors.Join(readTree(d.shadow, d.root, before), readTree(crashed, d.root, after)); err != nil {
		return Damage{}, err
	}
	for path := range d.logs.Range {
		delete(before, path.(string))
		delete(after, path.(string))
	}
	damage := Damage{Restore: after}
	for path, was := range before {
		if is, ok := after[path]; ok && is.Dir == was.Dir && bytes.Equal(is.Data, was.Data) {
			delete(after, path)
		} else {
			damage.Remove = append(damage.Remove, path)
		}
	}
	return damage, nil
}

// Size is how many files and directories the power cut changed.
func (d Damage) Size() int { return max(len(d.Remove), len(d.Restore)) }

// Apply does the damage.
func (d Damage) Apply() error {
	for _, path := range d.Remove {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return writeTree(vfs.Default, d.Restore)
}

// load copies the real files into the shadow.
func (d *Disk) load() error {
	tree := map[string]Entry{}
	for dir := d.root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		tree[dir] = Entry{Dir: true}
	}
	if err := errors.Join(os.MkdirAll(d.root, 0o700), readTree(d.FS, d.root, tree), writeTree(d.shadow, tree)); err != nil {
		return err
	}
	// All that a clone holds counts as synced.
	d.shadow = d.shadow.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
	return nil
}

// readTree adds path, and all that is under it, to tree.
func readTree(fs vfs.FS, path string, tree map[string]Entry) error {
	info, err := fs.Stat(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		tree[path] = Entry{Dir: true}
		names, err := fs.List(path)
		for _, name := range names {
			err = errors.Join(err, readTree(fs, fs.PathJoin(path, name), tree))
		}
		return err
	}
	f, err := fs.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	tree[path] = Entry{Data: data}
	return err
}

func writeTree(fs vfs.FS, tree map[string]Entry) error {
	// A directory sorts before what is in it.
	for _, path := range slices.Sorted(maps.Keys(tree)) {
		if err := tree[path].write(fs, path); err != nil {
			return err
		}
	}
	return nil
}

func (e Entry) write(fs vfs.FS, path string) error {
	if e.Dir {
		return fs.MkdirAll(path, 0o700)
	}
	f, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = f.Write(bytes.Clone(e.Data))
	return errors.Join(err, f.Close())
}
