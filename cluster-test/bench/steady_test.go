package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/punt/punt/cluster-test/internal/harness"
)

var steadyRate = flag.Int("rate", 20_000, "the redirects a second in BenchmarkSteadyLoad")

// stream is requests at a fixed rate. Each is timed from when it was due, so a stall counts against all that it held up.
type stream struct {
	name        string
	rate        int
	connections int
	status      int
	url         func(*harness.Node) string
	prepare     func(*fasthttp.Request)
}

func (s stream) run(b *testing.B, nodes []*harness.Node, d time.Duration) {
	due := make(chan time.Time, int(d.Seconds()*float64(s.rate)))
	took := make([][]time.Duration, s.connections)
	var failed atomic.Int64
	var senders sync.WaitGroup
	for i := range s.connections {
		senders.Go(func() {
			address := strings.TrimPrefix(s.url(nodes[i%len(nodes)]), "http://")
			client := &fasthttp.HostClient{Addr: address, ReadBufferSize: 64 << 10, MaxIdemponentCallAttempts: 1}
			defer client.CloseIdleConnections()
			var request fasthttp.Request
			var response fasthttp.Response
			for at := range due {
				s.prepare(&request)
				request.SetHost(address)
				if client.Do(&request, &response) != nil || response.StatusCode() != s.status {
					failed.Add(1)
				}
				took[i] = append(took[i], time.Since(at))
			}
		})
	}
	start := time.Now()
	for i := range cap(due) {
		at := start.Add(time.Duration(i) * time.Second / time.Duration(s.rate))
		time.Sleep(time.Until(at))
		due <- at
	}
	close(due)
	senders.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(took...)))
	fmt.Printf("  %-10s %6d a second: median %v, p99 %v, worst %v, %d failed\n", s.name, s.rate,
		all[len(all)/2].Round(10*time.Microsecond), all[len(all)*99/100].Round(10*time.Microsecond), all[len(all)-1].Round(time.Millisecond), failed.Load())
	if failed.Load() > 0 {
		b.Errorf("%d %s failed", failed.Load(), s.name)
	}
}

func BenchmarkSteadyLoad(b *testing.B) {
	need(b, "wrk")
	c, urls := harness.Start(b, harness.Options{}), realURLs(b)
	codes := fill(b, c.Node(0), len(urls), func(i int) string { return urls[i] })
	redirects := stream{"redirects", *steadyRate, 48, http.StatusFound, func(n *harness.Node) string { return n.VisitsURL }, func(r *fasthttp.Request) {
		among := codes[len(codes)/5:]
		if rand.IntN(5) > 0 {
			among = codes[:len(codes)/5]
		}
		r.SetRequestURI("/" + among[rand.IntN(len(among))])
		r.Header.SetUserAgent("Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0")
	}}
	creates := stream{"creates", 200, 24, http.StatusCreated, func(n *harness.Node) string { return n.URL }, func(r *fasthttp.Request) {
		r.SetRequestURI("/api/v1/links")
		r.Header.SetMethod(http.MethodPost)
		r.Header.SetContentType("application/json")
		r.Header.Set("X-Api-Key", c.Key)
		r.SetBodyString(`{"long_url":"` + target(rand.Int()) + `"}`)
	}}
	elections := func() (total float64) {
		for _, n := range c.Nodes() {
			terms, err := n.Metric("punt_replica_term")
			check(b, err)
			total += terms
		}
		return total / float64(len(c.Nodes()))
	}
	both := func(title string, d time.Duration) {
		fmt.Printf("\n%s (%v, timed from when each was due)\n", title, d)
		before := elections()
		var streams sync.WaitGroup
		streams.Go(func() { redirects.run(b, c.Nodes(), d) })
		creates.run(b, c.Nodes(), d)
		streams.Wait()
		fmt.Printf("  %.0f elections\n", elections()-before)
	}
	d := time.Duration(*rounds) * *roundTime
	both("Warming up", d)
	both("A fixed rate on 3 nodes", d)

	for _, n := range c.Nodes() {
		flood := wrk(n.VisitsURL, 64, "miss")
		flood.Args[slices.Index(flood.Args, "-d")+1] = "1h"
		serve(b, flood, strings.TrimPrefix(n.VisitsURL, "http://"))
	}
	both("The same beside 192 connections that ask for unknown codes", d)
}
