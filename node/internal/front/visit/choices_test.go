package visit_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/punt/punt/node/internal/testkit/apitest"
	"github.com/punt/punt/node/internal/testkit/nodetest"
	"github.com/punt/punt/rpc/api"
)

// The cases in this file are in the table of TestBothPorts.

const (
	iPhone = "User-Agent: Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1"
	tablet = "User-Agent: Mozilla/5.0 (Linux; Android 14; SM-X710) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36"
	// The database of countries has this address in Japan.
	fromJapan = "X-Forwarded-For: 64.0.0.1"
	links     = "/api/v1/links/"
)

// rule returns a rule that leads to target(name).
func rule(name, conditions string) string {
	return fmt.Sprintf(`{"if": {%s}, "long_url": %q}`, conditions, target(name))
}

func rulesField(rules ...string) string { return `"rules": [` + strings.Join(rules, ", ") + "]" }

func rulesChoose(t *testing.T, admin, visitor client) {
	admin.Create("choose", `"forward_query": true`, rulesField(
		rule("poster", `"query": {"from": "a poster", "id": null}`), rule("ios", `"os": ["iOS"]`),
		rule("tablet", `"device": ["tablet"], "browser": ["chrome"]`), rule("german", `"country": ["jp"], "language": ["de"]`),
		rule("office", `"ip": ["192.0.2.0/24"]`), rule("later", `"from": "`+admin.Cluster.In(time.Hour)+`"`),
	))
	const unknown = "X-Forwarded-For: 198.51.100.1"
	for want, headers := range map[string][]string{
		"ios": {iPhone, fromJapan, "Accept-Language: de"}, "tablet": {tablet}, "german": {browser, fromJapan, "Accept-Language: de-AT,en;q=0.5"},
		"office": {browser, "X-Forwarded-For: 192.0.2.9"}, "choose": {browser, fromJapan, "Accept-Language: en,de;q=0.9"},
	} {
		visitor.Send("GET /choose", "", headers...).LeadsTo(target(want))
	}
	visitor.Send("GET /choose", "", browser, fromJapan, "Accept-Language: en;q=0.5,de").LeadsTo(target("german"))
	visitor.Send("GET /choose", "", browser, fromJapan, "Accept-Language: de;q=0").LeadsTo(target("choose"))
	visitor.Send("GET /choose?id=7&from=a+poster", "", iPhone).LeadsTo(target("poster?id=7&from=a+poster"))
	visitor.Send("GET /choose+", "", iPhone).Mentions(200, target("ios"))
	admin.Cluster.Advance(time.Hour)
	visitor.Send("GET /choose", "", browser, unknown).LeadsTo(target("later"))

	admin.Create("split", `"rules": [{"share": 50, "long_url": "https://e.example/b"}]`)
	sides := map[string]int{}
	for i := range 40 {
		address := fmt.Sprint("192.0.2.", i)
		trial := apitest.Decode[api.Trial](admin.Send("GET /api/v1/try/split?user_agent=A&ip="+address, "").Want(200))
		visitor.Send("GET /split", "", "User-Agent: A", "X-Forwarded-For: "+address).LeadsTo(trial.Outcomes[0].LongURL)
		sides[trial.Outcomes[0].LongURL]++
	}
	if len(sides) != 2 {
		t.Errorf("the visitors went to %v", sides)
	}
}

func anyBlockedTargetBlocksTheLink(_ *testing.T, admin, visitor client) {
	fields := map[string]string{
		"rules[0].long_url": `"rules": [{"if": {"os": ["ios"]}, "long_url": "https://worse.example/"}]`,
		"fallback_url":      `"fallback_url": "https://worse.example/", "starts_at": "2090-01-01T00:00:00Z"`,
	}
	codes := map[string]string{}
	for name, field := range fields {
		codes[name] = admin.Create("", field).ShortCode
	}
	admin.Post(`{"short_code": "pages", "long_url": "https://pages.example/", "forward_path": true}`).Want(201)
	admin.Set(`"blocked_hosts": ["worse.example", "pages.example/bad"]`)
	for name, code := range codes {
		visitor.Send("GET /"+code, "", iPhone).Want(404)
		admin.Send("GET "+links+code, "").Has(200, `{"state": "blocked"}`)
		admin.Post(`{"long_url": "https://e.example/", `+fields[name]+`}`).Has(400, `{"code": "invalid_url", "field": "`+name+`"}`)
	}
	visitor.Send("GET /pages/good", "").LeadsTo("https://pages.example/good")
	visitor.Send("GET /pages/%62ad/kit", "").Want(404)
}

