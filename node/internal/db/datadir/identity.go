package datadir

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/rpc/peerpb"
)

// startAnew is the advice for a directory that no longer says whose it is.
const startAnew = "if `punt status` shows that the other nodes have a leader for every group, move the directory away and " +
	"start this node with --join; otherwise restore a backup into a new cluster"

// readIdentity reads a directory's identity or, if that is damaged or missing, its copy. A change is acted on only once
// both have it, so either will do.
func readIdentity(files vfs.FS, dir string) (*peerpb.Identity, error) {
	id, err := readIdentityFile(files, dir, identityFile)
	if err != nil {
		if id, _ = readIdentityFile(files, dir, identityCopy); id == nil {
			return nil, err
		}
	}
	if id.Format > format {
		return nil, fmt.Errorf("data directory %s has format %d, and this punt reads up to %d; run a newer punt", dir, id.Format, format)
	}
	return id, nil
}

// Mend writes the identity from memory if one of its files no longer holds it, and reports whether it had to. It writes
// just as a change does, so a crash leaves each file either as it was or sound.
func (d *Dir) Mend() (damaged bool, err error) {
	d.writing.Lock()
	defer d.writing.Unlock()
	id := d.current()
	holds := func(name string) bool {
		stored, err := readIdentityFile(d.fs, d.path, name)
		return err == nil && proto.Equal(stored, id)
	}
	if holds(identityFile) && (id.Format == 1 || holds(identityCopy)) {
		return false, nil
	}
	return true, writeIdentity(d.fs, d.path, id)
}

// readIdentityFile reads a CRC-32, and then the message that it covers.
func readIdentityFile(files vfs.FS, dir, name string) (*peerpb.Identity, error) {
	b, err := ReadFile(files, files.PathJoin(dir, name))
	if err != nil {
		return nil, err
	}
	id := new(peerpb.Identity)
	if len(b) <= crc32.Size || binary.BigEndian.Uint32(b) != crc32.ChecksumIEEE(b[crc32.Size:]) || proto.Unmarshal(b[crc32.Size:], id) != nil {
		return nil, fmt.Errorf("the %s file in %s is damaged; %s", name, dir, startAnew)
	}
	return id, nil
}

func writeIdentity(files vfs.FS, dir string, id *peerpb.Identity) error {
	b, err := proto.Marshal(id)
	if err != nil {
		return err
	}
	b = append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(b)), b...)
	// The first release would leave a copy behind as the identity changes, so format 1 has none.
	if err := WriteFile(files, files.PathJoin(dir, identityFile), b); err != nil || id.Format == 1 {
		return err
	}
	return WriteFile(files, files.PathJoin(dir, identityCopy), b)
}
