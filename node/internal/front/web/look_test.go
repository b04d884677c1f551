package web_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/punt/punt/rpc/api"
)

var (
	screenshots = flag.String("screenshots", "", "a directory for a picture of every page")
	pictures    = flag.String("pictures", "", "save only the pictures that match this regular expression, such as links-desktop-light")
)

// testEveryPage looks at each page, empty and full.
func testEveryPage(t *testing.T, s *site) {
	b := newTab(t, s.browser, s.URLs[0])
	b.open("")
	b.look("sign-in")
	b.enter(s.Key)
	for name, page := range map[string]string{
		"links": "", "overview": "overview", "events": "events", "users": "users", "domains": "domains", "webhooks": "webhooks",
	} {
		b.open(page)
		if b.text(".empty p") == "" {
			t.Errorf("the empty %s page says nothing", name)
		}
		b.look("empty-" + name)
	}

	fillCluster(t, s)
	defer func() {
		must(s.admin.EditSettings(t.Context(), api.SettingsPatch{BaseURL: api.Null[string]()}))(t)
	}()
	for name, page := range map[string]string{
		"links": "", "created": "?code=webinar", "overview": "overview", "link": "link?code=spring", "link-week": "link?code=spring&period=week",
		"link-unvisited": "link?code=press-kit", "edit": "edit?code=press-kit", "import": "import", "keys": "keys",
		"users": "users", "user": "user?name=marketing", "domains": "domains", "domain": "domain", "settings": "settings",
		"cluster": "cluster", "teams": "teams", "team": "team", "invite": "invite?name=marketing",
		"link-year": "link?code=spring&period=year",
	} {
		b.open(page)
		b.wantStatus(200)
		b.look(name)
	}
	b.open("link?code=spring")
	b.wantPart(".shares", "Netherlands")
	b.wantPart(".shares", "news.example")
	b.wantPart(".shares", "Mobile")
	if bars := eval[int](b, `document.querySelectorAll('.plot rect:not([y="100%%"])').length`); bars < 25 {
		t.Errorf("the chart has %d bars for a month of visits", bars)
	}
	b.open("overview?window=day")
	b.want("[aria-label=Links] .name", "spring")

	lookAtEvents(t, s, b)
	lookAtLinkEvents(t, s, b)
	b.open("nowhere")
	b.wantStatus(404)
	b.look("no-page")
	for name, code := range map[string]string{"home": "", "not-found": "nothing", "expired": "winter", "preview": "docs+"} {
		b.visit(code)
		b.look("visitor-" + name)
	}
}

// look fails if the page is wider than the screen or is not accessible, and saves its pictures if asked to.
func (b *tab) look(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		name, scheme  string
		width, height int64
		audited       bool
	}{
		{"phone", "dark", 375, 740, false}, {"phone", "light", 375, 740, true},
		{"tablet", "dark", 1024, 768, false}, {"tablet", "light", 1024, 768, false},
		{"desktop", "dark", 1280, 800, true}, {"desktop", "light", 1280, 800, true},
	} {
		picture := name + "-" + screen.name + "-" + screen.scheme
		save := *screenshots != "" && regexp.MustCompile(*pictures).MatchString(picture)
		if screen.scheme == "dark" && !screen.audited && !save {
			continue // Colours do not change the layout.
		}
		b.do(chromedp.EmulateViewport(screen.width, screen.height))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		})
		b.check(err)
		if width := eval[int64](b, `document.documentElement.scrollWidth`); width > screen.width {
			b.t.Errorf("%s is %d pixels wide on a %s", name, width, screen.name)
		}
		if screen.audited {
			for _, violation := range b.audit(screen.scheme == "dark") {
				b.t.Errorf("%s: %s", picture, violation)
			}
		}
		if save {
			b.check(os.WriteFile(filepath.Join(*screenshots, picture+".png"), run(b, chromedp.FullScreenshot(100)), 0o644))
		}
	}
	const nameless = `[...document.querySelectorAll("a, button, select, textarea, input:not([type=hidden])")]
		.filter(e => !(e.ariaLabel || e.labels?.length || e.matches("a, button") && e.textContent.trim())).map(e => e.outerHTML)`
	if controls := eval[[]string](b, nameless); len(controls) > 0 {
		b.t.Errorf("%s has controls without a name: %s", name, controls)
	}
}

// axe is the source of axe-core, or "" if it is not installed.
var axe = sync.OnceValue(func() string {
	source, _ := os.ReadFile("testdata/node_modules/axe-core/axe.min.js")
	return string(source)
})

