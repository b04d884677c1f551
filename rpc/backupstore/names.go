package backupstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/rpc/backup"
)

const (
	namePrefix = "punt-"
	extension  = ".punt"
	manual     = "-manual"
)

// generated matches the names that Scheduled and Manual give. One cluster's names sort by time.
var generated = regexp.MustCompile(`^punt-(.+)-\d{8}T\d{6}\.\d{3}Z(-manual)?\.punt$`)

// Naming names a backup.
type Naming func(*pb.BackupHeader) string

// Scheduled names a backup that Prune may delete one day.
func Scheduled(h *pb.BackupHeader) string {
	return namePrefix + url.PathEscape(h.Cluster) + time.UnixMicro(h.BeganAt).UTC().Format("-20060102T150405.000Z") + extension
}

// Manual names a backup that Prune leaves alone.
func Manual(h *pb.BackupHeader) string {
	return strings.TrimSuffix(Scheduled(h), extension) + manual + extension
}

// Newest returns the name of the newest backup that is not of the cluster except. A new cluster may have backed itself up to
// the same place before anyone restores into it. If that leaves backups of several clusters, Newest does not guess.
func (s *Store) Newest(ctx context.Context, except string) (string, error) {
	names, err := s.place.list(ctx, namePrefix)
	if err != nil {
		return "", fmt.Errorf("listing %s: %w", s.URL(""), err)
	}
	byCluster := map[string]string{}
	for _, name := range names {
		if match := generated.FindStringSubmatch(name); match != nil {
			byCluster[match[1]] = max(byCluster[match[1]], name)
		}
	}
	_, own := byCluster[except]
	delete(byCluster, except)
	switch newest := slices.Sorted(maps.Values(byCluster)); {
	case len(newest) == 1:
		return newest[0], nil
	case len(newest) > 1:
		for i, name := range newest {
			newest[i] = s.URL(name)
		}
		return "", fmt.Errorf("%s holds backups of %d clusters, so name one; the newest of each are %s", s.URL(""), len(newest), strings.Join(newest, " and "))
	case own:
		return "", fmt.Errorf("%s holds backups of this very cluster only; restore them into a new one", s.URL(""))
	}
	return "", fmt.Errorf("%s holds no backup with a name like punt-CLUSTER-TIME.punt; name a file", s.URL(""))
}

// Prune deletes a cluster's old scheduled backups. Checked names the one that has just been saved and read back. It stays,
// with the newest others, so that keep are left in all. Prune also deletes what that cluster's interrupted backups have left.
//
// A file counts, and may be deleted, only if its own head says that punt would have given it that very name. So a copy under
// another name, another cluster's backup, and a file that cannot be read are all left alone.
func (s *Store) Prune(ctx context.Context, checked string, keep int) error {
	cluster := generated.FindStringSubmatch(checked)[1]
	isOther := func(name string) bool {
		match := generated.FindStringSubmatch(name)
		return match != nil && match[1] == cluster && match[2] == "" && name != checked
	}
	names, err := s.place.list(ctx, namePrefix+cluster+"-")
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !isOther(name) })
	slices.Sort(names)
	errs, kept := []error{s.place.dropUnfinished(ctx, isOther)}, 1
	for _, name := range slices.Backward(names) {
		own := false
		err := s.with(ctx, name, func(file *backup.Reader) error {
			own = Scheduled(file.BackupHeader) == name
			return nil
		})
		switch {
		case err != nil && !errors.Is(err, backup.ErrInvalid):
			errs = append(errs, err)
		case own && kept < keep:
			kept++
		case own:
			errs = append(errs, s.place.remove(ctx, name))
		}
	}
	return errors.Join(errs...)
}
