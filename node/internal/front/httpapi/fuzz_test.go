package httpapi_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/punt/punt/node"
	"github.com/punt/punt/node/internal/testkit/apitest"
	"github.com/punt/punt/node/internal/testkit/nodetest"
)

const aLinkWithRules = `{"long_url":"https://example.com/%s","short_code":"a","tags":["t"],"forward_path":true,"fallback_url":"https://example.com/f",
	"card":{"title":"A"},"rules":[{"share":50.5,"long_url":"https://example.com/b","if":{"os":["ios"],"language":["de"],"ip":["10.0.0.0/8"],
	"query":{"a":null,"b":"c"},"from":"2020-01-01T00:00:00+02:00"}}]}`

// startFuzzed starts a node with the link "a", and returns a way to its admin's client. The node has long time-outs, so
// that a busy machine causes no election.
func startFuzzed(f *testing.F) func(*testing.T) apitest.Client {
	admin := apitest.Admin(f, nodetest.Start(f, 1, func(_ int, c *node.Config) { c.Groups, c.TimeScale = 1, 4 }))
	admin.Do("POST /api/v1/links", aLinkWithRules).Want(http.StatusCreated)
	admin.Get("/a", "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0").Want(http.StatusFound)
	return func(t *testing.T) apitest.Client {
		client := admin
		client.T = t
		return client
	}
}

// FuzzQuery covers the parameters of the routes that only read. No query may be the node's own fault.
func FuzzQuery(f *testing.F) {
	seeds := []string{
		"/api/v1/report?by=day&tz=Europe/Berlin&from=2020-01-31&to=2999-01-31T00:00:00Z&format=csv&limit=5",
		"/api/v1/visits?code=a&tag=t&device=mobile&country=NL&limit=1&cursor=",
		"/api/v1/events?type=link.*,user.created&limit=2&cursor=now",
		"/api/v1/links?search=a+b&external_id=1&deleted=false&team=&directory=false",
		"/api/v1/stats/a?step=hour&from=2020-01-31T00:00:00Z&to=2020-02-01T00:00:00Z",
		"/api/v1/try/a?os=ios&language=de-AT&ip=10.0.0.1&query=a%26b%3Dc&path=x/y&time=2030-01-31T00:00:00Z",
		"/api/v1/qr/a?size=64&margin=1&color=123&background=fff&level=q&format=svg",
		"/api/v1/tags?cursor=t",
		"/rest/v3/short-urls?tags[]=t&tagsMode=all&orderBy=visits-DESC&page=1&itemsPerPage=5&startDate=2020-01-31T00:00:00Z",
		"/rest/v3/short-urls/a/visits?page=1&itemsPerPage=5&excludeBots=1&endDate=2999-01-31T00:00:00Z",
		"/rest/v3/tags/stats?orderBy=tag-ASC&searchTerm=t&page=1&itemsPerPage=-1",
		"/yourls-api.php?action=stats&filter=top&limit=1&format=jsonp&callback=f&timestamp=1&signature=00000000000000000000000000000000",
	}
	for i, seed := range seeds {
		_, query, _ := strings.Cut(seed, "?")
		f.Add(uint8(i), query)
	}
	admin := startFuzzed(f)
	f.Fuzz(func(t *testing.T, route uint8, query string) {
		path, _, _ := strings.Cut(seeds[int(route)%len(seeds)], "?")
		values, _ := url.ParseQuery(query) // It returns the parameters that it could read.
		values.Del("wait")
		if reply := admin(t).Get(path + "?" + values.Encode()); reply.Status >= http.StatusInternalServerError {
			t.Error(reply)
		}
	})
}

// FuzzLink covers the fields of a link. What an export shows of a link must pass an import's checks.
func FuzzLink(f *testing.F) {
	f.Add(strings.Replace(aLinkWithRules, `"a",`, `"b",`, 1))
	f.Add(`{"long_url":"https://example.com/","external_id":"1","unlisted":true,"confirm":true,"max_visits":2,"disabled":"spam"}`)
	f.Add(`{"long_url":"https://example.com/","forward_method":true,"redirect_status":308,"card":{"description":"a\nb","image":"https://example.com/a.png"}}`)
	admin := startFuzzed(f)
	f.Fuzz(func(t *testing.T, body string) {
		made := admin(t).Do("POST /api/v1/links", body)
		if made.Status >= http.StatusInternalServerError {
			t.Error(made)
		}
		if made.Status != http.StatusCreated {
			return
		}
		exported := admin(t).Get("/api/v1/export").Want(http.StatusOK)
		admin(t).Do("DELETE /api/v1/links/"+url.PathEscape(made.Link().ShortCode)+"?release=true", "").Want(http.StatusNoContent)
		admin(t).Do("POST /api/v1/import?dry_run=true", exported.Body).Has(http.StatusOK, `{"refused":0}`)
	})
}
