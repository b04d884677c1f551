package clustertest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/punt/punt/cluster-test/internal/harness"
)

func TestBadInputChangesNothing(t *testing.T) {
	slow(t)
	c := harness.Start(t, harness.Options{TimeScale: calm})
	n := c.Node(0)
	code, err := n.Create(target(1))
	check(t, err)
	before, err := n.Links()
	check(t, err)

	const good = `"long_url": "https://t.example/2"`
	var stalled errgroup.Group
	head := "POST /api/v1/links HTTP/1.1\r\nHost: punt\r\nContent-Type: application/json\r\nX-Api-Key: " + c.Key + "\r\n"
	stalled.Go(func() error { return stall(n.URL, head) })
	stalled.Go(func() error { return stall(n.URL, head+"Content-Length: 100\r\n\r\n{"+good+"}") })
	stalled.Go(func() error { return stall(n.VisitsURL, "GET /"+code+" HTTP/1.1\r\nHost: pu") })

	for _, bad := range []struct{ body, problem, names string }{
		{`{` + good, "invalid_request", "JSON"},
		{`{` + good + `} {}`, "invalid_request", "JSON"},
		{`{` + good + `, "colour": "red"}`, "invalid_request", "colour"},
		{`{"long_url": 7}`, "invalid_request", "long_url"},
		{`{"long_url": "javascript:alert(1)"}`, "invalid_url", "long_url"},
		{`{"long_url": "t.example/page"}`, "invalid_url", "long_url"},
	} {
		for _, request := range []harness.Request{post(bad.body), {Method: http.MethodPatch, Path: "/api/v1/links/" + code, Body: bad.body}} {
			reply, err := n.Do(request)
			if err != nil || reply.Status != http.StatusBadRequest || reply.Problem() != bad.problem || !strings.Contains(string(reply.Body), bad.names) {
				t.Errorf("%s %s: %v, %v; want %s that names %s", request.Method, bad.body, reply, err, bad.problem, bad.names)
			}
		}
	}
	for _, bad := range []string{"a b", "api", "promo."} {
		check(t, expect(n, post(fmt.Sprintf(`{%s, "short_code": %q}`, good, bad)), http.StatusBadRequest, "invalid_code"))
	}
	// The node may hang up before the client has sent it all.
	err = expect(n, post(`{`+good+strings.Repeat(" ", 1<<20)+`}`), http.StatusRequestEntityTooLarge, "too_large")
	if _, hungUp := errors.AsType[*net.OpError](err); !hungUp {
		check(t, err)
	}
	check(t, stalled.Wait())

	for _, n := range c.Nodes() {
		if after, err := n.Links(); err != nil || len(after) != 1 || after[0].Version != before[0].Version {
			t.Errorf("%v lists %+v, %v; want %+v", n, after, err, before)
		}
	}
	check(t, links{code: target(1)}.redirect(c.Nodes()...))
}

// stall sends the start of a request and no more. The node must hang up, with a 4xx or with nothing.
func stall(url, start string) error {
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, start); err != nil {
		return err
	}
	if err := conn.SetReadDeadline(time.Now().Add(harness.Patience)); err != nil {
		return err
	}
	answer, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) || len(answer) > 0 && !strings.HasPrefix(string(answer), "HTTP/1.1 4") {
		return errors.Join(fmt.Errorf("a client that stalled got %q", answer), err)
	}
	return nil
}
