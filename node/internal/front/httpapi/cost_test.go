package httpapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/punt/punt/node/internal/testkit/apitest"
	"github.com/punt/punt/node/internal/testkit/nodetest"
	"github.com/punt/punt/rpc/api"
)

func longLink(size int) string {
	return `{"long_url":"https://example.com/` + strings.Repeat("x", size) + `"}`
}

func largeRequestsShareABudget(t *testing.T, admin apitest.Client) {
	const batch, create = "POST /api/v1/links:batch", "POST /api/v1/links"
	greedy, large := admin.NewUser("greedy", "editor", 0), longLink(30_000)
	greedy.Do(create, large).Want(201)
	upload, status := announce(t, greedy, batch, api.MaxBatchBody)
	if status != http.StatusContinue {
		t.Fatalf("the first batch: %d", status)
	}

	// Each of these waits for memory in vain, so they run side by side. They come in two waves, because a scan keeps its
	// turn while it waits, and a user's fifth scan would be refused for lack of a turn instead. Every list must hold the large
	// link, whether or not the small create beside it comes first.
	oneLink, refused := `{"links":[`+large+`]}`, 0
	for _, wave := range []map[string]string{
		{batch: oneLink, "POST /rest/v3/short-urls": large, "GET /api/v1/links": "", "GET /api/v1/export": ""},
		{
			"POST /rest/v2/short-urls": `{"longUrl":"https://example.com/x","findIfExists":true}`, "GET /rest/v3/short-urls": "",
			"GET /yourls-api.php?action=stats&filter=last&limit=10&signature=" + greedy.Key: "",
		},
	} {
		replies := make(chan apitest.Reply, len(wave))
		for request, body := range wave {
			go func() { replies <- greedy.Do(request, body) }()
		}
		greedy.Do(create, aLink).Want(201)
		admin.Do(batch, oneLink).Want(200)
		admin.Get("/api/v1/links?user=greedy").Want(200)
		for range wave {
			(<-replies).Want(503, "Retry-After: 1").Mentions(503, "this node is overloaded", "memory")
		}
		refused += len(wave)
	}
	admin.Get("/-/metrics").Mentions(200, fmt.Sprintf(`punt_admission_refusals_total{resource="memory"} %d`, refused))

	upload.Close()
	nodetest.Eventually(t, "there is room again", func() bool { return greedy.Do(batch, oneLink).Status == 200 })
}

func workCostsTokens(t *testing.T, admin apitest.Client) {
	// Long links count as 30 records each, so a search through these reads a little over 3,000.
	admin.Do("POST /api/v1/links:batch", `{"links":[`+strings.Repeat(longLink(30_000)+",", 99)+longLink(30_000)+`]}`).Want(200)
	for i, c := range []struct {
		role, request, body string
		least, most         int
	}{
		{"viewer", "GET /api/v1/links?limit=1&tag=none", "", 1, 1},
		{"viewer", "GET /api/v1/links?q=nomatch", "", 4, 6},
		{"editor", "POST /api/v1/links", longLink(20_000), 2, 2},
		{"editor", "POST /api/v1/links", `{"long_url":"https://example.com/","password":"secret"}`, 6, 6},
	} {
		// At this rate a token takes 1,000 seconds, so Retry-After shows how many were spent.
		user := admin.NewUser(fmt.Sprint("worker", i), c.role, 0.001)
		if reply := user.Do(c.request, c.body); reply.Status/100 != 2 {
			t.Fatal(reply)
		}
		var seconds int
		_, _ = fmt.Sscan(user.Get("/api/v1/users/me").Want(429).Header.Get("Retry-After"), &seconds)
		if spent := (seconds + 999) / 1000; spent < c.least || spent > c.most {
			t.Errorf("%s cost %d tokens, want %d to %d", c.request, spent, c.least, c.most)
		}
	}
}
