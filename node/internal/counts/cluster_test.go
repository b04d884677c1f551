package counts_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/punt/punt/node/internal/nodetest"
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
			case <-time.After(50 * time.Millisecond):
			}
		}
	})
	change()
}

func TestCountsAreExactInACluster(t *testing.T) {
	cluster := nodetest.Start(t, 3)
	admin, err := client.New(client.Config{URLs: cluster.URLs, Key: cluster.Key})
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close()
	tr := &traffic{t: t, http: &http.Transport{}}
	defer tr.http.CloseIdleConnections()
	for i := range tr.redirected {
		if _, err := admin.CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/", ShortCode: code(i)}); err != nil {
			t.Fatal(err)
		}
	}

	// Slots move to a new group, while the nodes that lead the groups stop and start, for longer than a flush takes.
	tr.during(cluster.URLs[0], func() {
		if _, err := admin.AddGroup(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, i := range []int{1, 2} {
			tr.round(cluster.URLs[i]) // Only Close can flush most of these.
			cluster.Restart(i)
			nodetest.Eventually(t, "the node is back", func() bool { return cluster.Status(i).Healthy })
		}
		cluster.Settle()
		if err := admin.RemoveGroup(t.Context(), 1); err != nil {
			t.Fatal(err)
		}
		nodetest.Eventually(t, "the group is gone", func() bool { return cluster.Status(0).Groups[1].ID != 1 })
	})
	cluster.Stop(0)

	// Every node that saw a visit has been closed since, so there is nothing to wait for.
	for i := range tr.redirected {
		stats, err := admin.Stats(t.Context(), client.Ref{Code: code(i)}, api.StatsQuery{})
		if err != nil {
			t.Fatal(err)
		}
		if want := tr.redirected[i].Load(); stats.Total != want || stats.LastHour != want || want < 3 {
			t.Errorf("%s has %d visits, %d in the last hour, after %d redirects", code(i), stats.Total, stats.LastHour, want)
		}
	}
}
