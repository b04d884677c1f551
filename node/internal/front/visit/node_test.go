package visit_test

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/punt/punt/node"
	"github.com/punt/punt/node/internal/testkit/apitest"
	"github.com/punt/punt/node/internal/testkit/linkstest"
	"github.com/punt/punt/node/internal/testkit/nodetest"
)

func TestANodeWithNoProxy(t *testing.T) {
	cluster := linkstest.Start(t, 1, func(_ int, c *node.Config) { c.Groups = 1 })
	admin := cluster.Admin(t)
	admin.Send("POST /api/v1/domains", `{"host": "other.example"}`).Want(201)
	admin.Set(`"blocked_hosts": ["bad.example"]`)
	admin.Create("abc")
	admin.Create("elsewhere", `"domain": "other.example"`, `"forward_query": true`)
	importLocked(admin, "locked")

	admin.Create("ruled", rulesField(rule("a", `"os": ["ios"]`), rule("b", `"ip": ["192.0.2.0/24"]`), rule("c", `"query": {"x": "2"}`),
		rule("d", `"language": ["de"]`), `{"share": 50, "long_url": "https://e.example/e"}`))

	for _, code := range []string{"abc", "ruled"} {
		cluster.Run(t, "a cached hit allocates nothing", func(t *testing.T, admin client) { cachedHitAllocatesNothing(t, admin, code) })
	}
	cluster.Run(t, "short_url", func(_ *testing.T, admin client) {
		visit := func(short string, headers ...string) apitest.Reply {
			return admin.With("").Send("GET /api/v1/url?short_url="+url.QueryEscape(short), "", headers...)
		}
		for _, short := range []string{"abc", "/abc", "https://short.example/abc?x=1"} {
			visit(short).LeadsTo(target("abc"))
		}
		visit("https://other.example/elsewhere?x=1").LeadsTo(target("elsewhere?x=1"))
		visit("elsewhere", asJSON).Mentions(404, `"message"`)
		visit("locked").Mentions(200, `action="/locked"`)
		visit("").Mentions(400, "short_url")
	})
	cluster.Run(t, "the visits port has no API", func(_ *testing.T, admin client) {
		for _, path := range []string{"/api/v1/links", "/api/v1/url?short_url=abc", "/-/metrics", "/-/ui/", "/rest/health", "/yourls-api.php"} {
			admin.At(cluster.Nodes[0].VisitsAddr()).Send("GET "+path, "").Want(404)
		}
	})
	cluster.Run(t, "forwarded headers do not count", func(t *testing.T, admin client) {
		for _, address := range ports(cluster.Nodes[0]) {
			admin.With("").At(address).Send("GET /abc", "", "X-Forwarded-Host: other.example").LeadsTo(target("abc"))
		}
		guessUntilRefused(t, admin.With("").At(cluster.Nodes[0].VisitsAddr()), "/locked", "")
	})
}

// cachedHitAllocatesNothing counts all that the process allocates, from socket to socket. One allocation in a visit
// would give at least as many as there are visits, and what the node does in the background gives a few.
func cachedHitAllocatesNothing(t *testing.T, admin client, code string) {
	if testing.Short() {
		t.Skip("the race detector, which runs with -short, makes pools allocate")
	}
	const visits = 100
	conn, err := net.Dial("tcp", admin.Cluster.Nodes[0].VisitsAddr())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	requests := bytes.Repeat([]byte("GET /"+code+"?x=1 HTTP/1.1\r\nHost: short.example\r\nReferer: https://news.example/\r\n"+
		"Accept-Language: en;q=0.5, fr;q=x, de;q=0.9\r\n"+browser+"\r\n\r\n"), visits)
	replies, fewest := make([]byte, 1<<20), float64(visits*visits)
	for range 20 {
		fewest = min(fewest, testing.AllocsPerRun(1, func() {
			_, err = conn.Write(requests)
			size := 0
			for n := 0; err == nil && bytes.Count(replies[:size], []byte("\r\n\r\n")) < visits; size += n {
				n, err = conn.Read(replies[size:])
			}
			if err != nil || bytes.Count(replies[:size], []byte("HTTP/1.1 302")) != visits {
				t.Fatalf("got %.300q, %v", replies[:size], err)
			}
		}))
	}
	if fewest > visits/2 {
		t.Errorf("%d visits allocated %v times", visits, fewest)
	}
}

func TestANodeThatIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, stale := range map[string]bool{"is unsure": false, "serves stale hits if told to": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := linkstest.Start(t, 3, func(_ int, c *node.Config) { c.Groups, c.TimeScale = 1, 1 })
			admin, probe := cluster.Admin(t), cluster.Admin(t).With("")
			admin.Create("hit", `"cache_seconds": 60`, `"forward_path": true`)
			admin.Create("once", `"max_visits": 1`)
			if stale {
				admin.Send("PATCH /api/v1/settings", `{"stale_redirects": true}`).Want(200)
			}
			// An edit returns only when every replica has the link.
			admin.Send("PATCH /api/v1/links/hit", `{"title": "everywhere"}`).Want(200)
			cluster.Stop(1)
			cluster.Stop(2)
			nodetest.Eventually(t, "the lease runs out", func() bool {
				reply := probe.Send("GET /hit", "")
				return reply.Status != 302 || reply.Header.Get("Punt-Stale") != ""
			})
			var visits sync.WaitGroup
			for _, address := range ports(cluster.Nodes[0]) {
				for _, path := range []string{"/hit", "/hit/near", "/once", "/unknown"} {
					visits.Go(func() {
						if reply := probe.At(address).Send("GET "+path, "", asJSON); stale && path == "/hit" {
							reply.LeadsTo(target("hit")).WantHeader("Punt-Stale", "true").WantHeader("Cache-Control", "no-store")
						} else {
							reply.Mentions(503, `"code":"unavailable"`).WantHeader("Retry-After", "1")
						}
					})
				}
			}
			visits.Wait()
		})
	}
}