// audit returns the serious and critical violations that axe-core finds, by all its rules or only by those on colours.
func (b *tab) audit(onlyColours bool) []string {
	b.t.Helper()
	if axe() == "" {
		return nil // testAxeIsWatching says so.
	}
	if !eval[bool](b, `"axe" in window`) {
		eval[bool](b, "%s; true", axe())
	}
	return eval[[]string](b, `axe.run({preload: false, resultTypes: ["violations"], runOnly: %t ? ["color-contrast", "link-in-text-block"] : undefined})
		.then(({violations}) => violations.filter(v => ["serious", "critical"].includes(v.impact))
		.flatMap(v => v.nodes.map(node => v.id + " at " + node.html + ": " + node.failureSummary)))`, onlyColours)
}

// testAxeIsWatching shows that look would notice a violation.
func testAxeIsWatching(t *testing.T, s *site) {
	if axe() == "" {
		t.Skip("skipping the accessibility checks on every page: axe-core is not installed; `make test` installs it with npm")
	}
	b := newTab(t, s.browser, s.URLs[0])
	b.open("")
	eval[bool](b, `document.querySelector("h1").style.color = "#eee", document.querySelector("img").removeAttribute("alt"), true`)
	if all, colours := b.audit(false), b.audit(true); len(all) != 2 || len(colours) != 1 {
		t.Errorf("for faint text and an image without a name, axe-core finds %q, and by colours %q", all, colours)
	}
}

// fillCluster gives the cluster a small team's links, and a month of visits to one of them.
func fillCluster(t *testing.T, s *site) {
	const day = 24 * time.Hour
	s.addUser(t, "marketing", api.RoleEditor)
	s.addUser(t, "support", api.RoleCreator)
	must(s.admin.EditSettings(t.Context(), api.SettingsPatch{BaseURL: api.Some("https://go.example")}))(t)
	must(s.admin.CreateDomain(t.Context(), api.Domain{Host: "shop.example", RootRedirect: "https://store.example.com/"}))(t)
	var records []api.Record
	for _, l := range []struct {
		domain, code, target, title, tags, user string
		days                                    time.Duration
		visits                                  uint64
	}{
		{"", "webinar", "events.example.org/2027/scaling-postgres/register?utm_source=newsletter", "January webinar", "events newsletter", "marketing", 1, 312},
		{"", "Xk4mQ2b", "help.example.com/articles/360041-reset-two-factor-authentication", "", "", "support", 3, 48},
		{"shop.example", "gift", "store.example.com/collections/gift-cards?ref=qr-poster", "Poster QR code", "print", "marketing", 9, 1873},
		{"", "jobs", "careers.example.com/openings", "We are hiring", "social", "admin", 16, 967},
		{"", "spring", "www.example.com/launch/spring-collection?utm_campaign=spring", "Spring launch", "campaign social", "marketing", 29, 0},
		{"", "docs", "docs.example.com/getting-started", "Getting started", "docs", "support", 75, 24518},
		{"", "winter", "www.example.com/sale/winter", "Winter sale", "campaign", "marketing", 340, 8204},
	} {
		records = append(records, api.Record{
			Domain: l.domain, ShortCode: l.code, LongURL: "https://" + l.target, Title: l.title, Tags: strings.Fields(l.tags),
			User: l.user, CreatedAt: new(time.Now().Add(-l.days * day)), Visits: l.visits,
		})
	}
	records[len(records)-1].ExpiresAt = new(time.Now().Add(-300 * day))
	if reply := must(s.admin.Import(t.Context(), records, api.ImportQuery{}))(t); reply.Added != len(records) {
		t.Fatalf("importing the links: %+v", reply)
	}
	s.addLink(t, api.NewLink{
		ShortCode: "press-kit", LongURL: "https://files.example.net/press/2027-kit.zip", Title: "Press kit", User: "marketing",
		Password: "embargo", TTL: "14d",
	})

	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[min(random.IntN(len(from)), random.IntN(len(from)))] }
	const visits = 900
	for i := range visits {
		s.clock.ago.Store(int64(float64(28*day) * (1 - float64(i)/visits) * (0.8 + 0.2*random.Float64())))
		s.visit(t, "spring",
			"Referer", pick("https://news.example/item", "", "https://social.example/", "https://mail.example/", "https://blog.example.org/"),
			"X-Forwarded-For", pick("10.0.0.1", "100.64.0.1", "192.0.2.1"),
			"User-Agent", pick(
				"Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1",
				"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36",
				"Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0", "curl/8.5.0"))
	}
	s.clock.ago.Store(0)
	s.waitForVisits(t, "spring", visits)
}
