package jepsen

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/punt/punt/cluster-test/internal/faults"
	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/rpc/api"
)

// comparisons is how often the cluster is stopped in the hope of finding replicas at one index.
const comparisons = 5

// A replica is the contents of one node's store for a group.
type replica struct {
	node    string
	applied uint64
	records map[string]string
}

// CompareReplicas stops the cluster, and requires that replicas which have applied the same entries hold the same bytes.
// Each group must yield at least one such pair.
func CompareReplicas(tb testing.TB, scene *faults.Scene) {
	tb.Helper()
	compared := map[uint32]bool{}
	for range comparisons {
		status := stopStill(tb, scene.Cluster)
		for _, group := range status.Groups {
			var replicas []replica
			for _, member := range group.Replicas {
				n := scene.ByID(status, member.Node)
				r, err := readReplica(filepath.Join(n.Dir, "groups", fmt.Sprint(group.ID), "store"))
				if r.node = n.String(); err != nil {
					tb.Fatal(err)
				}
				replicas = append(replicas, r)
			}
			pairs, err := compare(replicas)
			if err != nil {
				tb.Fatalf("violated %q: group %d: %v", "replicas at one index are identical", group.ID, err)
			}
			compared[group.ID] = compared[group.ID] || pairs > 0
		}
		if !slices.Contains(slices.Collect(maps.Values(compared)), false) {
			return
		}
		if err := scene.Heal(); err != nil {
			tb.Fatal(err)
		}
	}
	tb.Fatalf("some groups never had two replicas at one index: %v", compared)
}

// stopStill waits until no replica lags, and stops all nodes with the network cut, so that they commit nothing more.
func stopStill(tb testing.TB, c *harness.Cluster) (status *api.Cluster) {
	tb.Helper()
	c.Await("no replica lags", func() (err error) {
		if status, err = c.Settled(); err != nil {
			return err
		}
		for _, group := range status.Groups {
			if slices.ContainsFunc(group.Replicas, func(r api.Replica) bool { return r.Lag == nil || *r.Lag > 0 }) {
				return fmt.Errorf("one of group %d does", group.ID)
			}
		}
		return nil
	})
	for _, a := range c.Nodes() {
		for _, b := range c.Others(a) {
			c.Network.Cut(a.Index, b.Index)
		}
	}
	if err := harness.Each(c.Nodes(), (*harness.Node).Stop); err != nil {
		tb.Fatal(err)
	}
	return status
}

func readReplica(dir string) (replica, error) {
	s, err := store.Open(dir, store.Options{ReadOnly: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return replica{}, err
	}
	r := replica{applied: s.Applied(), records: map[string]string{}}
	err = s.Read(func(db *pebble.DB) error {
		iter, err := db.NewIter(nil)
		if err != nil {
			return err
		}
		for iter.First(); iter.Valid(); iter.Next() {
			r.records[string(iter.Key())] = string(iter.Value())
		}
		return iter.Close()
	})
	return r, errors.Join(err, s.Close())
}

// compare returns how many pairs of replicas are at one index, and a record in which such a pair differs.
func compare(replicas []replica) (pairs int, err error) {
	for i, a := range replicas {
		for j, b := range replicas {
			if i == j || a.applied != b.applied {
				continue
			}
			for key, ours := range a.records {
				if theirs, ok := b.records[key]; !ok || theirs != ours {
					return 0, fmt.Errorf("at index %d, key %q is %q on %s, but %q (present: %t) on %s", a.applied, key, ours, a.node, theirs, ok, b.node)
				}
			}
			pairs++
		}
	}
	return pairs / 2, nil
}
