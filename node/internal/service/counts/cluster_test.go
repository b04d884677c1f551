package counts_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/punt/punt/node"
	"github.com/punt/punt/node/internal/testkit/geoiptest"
	"github.com/punt/punt/node/internal/testkit/nodetest"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

// traffic visits links in turn, and knows how many visits to each were redirected.
type traffic struct {
	t          *testing.T
	http       *http.Transport
	redirected [60]atomic.Uint64
}

func code(i int) string { return fmt.Sprint("link", i) }

// round visits every link once. A 503 is no visit; anything else would leave the true count in doubt.
func (tr *traffic) round(url string) {
	for i := range tr.redirected {
		request, _ := http.NewRequest(http.MethodGet, url+"/"+code(i), nil)
		response, err := tr.http.RoundTrip(request)
		if err != nil {
			tr.t.Error(err)
			return
		}
		response.Body.Close()
		if response.StatusCode == http.StatusFound {
			tr.redirected[i].Add(1)
		} else if response.StatusCode != http.StatusServiceUnavailable {
			tr.t.Errorf("%s answered %s", request.URL, response.Status)
		}
	}
}

// during visits a node for as long as change runs.
func (tr *traffic) during(url string, change func()) {
	done := make(chan struct{})
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(done)
	wg.Go(func() {
		for {
			tr.round(url)
			select {
			case <-done:
				return
			case <-time.After(200 * time.Millisecond):
			}
		}
	})
	change()
}

