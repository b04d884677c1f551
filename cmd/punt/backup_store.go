package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/rpc/backupstore"
)

// saveToStore puts a backup into a directory or a bucket, and returns its URL. It makes up a name unless location has one.
func saveToStore(ctx context.Context, location string, write func(io.Writer) error) (string, error) {
	store, name, err := backupstore.OpenFile(location)
	if err != nil {
		return "", usageError{err}
	}
	defer store.Close()
	naming := backupstore.Manual
	if name != "" {
		naming = func(*pb.BackupHeader) string { return name }
	}
	saved, err := store.Save(ctx, naming, write)
	return store.URL(saved.Name), err
}

// openBackup opens a file, standard input, or a backup in a directory or a bucket. In a directory or a bucket it takes
// the newest backup, unless location names one. If the backup is to be restored, the cluster's own backups are passed over.
func (c *cli) openBackup(ctx context.Context, location string, toRestore bool) (*os.File, error) {
	if location == "-" || !backupstore.IsStore(location) {
		return c.openTwiceReadable(location)
	}
	store, name, err := backupstore.OpenFile(location)
	if err != nil {
		return nil, usageError{err}
	}
	defer store.Close()
	if name == "" {
		own := ""
		if toRestore {
			status, err := c.status(ctx, 0)
			if err != nil {
				return nil, err
			}
			own = status.ID
		}
		if name, err = store.Newest(ctx, own); err != nil {
			return nil, err
		}
		c.note("The newest backup is %s.", store.URL(name))
	}
	stream, err := store.Read(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", store.URL(name), err)
	}
	if file, ok := stream.(*os.File); ok {
		return file, nil
	}
	defer stream.Close()
	return spoolToDisk(stream)
}
