package release

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/cluster-test/internal/jepsen"
	"github.com/punt/punt/rpc/api"
)

const (
	// switchTime is how soon a cluster must move to the new format, once every node runs this release.
	switchTime = 10 * time.Second
	// tooOld is what a node of the first release says when it meets format 2.
	tooOld = "run a newer punt"
)

// oldCluster describes three nodes of the first release under traffic. A node that restarts often needs a snapshot.
func oldCluster() jepsen.Options {
	return jepsen.Options{
		Cluster: harness.Options{Release: harness.FirstRelease, Groups: 1, SnapshotEvery: 32},
		Seed:    1 + rand.Uint64N(1e9), Rate: 100,
	}
}

// roll restarts the nodes one at a time, by the steps in docs/upgrades.md.
func roll(run *jepsen.Run, release harness.Release, nodes ...*harness.Node) {
	for _, n := range nodes {
		restartSafely(run, release, n)
		run.AwaitSettled()
		run.AwaitProgress()
	}
}

func restartSafely(run *jepsen.Run, release harness.Release, n *harness.Node) {
	run.Await(fmt.Sprint(n, " can stop"), func() error { return n.Command("node", "can-stop", n.Name).Run() })
	n.Restart(release)
}

func awaitFormat2(c *harness.Cluster) {
	c.Await("the cluster has format 2", func() error { return c.AtFormat(2) })
}

// awaitAdvice waits until a node's status gives a reason for staying at format 1.
func awaitAdvice(c *harness.Cluster, n *harness.Node, reason string) {
	c.Await("the status says that "+reason, func() error {
		status, err := n.Status()
		if err == nil && !slices.ContainsFunc(status.Advice, func(advice string) bool { return strings.Contains(advice, reason) }) {
			err = fmt.Errorf("it has format %d, and says %q", status.Format, status.Advice)
		}
		return err
	})
}

func TestRollingUpgrade(t *testing.T) {
	slow(t)
	options := oldCluster()
	options.MoreVisits = 100
	var want expected
	options.Prepare = func(c *harness.Cluster) { want = fill(t, c) }
	run := jepsen.Start(t, options)

	roll(run, harness.ThisRelease, run.Node(0), run.Node(1))
	awaitAdvice(run.Cluster, run.Node(0), "n2 runs an older release")
	check(t, run.AtFormat(1))

	last := run.Node(2)
	restartSafely(run, harness.ThisRelease, last)
	run.Await("the last node listens", func() error { return last.Call(http.MethodGet, "/-/live", nil, nil) })
	upgraded := time.Now()
	run.Await("the cluster has format 2", func() error {
		status, err := run.Node(0).Status()
		if err == nil && status.Format != 2 {
			err = fmt.Errorf("%q", status.Advice)
		}
		return err
	})
	if took := time.Since(upgraded); took > run.Scaled(switchTime) {
		t.Errorf("the switch took %v", took)
	}
	for _, member := range run.AwaitSettled().Nodes {
		if member.Version == "" || member.MaxFormat != 2 {
			t.Errorf("the status describes a node as %+v", member)
		}
	}
	run.Finish()

	run.Settle()
	check(t, run.AtFormat(2))
	adminOf(t, run.Node(1), run.Key).holds(want)
	runExamples(t, run.Cluster)
}

// fill writes every kind of record, and returns what the cluster says about them. A move of slots lies between the halves.
func fill(t *testing.T, c *harness.Cluster) (want expected) {
	a := adminOf(t, c.Node(0), c.Key)
	want.Repeats = a.populate(halves[0], func() {})
	a.crowd()
	must(a.client.AddGroup(t.Context()))
	c.AwaitSettled()
	want.Repeats = append(want.Repeats, a.populate(halves[1], func() {})...)
	a.call("PATCH /api/v1/settings", `{"base_url": "https://go.example.com", "code_length": 8, "default_ttl": "400d", "recycle_after": "30d",
		"anonymous_create": true, "blocked_hosts": ["blocked.example"], "root_redirect": "https://example.com/root"}`, http.StatusOK)
	// The traffic changes none of these replies.
	want.Replies = map[string]any{}
	for _, path := range []string{"links?tag=all", "users", "domains", "settings"} {
		want.Replies[path] = a.get("/api/v1/" + path)
	}
	for _, name := range halves {
		for _, path := range []string{"links?user=" + name, "links?domain=" + name + ".example", "links/" + name + "-visited"} {
			want.Replies[path] = a.get("/api/v1/" + path)
		}
	}
	want.Frames = named(frames(t, a.backup()))
	return want
}