func TestInACluster(t *testing.T) {
	countries, logs := geoiptest.Write(t), t.TempDir()
	cluster := nodetest.Start(t, 3, func(_ int, c *node.Config) {
		c.Visits, c.GeoIP, c.VisitLog = "127.0.0.1:0", countries, filepath.Join(logs, c.Name)
		c.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	})
	admin, err := client.New(client.Config{URLs: cluster.URLs, Key: cluster.Key})
	check(t, err)
	defer admin.Close()
	t.Run("visits are broken down and logged", func(t *testing.T) { testBreakdown(t, cluster, admin) })
	t.Run("deleted visits stay deleted", func(t *testing.T) { testDeletedVisits(t, cluster, admin) })
	t.Run("counts are exact", func(t *testing.T) { testExactCounts(t, cluster, admin) })
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testBreakdown sends people and bots to both ports of every node.
func testBreakdown(t *testing.T, cluster *nodetest.Cluster, admin *client.Client) {
	_, err := admin.CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/", ShortCode: "spring"})
	check(t, err)
	const firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0"
	visit := func(method, url string, header http.Header) {
		request, err := http.NewRequest(method, url+"/spring", nil)
		check(t, err)
		request.Header, request.Close = header, true
		nodetest.Eventually(t, "the visit is redirected", func() bool {
			response, err := http.DefaultTransport.RoundTrip(request)
			check(t, err)
			response.Body.Close()
			return response.StatusCode == http.StatusFound
		})
	}
	for i, n := range cluster.Nodes {
		for _, url := range []string{cluster.URLs[i], "http://" + n.VisitsAddr()} {
			for range 2 {
				visit("GET", url, http.Header{"User-Agent": {firefox}, "Referer": {"https://www.news.example/private"}, "X-Forwarded-For": {"10.1.2.3"}})
			}
			visit("GET", url, http.Header{"User-Agent": {"curl/8.5.0"}, "X-Forwarded-For": {"100.64.0.1"}})
			visit("GET", url, http.Header{"User-Agent": {"Twitterbot/1.0"}})
			visit("GET", url, http.Header{"User-Agent": {firefox}, "Sec-Purpose": {"prefetch"}})
			visit("HEAD", url, http.Header{"User-Agent": {firefox}})
		}
	}

	var stats *api.Stats
	sent := time.Now()
	nodetest.Eventually(t, "the visits show", func() bool {
		stats, err = admin.Stats(t.Context(), client.Ref{Code: "spring"}, api.StatsQuery{})
		return err == nil && stats.Total+stats.Bots >= 36
	})
	t.Logf("the visits showed after %v", time.Since(sent))
	got := fmt.Sprint(stats.Total, stats.LastHour, stats.Bots, stats.Referrers, stats.Devices, stats.Browsers, stats.Countries)
	if want := "18 18 18 [{news.example 12} {direct 6}] [{desktop 12} {script 6}] [{Firefox 12} {Script 6}] [{NL 12} {JP 6}]"; got != want {
		t.Errorf("the counts are %s, want %s", got, want)
	}

	link, err := admin.Link(t.Context(), client.Ref{Code: "spring"})
	check(t, err)
	if at := link.LastVisitAt; at == nil || at.After(sent) || at.Before(link.CreatedAt) {
		t.Errorf("the last visit was at %v, but the link was made at %v and visited until %v", at, link.CreatedAt, sent)
	}

	for _, config := range cluster.Configs {
		var log []byte
		nodetest.Eventually(t, "the log has a line for each visit", func() bool {
			log, _ = os.ReadFile(config.VisitLog)
			return bytes.Count(log, []byte("\n")) == 12
		})
		const person = `"domain":"","code":"spring","user":"admin","bot":false,"referrer":"news.example","device":"desktop","browser":"Firefox","country":"NL"}`
		if bytes.Count(log, []byte(person)) != 4 || bytes.Count(log, []byte(`"bot":true`)) != 6 {
			t.Errorf("the log of %s is:\n%s", config.Name, log)
		}
	}
}

// testDeletedVisits deletes a visit that another node still holds, as a mere number.
func testDeletedVisits(t *testing.T, cluster *nodetest.Cluster, admin *client.Client) {
	retain := func(retention string) {
		_, err := admin.EditSettings(t.Context(), api.SettingsPatch{VisitRetention: api.Some(retention)})
		check(t, err)
	}
	retain("off")
	defer retain("90d")
	ref := client.Ref{Code: "trial"}
	_, err := admin.CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/", ShortCode: ref.Code})
	check(t, err)
	nodetest.Eventually(t, "the visit is redirected", func() bool {
		request, _ := http.NewRequest(http.MethodGet, cluster.URLs[1]+"/"+ref.Code, nil)
		request.Close = true
		response, err := http.DefaultTransport.RoundTrip(request)
		check(t, err)
		response.Body.Close()
		return response.StatusCode == http.StatusFound
	})
	deleted, err := admin.DeleteVisits(t.Context(), ref)
	check(t, err)
	cluster.Restart(1) // A node that stops sends the visits that it holds.
	cluster.Settle()
	stats, err := admin.Stats(t.Context(), ref, api.StatsQuery{})
	check(t, err)
	if deleted.Visits != 1 || stats.Total != 0 {
		t.Errorf("%d visits were deleted, and %d are left", deleted.Visits, stats.Total)
	}
}

func testExactCounts(t *testing.T, cluster *nodetest.Cluster, admin *client.Client) {
	tr := &traffic{t: t, http: &http.Transport{}}
	defer tr.http.CloseIdleConnections()
	for i := range tr.redirected {
		_, err := admin.CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/", ShortCode: code(i)})
		check(t, err)
	}

	// Slots move to a new group, while the nodes that lead the groups stop and start, for longer than a flush takes.
	tr.during(cluster.URLs[0], func() {
		_, err := admin.AddGroup(t.Context())
		check(t, err)
		for _, i := range []int{1, 2} {
			tr.round(cluster.URLs[i]) // Only Close can flush most of these.
			cluster.Restart(i)
			nodetest.Eventually(t, "the node is back", func() bool { return cluster.Status(i).Healthy })
		}
		cluster.Settle()
		check(t, admin.RemoveGroup(t.Context(), 1))
		nodetest.Eventually(t, "the group is gone", func() bool { return cluster.Status(0).Groups[1].ID != 1 })
	})
	cluster.Stop(0)

	// Every node that saw a visit has been closed since, so there is nothing to wait for.
	for i := range tr.redirected {
		stats, err := admin.Stats(t.Context(), client.Ref{Code: code(i)}, api.StatsQuery{})
		check(t, err)
		if want := tr.redirected[i].Load(); stats.Total != want || stats.LastHour != want || want < 3 {
			t.Errorf("%s has %d visits, %d in the last hour, after %d redirects", code(i), stats.Total, stats.LastHour, want)
		}
	}
}
