package operations

import (
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

const (
	groupsPath = "/api/v1/cluster/groups"
	nodesPath  = "/api/v1/cluster/nodes/"
)

var timeScale = flag.Float64("time-scale", 1, "stretches the clusters' time-outs, for a machine so busy that nodes miss heartbeats")

// start forms a cluster for a test that runs beside the others.
func start(t *testing.T, options harness.Options) *harness.Cluster {
	t.Helper()
	if testing.Short() {
		t.Skip("it runs real processes for many seconds")
	}
	t.Parallel()
	options.TimeScale = max(options.TimeScale, *timeScale)
	return harness.Start(t, options)
}

// inZones puts each node in the zone that has its index, round and round.
func inZones(zones ...string) func(*harness.Node) {
	return func(n *harness.Node) { n.Args = []string{"--zone=" + zones[n.Index%len(zones)]} }
}

// refuses expects a request to be answered with a problem whose detail has some words in it.
func refuses(t *testing.T, n *harness.Node, request harness.Request, problem, words string) {
	t.Helper()
	reply, err := n.Do(request)
	check(t, err)
	if reply.Problem() != problem || !strings.Contains(string(reply.Body), words) {
		t.Errorf("%s %s: %v, want %s and %q", request.Method, request.Path, reply, problem, words)
	}
}

func deletion(path string) harness.Request {
	return harness.Request{Method: http.MethodDelete, Path: path}
}

// canStop returns an error with the reasons why a node cannot be stopped, if there are any.
func canStop(via *harness.Node, name string) error {
	var reply api.CanStop
	err := via.Call(http.MethodGet, nodesPath+name+"/can-stop", nil, &reply)
	if err == nil && !reply.CanStop {
		err = fmt.Errorf("%s", reply.Reasons)
	}
	return err
}

func exited(n *harness.Node) error {
	if !n.Exited() {
		return fmt.Errorf("%v runs", n)
	}
	return nil
}

// expectOutput runs a client command, and expects an exit status and output that matches some patterns.
func expectOutput(t *testing.T, n *harness.Node, exit int, command string, patterns ...string) {
	t.Helper()
	cmd := n.Command(strings.Fields(command)...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exit {
		t.Errorf("punt %s: %v, want exit status %d:\n%s", command, err, exit, out)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(out) {
			t.Errorf("punt %s: nothing matches %s:\n%s", command, pattern, out)
		}
	}
}

// awaitExit waits until a node has ended by itself, and expects its last words to say why.
func awaitExit(t *testing.T, c *harness.Cluster, n *harness.Node, words string) {
	t.Helper()
	c.Await(n.Name+" has exited", func() error { return exited(n) })
	if log := strings.TrimSpace(n.Log()); !strings.Contains(log[strings.LastIndexByte(log, '\n')+1:], words) {
		t.Errorf("%s did not end with %q:\n%s", n.Name, words, log)
	}
}

func expectVoters(t *testing.T, status *api.Cluster, meta, shard int) {
	t.Helper()
	for _, g := range status.Groups {
		voters, replicas := shard, shard
		if g.ID == 0 {
			voters, replicas = meta, len(status.Nodes)
		}
		if len(g.Voters) != voters || len(g.Replicas) != replicas {
			t.Errorf("group %d has %d voters and %d replicas, want %d and %d", g.ID, len(g.Voters), len(g.Replicas), voters, replicas)
		}
	}
}

func expectAdvice(t *testing.T, status *api.Cluster, words string) {
	t.Helper()
	if !slices.ContainsFunc(status.Advice, func(advice string) bool { return strings.Contains(advice, words) }) {
		t.Errorf("the advice %q lacks %q", status.Advice, words)
	}
}

// awaitStatus waits until a node's view of the cluster meets a condition.
func awaitStatus(c *harness.Cluster, n *harness.Node, what string, ok func(*api.Cluster) bool) (status *api.Cluster) {
	c.Await(what, func() (err error) {
		if status, err = n.Status(); err == nil && !ok(status) {
			err = fmt.Errorf("the status is %+v", status)
		}
		return err
	})
	return status
}

func editSettings(t *testing.T, n *harness.Node, patch string) {
	t.Helper()
	check(t, n.Call(http.MethodPatch, "/api/v1/settings", patch, nil))
}