func fallbacks(t *testing.T, admin, visitor client) {
	const fallback = `"fallback_url": "https://e.example/over"`
	admin.Create("offer", fallback, `"max_visits": 1`, `"starts_at": "`+admin.Cluster.In(time.Hour)+`"`, `"redirect_status": 301`)
	admin.Create("ends", fallback, `"ttl": "1h"`, `"password": "tulip"`)
	visitor.Send("GET /offer", "", browser).Want(302).LeadsTo(target("over")).WantHeader("Cache-Control", "no-store")
	admin.Cluster.Advance(time.Hour)
	visitor.Send("GET /offer", "", browser).Want(301).WantHeader("Location", target("offer"))
	for _, code := range []string{"offer", "ends"} {
		visitor.Send("GET /"+code, "", browser).LeadsTo(target("over"))
		visitor.Send("POST /"+code, "password=tulip", form).Want(303).WantHeader("Location", target("over"))
		visitor.Send("GET /"+code+"+", "").Mentions(200, target("over")).Without(target(code))
	}
	admin.Send("PATCH "+links+"ends", `{"disabled": "spam"}`).Want(200)
	visitor.Send("GET /ends", "").Want(410)
	nodetest.Eventually(t, "the visits are recorded", func() bool {
		listed := admin.Send("GET /api/v1/visits?code=offer", "").Want(200).Body
		return strings.Count(listed, `"rule":-1`) == 3 && strings.Count(listed, `"rule":0`) == 1
	})
	admin.Send("GET "+links+"offer", "").Has(200, `{"visits": 1, "bots": 0, "state": "used_up"}`)
}

func forwardedPaths(_ *testing.T, admin, visitor client) {
	const forward = `"forward_path": true`
	admin.Create("jira", forward, `"forward_query": true`, rulesField(rule("app/%s/view", `"os": ["ios"]`)))
	admin.Create("jira/plain")
	admin.Create("jira/old", forward)
	admin.Create("jira/locked", forward, `"confirm": true`)
	for path, want := range map[string]string{
		"/jira": "jira", "/jira/": "jira", "/jira).": "jira", "/jira/ABC-123?x=1": "jira/ABC-123?x=1", "/jira/a%2Fb/c++": "jira/a%2Fb/c++",
		"/jira/Go_(game)": "jira/Go_(game)", "/jira/dir/": "jira/dir/", "/jira/a%20%C3%BC%3F": "jira/a%20%C3%BC%3F",
		"/jira/plain/more": "jira/plain/more", "/jira/old/1": "jira/old/1",
	} {
		visitor.Send("GET "+path, "").LeadsTo(target(want))
	}
	for _, path := range []string{"/jira/ABC-1", "/jira/plain/more"} {
		visitor.Send("GET "+path, "", iPhone).LeadsTo(target("app" + strings.TrimPrefix(path, "/jira") + "/view"))
	}
	for _, path := range []string{"/jira/plain", "/jira/old/1"} {
		visitor.Send("GET "+path, "", iPhone).LeadsTo(target(path[1:]))
	}
	visitor.Send("GET /jira/locked/7", "").Mentions(200, "<form")
	visitor.Send("POST /jira/locked/7", "").Want(303).WantHeader("Location", target("jira/locked/7"))
	for _, path := range []string{"/jira/..", "/jira/../x", "/jira/a/%2e%2e", "/jira/%252e%252e/x", `/jira/a\b`, "/jira/a%5Cb", "/jira//other.example"} {
		visitor.Send("GET "+path, "").Mentions(400, "cannot be forwarded")
	}
	admin.Send("PATCH "+links+"jira/old", `{"disabled": "spam"}`).Want(200)
	visitor.Send("GET /jira/old/1", "").Want(410)
	for _, code := range []string{"jira/plain", "jira/old"} {
		admin.Send("DELETE "+links+code, "").Want(204)
	}
	for _, path := range []string{"/jira/plain", "/jira/old", "/jira/old/1", "/jirax/1"} {
		visitor.Send("GET "+path, "").Want(404)
	}
	admin.Send("DELETE "+links+"jira/old?release=true", "").Want(204)
	visitor.Send("GET /jira/old/1", "", iPhone).LeadsTo(target("app/old/1/view"))
}

