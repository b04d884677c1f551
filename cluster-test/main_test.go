package clustertest

import (
	"flag"
	"fmt"
	"net/http"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/punt/punt/cluster-test/internal/harness"
)

// TestMain runs more tests at once than there are cores, as they mostly wait for leases and elections.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	m.Run()
}

// calm is the time scale for a test that allows no request to fail. A busy machine then causes no election.
const calm = 4

// slow marks a test that starts processes.
func slow(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a cluster of processes")
	}
	t.Parallel()
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// links maps codes to their targets.
type links map[string]string

func target(i int) string { return fmt.Sprint("https://t.example/", i) }

// create makes links one by one, so that each is a log entry. It repeats a create that an election got in the way of.
func create(c *harness.Cluster, n *harness.Node, count int) links {
	made := links{}
	for i := range count {
		c.Await("a link is made", func() error {
			code, err := n.Create(target(i))
			if err == nil {
				made[code] = target(i)
			}
			return err
		})
	}
	return made
}

func edit(n *harness.Node, code, url string) error {
	return n.Call(http.MethodPatch, "/api/v1/links/"+code, map[string]string{"long_url": url}, nil)
}

// redirect returns an error unless each link leads to its target on each node.
func (l links) redirect(nodes ...*harness.Node) error {
	var visits errgroup.Group
	visits.SetLimit(16)
	for code, url := range l {
		for _, n := range nodes {
			visits.Go(func() error { return n.Redirects(code, url) })
		}
	}
	return visits.Wait()
}

// awaitLocal waits until a node answers for all the links from its own copy.
func (l links) awaitLocal(tb testing.TB, c *harness.Cluster, n *harness.Node) {
	tb.Helper()
	c.Await("the node answers from its own copy", func() error {
		before := reads(tb, n, "local")
		if err := l.redirect(n); err != nil {
			return err
		}
		if local := reads(tb, n, "local") - before; local != len(l) {
			return fmt.Errorf("%v answered %d of %d by itself", n, local, len(l))
		}
		return nil
	})
}

func reads(tb testing.TB, n *harness.Node, path string) int {
	tb.Helper()
	count, err := n.Metric(fmt.Sprintf("punt_reads_total{path=%q}", path))
	check(tb, err)
	return int(count)
}

// expect returns an error unless a request gets this problem.
func expect(n *harness.Node, request harness.Request, status int, problem string) error {
	reply, err := n.Do(request)
	switch {
	case err != nil:
		return err
	case reply.Status != status || reply.Problem() != problem:
		return fmt.Errorf("%s %s on %v: %v, want %d %s", request.Method, request.Path, n, reply, status, problem)
	case status == http.StatusServiceUnavailable && reply.Header.Get("Retry-After") == "":
		return fmt.Errorf("%s %s on %v: no Retry-After", request.Method, request.Path, n)
	}
	return nil
}

func get(path string) harness.Request { return harness.Request{Method: http.MethodGet, Path: path} }

func post(body string) harness.Request {
	return harness.Request{Method: http.MethodPost, Path: "/api/v1/links", Body: body}
}