// runExamples runs the README's commands on a cluster, but for those that start a node.
func runExamples(t *testing.T, c *harness.Cluster) {
	script := strings.NewReplacer("http://127.0.0.1:8080", c.Node(0).URL, "http://127.0.0.1:8083", c.Node(2).URL).
		Replace(strings.Join(harness.Examples(t), ""))
	lines := slices.DeleteFunc(strings.Split(script, "\n"), func(line string) bool { return strings.HasPrefix(line, "punt serve") })
	if script = strings.Join(lines, "\n"); strings.Contains(script, "127.0.0.1") {
		t.Fatalf("the examples name an address that this test does not replace:\n%s", script)
	}
	tool(t, "curl")
	shell := c.Node(0).Run("bash", "-ec", script)
	shell.Dir = t.TempDir()
	shell.Env = append(shell.Env, "PATH="+filepath.Dir(harness.Punt(t))+":"+os.Getenv("PATH"))
	check(t, os.Symlink(c.Node(0).Dir, filepath.Join(shell.Dir, "punt-data")))
	out := output(t, shell)
	for _, want := range []string{"Location: https://example.com/launch\r\n", `"long_url":"https://example.com/offer"`, "Location: https://example.com/v2\r\n"} {
		if !strings.Contains(out, want) {
			t.Errorf("the examples did not print %q:\n%s", want, out)
		}
	}
}

func TestGoingBackWhileTheFormatIsHeld(t *testing.T) {
	slow(t)
	run := jepsen.Start(t, oldCluster())
	holder := run.Node(0)
	roll(run, harness.Holding, holder)
	roll(run, harness.ThisRelease, run.Others(holder)...)
	awaitAdvice(run.Cluster, run.Node(1), "n0 runs with --hold-format")
	check(t, run.AtFormat(1))
	historyWaitsForTheSwitch(adminOf(t, run.Node(1), run.Key))

	roll(run, harness.FirstRelease, run.Nodes()...)
	roll(run, harness.ThisRelease, run.Nodes()...)
	awaitFormat2(run.Cluster)
	run.Finish()
}

// The absent node last said that it reads format 2, and has gone back to the first release since.
func TestNodeThatIsDownHoldsTheSwitchBack(t *testing.T) {
	slow(t)
	run := jepsen.Start(t, oldCluster())
	holder, other, absent := run.Node(0), run.Node(1), run.Node(2)
	roll(run, harness.Holding, holder)
	roll(run, harness.ThisRelease, other, absent)
	absent.Kill()
	holder.Restart(harness.ThisRelease)
	run.Await("the other two are ready", func() error { return errors.Join(holder.Ready(), other.Ready()) })
	awaitAdvice(run.Cluster, holder, "n2 is down")
	// Only waiting can show that something does not happen. A cluster that may switch does so within switchTime.
	for end := time.Now().Add(switchTime); time.Now().Before(end); time.Sleep(switchTime / 10) {
		run.Await("the cluster has format 1", func() error { return run.AtFormat(1) })
	}

	absent.Restart(harness.FirstRelease)
	run.AwaitSettled()
	run.AwaitProgress()
	roll(run, harness.ThisRelease, absent)
	awaitFormat2(run.Cluster)
	run.Finish()
}

func TestOldNodeIsRefusedAfterTheSwitch(t *testing.T) {
	slow(t)
	run := jepsen.Start(t, oldCluster())
	for _, n := range run.Nodes() {
		n.Restart(harness.ThisRelease)
		run.AwaitSettled()
	}
	awaitFormat2(run.Cluster)
	refused := func(n *harness.Node) {
		t.Helper()
		run.Await(fmt.Sprint(n, " has exited"), func() error {
			if !n.Exited() {
				return errors.New("it runs on")
			}
			return nil
		})
		if !strings.Contains(n.LastLog(), tooOld) {
			t.Errorf("%v does not say %q:\n%s", n, tooOld, n.LastLog())
		}
	}

	returning := run.Node(2)
	returning.Restart(harness.FirstRelease)
	refused(returning)
	returning.Restart(harness.ThisRelease)
	run.AwaitSettled()

	joining := run.AddRelease("", harness.FirstRelease)
	refused(joining)
	if status := must(run.Node(0).Status()); slices.ContainsFunc(status.Nodes, func(n api.Node) bool { return n.Name == joining.Name }) {
		t.Errorf("the old node was admitted: %+v", status.Nodes)
	}
	joining.Restart(harness.ThisRelease)
	run.Finish()
}