func forwardedMethods(_ *testing.T, admin, visitor client) {
	admin.Create("hook", `"redirect_status": 307`, `"forward_method": true`, `"forward_path": true`)
	admin.Create("no-hook", `"redirect_status": 307`)
	large := "a=" + strings.Repeat("b", 100_000)
	for _, method := range []string{"GET", "POST", "PUT", "DELETE", "PROPFIND"} {
		for _, body := range []string{"", "%zz", large} {
			visitor.Send(method+" /hook/a", body, form).Want(307).WantHeader("Location", target("hook/a"))
		}
	}
	visitor.Send("PUT /hook", "{}").Want(307)
	visitor.Send("POST /no-hook", "").Want(303)
	visitor.Send("POST /no-hook", large, form).Mentions(400, "too large")
	for _, path := range []string{"/no-hook", "/unknown", "/", "/robots.txt"} {
		visitor.Send("PUT "+path, "").Want(405)
	}
}

func confirmStopsScanners(_ *testing.T, admin, visitor client) {
	admin.Create("mailed", `"confirm": true`, `"max_visits": 1`)
	for _, agent := range []string{browser, "User-Agent:", chatApp} {
		visitor.Send("GET /mailed", "", agent).Mentions(200, `<form method="post">`).Without("e.example")
	}
	visitor.Send("POST /mailed", "", browser).Want(303).WantHeader("Location", target("mailed"))
	admin.Create("asks", `"confirm": true`)
	visitor.Send("GET /asks", "", browser).Mentions(200, "<form").Without("limited number")
}

func cards(_ *testing.T, admin, visitor client) {
	const card = `"card": {"title": "\"><script>", "description": "Half price", "image": "https://img.example/a.png?b&c"}`
	tags := []string{`og:title" content="&#34;&gt;&lt;script&gt;"`, `og:description" content="Half price"`, `og:image" content="https://img.example/a.png?b&amp;c"`}
	admin.Create("carded", card, `"cache_seconds": 60`)
	visitor.Send("GET /carded", "", chatApp).Mentions(200, tags...).Mentions(200, target("carded")).WantHeader("Cache-Control", "no-store")
	for _, headers := range [][]string{{browser}, {browser, "Sec-Purpose: prefetch"}, {"User-Agent: Mozilla/5.0 (compatible; Googlebot/2.1)"}} {
		visitor.Send("GET /carded", "", headers...).LeadsTo(target("carded"))
	}
	for _, guard := range []string{`"max_visits": 1`, `"password": "tulip"`, `"confirm": true`} {
		visitor.Send("GET /"+admin.Create("", card, guard).ShortCode, "", chatApp).Mentions(200, tags...).Without("e.example")
	}
	admin.Send("PATCH "+links+"carded", `{"card": {"title": null}}`).Has(200, `{"card": {"title": "", "description": "Half price"}}`)
	admin.Set(`"blocked_hosts": ["img.example"]`)
	visitor.Send("GET /carded", "", chatApp).Mentions(200, "Half price").Without("img.example")
}

