package clustertest

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/punt/punt/cluster-test/internal/disk"
	"github.com/punt/punt/cluster-test/internal/faults"
	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/cluster-test/internal/jepsen"
)

func awaitMetric(c *harness.Cluster, n *harness.Node, metric string, reached func(float64) bool) {
	c.Await(metric+" is as it should be", func() error {
		value, err := n.Metric(metric)
		if err == nil && !reached(value) {
			err = fmt.Errorf("it is %v on %v", value, n)
		}
		return err
	})
}

func TestNodeFarBehindCatchesUpBySnapshot(t *testing.T) {
	slow(t)
	const every = 16
	c := harness.Start(t, harness.Options{Faulty: true, Groups: 1, SnapshotEvery: every, TimeScale: 2})
	behind := c.Others(c.Leader(1))[0]
	behind.Kill()
	others := c.Others(behind)
	made := create(c, others[0], 5*every)
	for _, n := range others {
		awaitMetric(c, n, `punt_replica_snapshot_index{group="1"}`, func(index float64) bool { return index > 3*every })
	}

	behind.Start()
	awaitMetric(c, behind, `punt_snapshots_installed_total{group="1"}`, func(count float64) bool { return count > 0 })
	made.awaitLocal(t, c, behind)
	create(c, behind, 4).awaitLocal(t, c, behind)
	jepsen.CompareReplicas(t, faults.NewScene(c, 1))
}

func TestFullDisksRefuseWritesAndCorruptNothing(t *testing.T) {
	slow(t)
	c := harness.Start(t, harness.Options{Faulty: true, Groups: 1, TimeScale: calm})
	made := create(c, c.Node(0), 20)
	for _, n := range c.Nodes() {
		made.awaitLocal(t, c, n)
	}
	setDisks := func(condition disk.Condition, reached func(free float64) bool) {
		for _, n := range c.Nodes() {
			check(t, n.Control.SetDisk(condition))
			awaitMetric(c, n, "punt_disk_free_bytes", reached)
		}
	}

	setDisks(disk.Condition{Filling: true}, func(free float64) bool { return free <= disk.LastBytes })
	for _, n := range c.Nodes() {
		reply, err := n.Do(post(`{"long_url": "https://t.example/refused", "short_code": "refused"}`))
		if err != nil || reply.Status != http.StatusServiceUnavailable || !strings.Contains(string(reply.Body), "disk") {
			t.Errorf("a create on %v: %v, %v; want a 503 that names the disk", n, reply, err)
		}
	}
	check(t, made.redirect(c.Nodes()...))
	setDisks(disk.Condition{}, func(free float64) bool { return free > disk.LastBytes })
	check(t, create(c, c.Node(1), 4).redirect(c.Nodes()...))

	// A disk that something else fills at a stroke, under a write, holds the node up until there is room again.
	leader := c.Leader(0)
	check(t, leader.Control.SetDisk(disk.Condition{Full: true}))
	c.Await("the node says that it has met its full disk", func() error {
		if strings.Contains(leader.Log(), "no space left on device") {
			return nil
		}
		_, err := leader.Do(harness.Request{Method: http.MethodPost, Path: "/api/v1/keys", Body: `{"user": "admin"}`, Timeout: time.Second})
		return errors.Join(errors.New("it does not"), err)
	})
	check(t, leader.Control.SetDisk(disk.Condition{}))
	c.AwaitSettled()
	check(t, made.redirect(c.Nodes()...))
	check(t, expect(leader, get("/refused"), http.StatusNotFound, "not_found"))
	jepsen.CompareReplicas(t, faults.NewScene(c, 1))
}

func TestANodeWaitsForRoomToDeleteAReplica(t *testing.T) {
	slow(t)
	c := harness.Start(t, harness.Options{Faulty: true, Groups: 2, TimeScale: calm})
	made, n := create(c, c.Node(0), 20), c.Node(2)

	// The node meets the full disk only as it records, in its identity, that the replica is to be deleted.
	check(t, n.Control.SetDisk(disk.Condition{Full: true, Only: "/identity"}))
	check(t, c.Node(0).Call(http.MethodDelete, "/api/v1/cluster/groups/2", nil, nil))
	c.Await("the node has met its full disk", func() error {
		if !strings.Contains(n.Log(), "no space left on device") {
			return errors.New("it has not")
		}
		return nil
	})
	made.awaitLocal(t, c, n)
	check(t, n.Control.SetDisk(disk.Condition{}))
	c.Await("only the replica's ballot is left", func() error {
		files, err := os.ReadDir(filepath.Join(n.Dir, "groups", "2"))
		if err == nil && len(files) != 1 {
			err = fmt.Errorf("the directory holds %v", files)
		}
		return err
	})
	c.AwaitSettled()
	check(t, made.redirect(c.Nodes()...))
}
