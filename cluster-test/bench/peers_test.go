package bench

import (
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

func oneCore(n *harness.Node) { n.Env = append(n.Env, "GOMAXPROCS=1") }

// startOnOneCore runs one node as if the machine had one core.
func startOnOneCore(b *testing.B) *harness.Node {
	n := harness.Start(b, harness.Options{Nodes: 1, Configure: oneCore}).Node(0)
	pin(b, n)
	return n
}

// without pauses a node while another server has its round. The node's last counts then wait for its own next round.
func without(n *harness.Node, run func() float64) func() float64 {
	return func() float64 {
		n.Pause()
		defer n.Resume()
		return run()
	}
}

func BenchmarkRedirects(b *testing.B) {
	need(b, "wrk", "nginx", "taskset")
	n, urls := startOnOneCore(b), realURLs(b)
	codes := fill(b, n, len(urls), func(i int) string { return urls[i] })
	file := codeFile(b, codes)
	visit := func(url string) func() float64 {
		return func() float64 { return generate(b, onCore(1, wrk(url, 64, "visit", file))).Rate }
	}
	nginx, _ := startNginx(b, codes, urls, "")
	compare(b, "Redirects on one core", "a second",
		contender{"nginx map", without(n, visit("http://"+nginx))},
		contender{"punt --visits", visit(n.VisitsURL)},
		contender{"punt --http", visit(n.URL)})
}

// BenchmarkRules loads one node with plain links and with links that have five rules, in turn. The visitor tries all five.
func BenchmarkRules(b *testing.B) {
	need(b, "wrk", "taskset")
	n, urls := startOnOneCore(b), realURLs(b)
	rules := []api.Rule{
		{If: api.Conditions{OS: []string{"ios"}}}, {If: api.Conditions{OS: []string{"android"}}},
		{If: api.Conditions{Device: []string{"desktop"}, Language: []string{"de", "fr"}}},
		{If: api.Conditions{Query: map[string]*string{"poster": nil}}}, {Share: new(50.0)},
	}
	for i := range rules {
		rules[i].LongURL = target(i)
	}
	visit := func(rules []api.Rule) func() float64 {
		file := codeFile(b, fillWith(b, n, len(urls), func(i int) api.NewLink { return api.NewLink{LongURL: urls[i], Rules: rules} }))
		return func() float64 { return generate(b, onCore(1, wrk(n.VisitsURL, 64, "visit", file))).Rate }
	}
	compare(b, "Redirects with rules", "a second", contender{"plain links", visit(nil)}, contender{"five rules", visit(rules)})
}

func BenchmarkCreates(b *testing.B) {
	need(b, "wrk")
	etcd, c := startEtcd(b), harness.Start(b, harness.Options{})
	compare(b, "Creates by 256 writers", "a second",
		contender{"etcd, 3 nodes", func() float64 { return etcd(256).Rate }},
		contender{"punt, 3 nodes", func() float64 { return create(b, c, 256).Rate }},
		contender{"with Idempotency-Key", func() float64 { return write(b, c, 256, "once", target(0)).Rate }})
	// etcd's one writer uses its first node, which leads or not by chance. So does punt's, group by group.
	compare(b, "Median create of one writer", "ms",
		contender{"etcd, 3 nodes", func() float64 { return etcd(1).MedianMs }},
		contender{"punt, 3 nodes", func() float64 { return generate(b, wrk(c.Node(0).URL, 1, "create", c.Key, target(0))).MedianMs }})
}