func anyCase(_ *testing.T, admin, visitor client) {
	const host, on = "Host: go.example", `"domain": "go.example"`
	admin.Send("POST /api/v1/domains", `{"host": "go.example"}`).Want(201)
	for _, code := range []string{"payroll", "Twin", "twin", "gone", "wiki/Own", "café"} {
		admin.Create(code, on)
	}
	admin.Create("wiki", on, `"forward_path": true`)
	admin.Create("lower")
	admin.Send("DELETE "+links+"gone?domain=go.example", "").Want(204)
	visitor.Send("GET /Payroll", "", host).Want(404)

	admin.Send("PATCH /api/v1/domains/go.example", `{"ignore_case": true}`).Has(200, `{"ignore_case": true}`)
	for path, want := range map[string]string{
		"/PayRoll.": "payroll", "/Twin": "Twin", "/twin": "twin", "/WIKI/Page": "wiki/Page", "/wiki/own": "wiki/Own", "/CAF%C3%A9": "caf%C3%A9",
	} {
		visitor.Send("GET "+path, "", host).LeadsTo(target(want))
	}
	for _, path := range []string{"/TWIN", "/Gone", "/CAF%C3%89"} {
		visitor.Send("GET "+path, "", host).Want(404).Without("Capital")
	}
	for _, code := range []string{"PAYROLL", "Gone"} {
		request := fmt.Sprintf(`{"long_url": "https://e.example/", "short_code": %q, %s}`, code, on)
		admin.Post(request).Has(409, `{"code": "code_taken"}`)
		admin.Send("POST /api/v1/import?dry_run=true", request).Has(200, `{"refused": 1}`)
	}
	admin.User("editor", `"namespaces": ["people"]`)
	outsider, _ := admin.User("editor")
	outsider.Post(`{"long_url": "https://e.example/", "short_code": "People", ` + on + `}`).Want(403)

	visitor.Send("GET /Lower", "").Want(404)
	admin.Set(`"ignore_case": true`)
	visitor.Send("GET /Lower", "").LeadsTo(target("lower"))
}

func files(_ *testing.T, admin, visitor client) {
	const association, host = "/.well-known/apple-app-site-association", "Host: app.example"
	visitor.Send("GET /robots.txt", "").Want(404)
	admin.Set(`"files": {"robots.txt": "User-agent: *\n", "/.well-known/a.html": "<script>alert(1)</script>"}`)
	admin.Send("POST /api/v1/domains", `{"host": "app.example", "files": {"`+association+`": "{\"applinks\": {}}"}}`).Want(201)
	visitor.Send("GET /robots.txt", "").Mentions(200, "User-agent: *\n")
	visitor.Send("GET /.well-known/a.html", "").Want(200).WantHeader("Content-Type", "text/plain; charset=utf-8").WantHeader("X-Content-Type-Options", "nosniff")
	visitor.Send("GET "+association, "", host).Is(200, `{"applinks": {}}`).WantHeader("Content-Type", "application/json")
	visitor.Send("GET "+association, "").Want(404)
	visitor.Send("GET /robots.txt", "", host).Want(404)
	admin.Send("PATCH /api/v1/settings", `{"files": {".well-known/a.html": null}}`).Want(200)
	visitor.Send("GET /.well-known/a.html", "").Want(404)
	visitor.Send("HEAD /robots.txt", "").Want(200)
}

func otherSchemes(_ *testing.T, admin, visitor client) {
	const call = `{"long_url": "TEL:+31201234567", "short_code": "call"}`
	admin.Post(call).Has(400, `{"code": "invalid_url"}`)
	admin.Set(`"allowed_schemes": ["tel", "my-app"], "anonymous_create": true`)
	admin.Post(call).Want(201)
	admin.Create("opens", `"forward_path": true`, `"rules": [{"if": {"os": ["ios"]}, "long_url": "my-app://items"}]`)
	admin.With("").Post(`{"long_url": "tel:+31201234567"}`).Has(400, `{"code": "invalid_url"}`)
	for _, target := range []string{"tel:1", "my-app://items/%s", "my-app:///items"} {
		admin.Post(`{"forward_path": true, "long_url": "`+target+`"}`).Has(400, `{"code": "invalid_url"}`)
	}
	visitor.Send("GET /call", "").LeadsTo("tel:+31201234567")
	visitor.Send("GET /call+", "").Mentions(200, `href="tel:`)
	visitor.Send("GET /opens/7", "", iPhone).LeadsTo("my-app://items/7")
	admin.Send("PATCH /api/v1/settings", `{"remove_allowed_schemes": ["tel"]}`).Has(200, `{"allowed_schemes": ["my-app"]}`)
	visitor.Send("GET /call", "").Want(404)
	admin.Send("GET "+links+"call", "").Has(200, `{"state": "blocked"}`)
}
