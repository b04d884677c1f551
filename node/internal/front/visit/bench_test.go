package visit

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/front/proxy"
	"github.com/punt/punt/node/internal/service/counts"
	"github.com/punt/punt/node/internal/service/visitor"
	"github.com/punt/punt/node/internal/testkit/geoiptest"
)

// cached stands for a cluster whose one link is in this node's cache, and which accepts all counts.
type cached struct {
	Router
	Metadata
	link  *pb.Link
	state *meta.State
}

func (c *cached) Hit(time.Duration, string, string, *pb.Link) *pb.Link { return c.link }
func (c *cached) Held(time.Duration) *meta.State                       { return c.state }
func (c *cached) GroupOf(uint32) uint32                                { return 1 }

func (c *cached) WriteGroup(context.Context, uint32, *pb.Command) (*pb.Result, error) {
	return &pb.Result{}, nil
}

// BenchmarkCachedRedirect times the handler alone: from a request's headers to its reply, with the visit counted.
// The visitor meets none of the five rules, so all are tried.
func BenchmarkCachedRedirect(b *testing.B) {
	const other = "https://www.shop.example/other"
	b.Run("plain", func(b *testing.B) { benchmarkRedirect(b, nil) })
	b.Run("five rules", func(b *testing.B) {
		benchmarkRedirect(b, []*pb.Rule{
			{Url: other, Systems: []string{"ios"}}, {Url: other, Systems: []string{"android"}},
			{Url: other, Countries: []string{"DE", "NL"}, Languages: []string{"fr"}},
			{Url: other, Query: []*pb.Rule_Parameter{{Name: "poster"}}}, {Url: other, Share: new(0.0)},
		})
	})
}

func benchmarkRedirect(b *testing.B, rules []*pb.Rule) {
	cluster := &cached{
		link:  &pb.Link{Code: "aB3dE9z", Url: "https://www.shop.example/spring", RedirectStatus: http.StatusFound, Origin: 1, Rules: rules},
		state: &meta.State{Settings: &pb.Settings{BlockedHosts: []string{"bad.example"}}},
	}
	counter, err := counts.Start(counts.Config{
		Router: cluster, Meta: meta.Empty, TimeScale: func() float64 { return 1 }, Now: time.Now, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		b.Fatal(err)
	}
	defer counter.Close()
	visitors, err := visitor.New(geoiptest.Write(b))
	if err != nil {
		b.Fatal(err)
	}
	h := New(Config{Router: cluster, Metadata: cluster, Visitors: visitors, Counter: counter, Clock: clock.System{}, Registerer: prometheus.NewRegistry()})
	origin := proxy.Origin{Host: "s.example", Addr: netip.MustParseAddr("10.0.0.1")}
	b.ReportAllocs()
	for b.Loop() {
		r := request{method: http.MethodGet, origin: origin, path: "aB3dE9z"}
		r.note("User-Agent", "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0")
		r.note("Referer", "https://www.news.example/a")
		r.note("Accept-Language", "de-AT,de;q=0.9,en;q=0.8")
		if out := h.answer(b.Context(), &r); out.location != cluster.link.Url {
			b.Fatalf("the reply is %+v", out)
		}
	}
}
