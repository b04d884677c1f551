package links_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/punt/punt/node"
	"github.com/punt/punt/node/internal/testkit/linkstest"
	"github.com/punt/punt/rpc/api"
)

func teams(_ *testing.T, admin client) {
	ann, annsName := admin.User("editor")
	bo, bosName := admin.User("editor")
	stranger, _ := admin.User("editor")
	admin.Send("POST /api/v1/teams", fmt.Sprintf(`{"name": "ops", "members": [%q, %q]}`, annsName, bosName)).Want(201)
	ann.Create("ops1", `"team": "ops"`, `"tags": ["x"]`)
	bo.Create("ops2", `"team": "ops"`, `"tags": ["x"]`)
	bo.Create("bos", `"tags": ["x"]`)
	ann.Create("anns", `"tags": ["x"]`)
	stranger.Post(request("", `"team": "ops"`)).Mentions(403, "team: ")
	admin.Post(request("", `"team": "nobody"`)).Mentions(400, "team: there is no team")

	ann.Send("GET /api/v1/links", "").Lists("short_code", "anns ops2 ops1")
	ann.Send("GET /api/v1/links?team=ops", "").Lists("short_code", "ops2 ops1")
	ann.Send("GET /api/v1/export?user="+bosName, "").Lists("short_code", "ops2")
	ann.Send("GET /api/v1/tags", "").Mentions(200, `"name":"x","links":3`)
	stranger.Send("GET /api/v1/links?team=ops", "").Lists("short_code", "")

	// A member who could take a link would keep it after leaving the team.
	ann.Send("PATCH /api/v1/links/ops2", `{"title": "shared"}`).Want(200)
	ann.Send("PATCH /api/v1/links/ops2", `{"user": null}`).Mentions(403, "user: ")
	admin.Send("PATCH /api/v1/teams/ops", fmt.Sprintf(`{"members": [%q]}`, bosName)).Want(200)
	for i := range 3 {
		ann.On(i).Send("GET /api/v1/links/ops2", "").Want(404)
	}
	ann.Send("PATCH /api/v1/links/ops1", `{"title": "still mine"}`).Mentions(200, `"team":"ops"`)

	// A team shares its trash, and a revert leaves the team as it is.
	ann.Send("DELETE /api/v1/links/ops1", "").Want(204)
	ann.Send("DELETE /api/v1/links/anns", "").Want(204)
	bo.Send("GET /api/v1/links?deleted=true", "").Lists("short_code", "ops1")
	bo.Send("GET /api/v1/links?deleted=true&search=ops&team=ops", "").Lists("short_code", "ops1")
	bo.Send("PATCH /api/v1/links/ops2", `{"team": null}`).Want(200)
	bo.Send("POST /api/v1/history/ops2", `{"version": 1}`).Mentions(200, `"team":""`)
}

func directory(_ *testing.T, admin client) {
	owner, name := admin.User("editor")
	reader, _ := admin.User("creator")
	for code, fields := range map[string]string{
		"dir-unlisted": `"unlisted": true`, "dir-protected": `"password": "x"`, "dir-limited": `"max_visits": 5`,
		"dir-scheduled": `"starts_at": "` + admin.Cluster.In(time.Hour) + `"`, "dir-deleted": `"title": ""`, "dir-expired": `"title": ""`,
	} {
		owner.Create(code, fields)
	}
	owner.Send("DELETE /api/v1/links/dir-deleted", "").Want(204)
	owner.Send("PATCH /api/v1/links/dir-expired", `{"expires_at": "2001-01-01T00:00:00Z"}`).Want(200)
	owner.Post(`{"short_code": "dir-blocked", "long_url": "https://unwanted.example/"}`).Want(201)
	admin.Create("dir-disabled", `"disabled": "spam"`)
	admin.Send("POST /api/v1/import", request("dir-open", `"visits": 7`, `"used_visits": 7`, `"user": "`+name+`"`)).Mentions(200, `"added":1`)
	reader.Send("GET /api/v1/links/dir-open", "").Want(404)

	admin.Set(`"directory": true, "blocked_hosts": ["unwanted.example"]`)
	for _, query := range []string{"search=dir-", "q=dir-", "user=" + name} {
		reader.Send("GET /api/v1/links?"+query, "").Lists("short_code", "dir-open").Mentions(200, `"visits":0`)
	}
	for _, code := range strings.Fields("unlisted protected limited scheduled deleted expired blocked disabled") {
		reader.Send("GET /api/v1/links/dir-"+code, "").Want(404)
		reader.Send("GET /api/v1/links?search=/dir-"+code, "").Lists("short_code", "")
	}
	reader.Send("GET /api/v1/links/dir-open", "").Mentions(200, `"visits":0`)
	for _, route := range []string{"links?directory=false", "links?deleted=true", "export"} {
		reader.Send("GET /api/v1/"+route, "").Lists("short_code", "")
	}
	owner.Send("GET /api/v1/links/dir-open", "").Mentions(200, `"visits":7`)
}

