package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/punt/punt/rpc/peer"
)

// People and other programs read these two, so they are on the real file system, whatever holds the rest.
const (
	secretFile   = "secret"
	adminKeyFile = "admin.key"
)

// SecretFile returns the path of the directory's own secret. A blank node that will form a cluster by itself may have it
// made; for any other, a new secret would match nobody's.
func (d *Dir) SecretFile(joining bool) (string, error) {
	path := filepath.Join(d.path, secretFile)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	if joining {
		return "", errors.New("--join needs --secret-file: give every node the same file, such as DATA/secret of the first node, or one that `punt secret` printed")
	}
	if d.Cluster() != "" {
		return "", fmt.Errorf("%s is missing; give the cluster's secret with --secret-file", path)
	}
	return path, writePrivate(path, peer.NewSecret())
}

// AdminKeyFile is where a founder keeps the first admin key.
func (d *Dir) AdminKeyFile() string { return filepath.Join(d.path, adminKeyFile) }

// WriteAdminKey writes AdminKeyFile.
func (d *Dir) WriteAdminKey(key string) error { return writePrivate(d.AdminKeyFile(), key) }

func writePrivate(path, line string) error {
	if err := MakeDir(vfs.Default, filepath.Dir(path)); err != nil {
		return err
	}
	return replace(vfs.Default, path, []byte(line+"\n"), func(name string) (file, error) {
		return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	})
}

type file interface {
	io.WriteCloser
	Sync() error
}

// replace writes a file so that a crash leaves either its old or its new contents.
func replace(files vfs.FS, path string, contents []byte, create func(name string) (file, error)) error {
	f, err := create(path + ".new")
	if err != nil {
		return err
	}
	_, err = f.Write(contents)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := files.Rename(path+".new", path); err != nil {
		return err
	}
	return SyncDir(files, files.PathDir(path))
}

// IsFull reports whether a write failed because the disk, or the user's quota on it, has no room.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// MakeDir creates a directory and its parents, so that they survive a crash.
func MakeDir(files vfs.FS, path string) error {
	path = filepath.Clean(path)
	parent := files.PathDir(path)
	if _, err := files.Stat(path); err == nil || parent == path {
		return nil
	}
	if err := MakeDir(files, parent); err != nil {
		return err
	}
	if err := files.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return SyncDir(files, parent)
}

// SyncDir makes the names in a directory durable.
func SyncDir(files vfs.FS, path string) error {
	dir, err := files.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// WriteFile replaces a file so that a crash leaves either its old or its new contents.
func WriteFile(files vfs.FS, path string, contents []byte) error {
	return replace(files, path, contents, func(name string) (file, error) {
		return files.Create(name, vfs.WriteCategoryUnspecified)
	})
}

// ReadFile returns a file's contents.
func ReadFile(files vfs.FS, path string) ([]byte, error) {
	f, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}