func search(_ *testing.T, admin client) {
	user, _ := admin.User("editor")
	user.Post(`{"short_code": "idn", "long_url": "https://e.example/straße", "title": "Quarterly Zebra report", "tags": ["Press"]}`).Want(201)
	user.Post(`{"short_code": "idn", "domain": "other.example", "long_url": "https://bücher.example/idn", "external_id": "A-17"}`).Want(201)
	const first, second = "https://e.example/stra%C3%9Fe", "https://xn--bcher-kva.example/idn"
	for text, want := range map[string]string{
		"http://short.example/idn": first, "https://SHORT.example/idn+?x=1": first, "short.example/idn": first, " /idn ": first,
		"straße": first, "https://e.example/stra%C3%9Fe": first, "report QUARTERLY": first, "press zebra": first,
		"other.example/idn": second, "Bu\u0308cher.example/idn": second, "a-17": second, "idn": second + " " + first,
		"zebra bücher": "", "elsewhere.example/idn": "",
	} {
		user.Send("GET /api/v1/links?search="+url.QueryEscape(text), "").Lists("long_url", want)
		user.Send("GET /api/v1/export?search="+url.QueryEscape(text), "").Lists("long_url", want)
	}
	user.Send("GET /api/v1/links?search=/idn&domain=other.example", "").Lists("long_url", second)
	user.Send("GET /api/v1/links?search=/idn&tag=other", "").Lists("long_url", "")
	user.Send("GET /api/v1/links?q=report+quarterly", "").Lists("long_url", "")
	user.Send("GET /api/v1/links?search="+strings.Repeat("a+", 33), "").Mentions(400, "search: has more than 32 words")
}

func TestOneSearchFindsLinksThatAreTooOldForAPageOfQ(t *testing.T) {
	t.Parallel()
	// Under the race detector, Pebble records a stack trace for each read, so a full scan takes seconds.
	admin := linkstest.Start(t, 1, func(_ int, c *node.Config) { c.Groups, c.TimeScale = 2, 10 }).Admin(t)
	for _, code := range []string{"old1", "old2", "old3"} {
		admin.Create(code, `"title": "Zebra"`)
	}
	for range 9 {
		admin.Send("POST /api/v1/links:batch", `{"links": [`+strings.Repeat(request("")+",", api.MaxBatch-1)+request("")+`]}`).Want(200)
	}
	admin.Create("new", `"title": "Zebra"`)
	admin.Send("GET /api/v1/links?q=zebra", "").Lists("short_code", "new")
	admin.Send("GET /api/v1/links?search=zebra", "").Lists("short_code", "new old3 old2 old1").Mentions(200, `"next":null`)
	next := admin.Send("GET /api/v1/links?search=zebra&limit=2", "").Lists("short_code", "new old3").Text("next")
	admin.Send("GET /api/v1/links?search=zebra&limit=2&cursor="+next, "").Lists("short_code", "old2 old1").Mentions(200, `"next":null`)
}
