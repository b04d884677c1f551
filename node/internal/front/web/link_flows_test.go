package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/punt/punt/rpc/api"
)

// testShorten uses only the keyboard, with and without the clipboard API.
func testShorten(t *testing.T, s *site) {
	key := s.addUser(t, "shortener", api.RoleCreator).Key
	for _, node := range []string{s.URLs[0], "http://" + intranet + ":" + must(url.Parse(s.URLs[0]))(t).Port()} {
		b := s.signIn(t, node, key)
		b.enter("example.com/a page")
		b.wantStatus(http.StatusBadRequest)
		b.want("#long_url[aria-invalid]", "example.com/a page")
		b.wantPart("#long_url-about", "https://")
		b.want(":focus", "Shorten https://example.com/a page")
		b.look("offer")
		b.enter("")

		short := b.text(".handout output")
		if to := s.visit(t, strings.TrimPrefix(short, node+"/")).Header.Get("Location"); to != "https://example.com/a%20page" {
			t.Errorf("%q leads to %q", short, to)
		}
		b.allowCopying()
		b.do(chromedp.KeyEvent("\r"))
		b.waitFor("#announcer", "Copied")
		if pasted := b.clipboard(); pasted != short {
			t.Errorf("copying %q gave %q", short, pasted)
		}

		b.open("")
		b.enter("javascript:alert(1)")
		b.wantStatus(http.StatusBadRequest)
		b.want(".offer", "")
	}
}

func testShortenWithOptions(t *testing.T, s *site) {
	b := s.signInAs(t, "options", api.RoleEditor)
	s.addLink(t, api.NewLink{LongURL: "https://example.com/", ShortCode: "taken"})
	b.want("details[open]", "")
	b.click("summary")
	b.fill("long_url", "https://example.com/sale", "short_code", "taken", "title", "Sale", "tags", "a, b c,", "max_visits", "ten",
		"password", "open sesame", "expires_at", "2099-01-01T05:30", "redirect_status", "307")
	b.follow(".paste button")
	b.wantPart("#max_visits-about", "whole number")
	b.fill("max_visits", "10")
	b.follow(".paste button")
	b.wantStatus(http.StatusConflict)
	b.want(":focus[aria-invalid]", "taken")
	b.want("#expires_at", "2099-01-01T05:30")
	b.look("options")
	b.fill("short_code", "größe")
	b.follow(".paste button")
	b.wantPart(".link .short", "/größe")

	// The browser is five and a half hours ahead of UTC.
	l := s.link(t, "größe")
	if l.Title != "Sale" || !slices.Equal(l.Tags, []string{"a", "b c"}) || l.MaxVisits != 10 || !l.HasPassword ||
		l.RedirectStatus != 307 || !l.ExpiresAt.Equal(time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("the link is %+v", l)
	}
}

func testFindLinks(t *testing.T, s *site) {
	b := s.signInAs(t, "finder", api.RoleEditor)
	must(s.admin.CreateDomain(t.Context(), api.Domain{Host: "find.example"}))(t)
	s.addLink(t, api.NewLink{LongURL: "https://example.com/", ShortCode: "away", Domain: "find.example", Title: "Needle", User: "finder"})
	s.addLink(t, api.NewLink{LongURL: "https://example.com/", ShortCode: "other", Tags: []string{"R&D"}, User: "finder"})
	var many []api.NewLink
	for i := range 30 {
		many = append(many, api.NewLink{LongURL: fmt.Sprint("https://example.com/", i), Tags: []string{"many"}, User: "finder"})
	}
	must(s.admin.CreateLinks(t.Context(), many))(t)
	wantRows := func(n int) {
		t.Helper()
		if rows := strings.Fields(b.text(".link .short")); len(rows) != n {
			t.Fatalf("the list has %q, want %d links", rows, n)
		}
	}

	b.open("")
	wantRows(25)
	b.follow("[rel=next]")
	wantRows(7)
	b.want("[rel=next]", "")
	b.follow(`.tag[href*="R"]`)
	b.want("[name=tag]", "R&D")
	wantRows(1)
	b.fill("tag", "many")
	b.enter("")
	b.follow("[rel=next]")
	wantRows(5)

	b.fill("tag", "", "q", "nEEdle")
	b.enter("")
	b.want(".link .short", "find.example/away")
	b.fill("on", "(default)")
	b.follow(".filters button")
	b.want(".empty h2", "No links match")
	b.fill("q", "", "on", "find.example")
	b.follow(".filters button")
	b.follow(".link .short")
	b.want("h1", "find.example/away")

	for format, start := range map[string]string{"png": "PNG", "svg": "<svg"} {
		if name, image := b.download(`.qr [href$="` + format + `"]`); name != "away."+format || !strings.Contains(image, start) {
			t.Errorf("the QR code is %s, and starts %.40q", name, image)
		}
	}
}

func testEditAndDelete(t *testing.T, s *site) {
	first, second := s.signInAs(t, "rival", api.RoleEditor), s.signIn(t, s.URLs[2], s.Key)
	expiry := time.Date(2099, 1, 1, 0, 0, 59, 0, time.UTC)
	s.addLink(t, api.NewLink{LongURL: "https://example.com/1", ShortCode: "shared", User: "rival", Password: "secret", ExpiresAt: &expiry})
	first.open("edit?code=shared")
	second.open("edit?code=shared")
	second.fill("long_url", "https://example.com/2", "title", "Theirs")
	second.click("#remove_password")
	second.follow(".fields .primary")
	second.want("[role=status].note", "Saved.")

	first.fill("title", "Mine", "tags", "new")
	first.follow(".fields .primary")
	first.wantStatus(http.StatusPreconditionFailed)
	first.want("#long_url, #title, #tags", "https://example.com/2\nMine\nnew")
	first.want(".about .wrong", "Someone else has set this to: Theirs")
	first.look("conflict")
	if l := s.link(t, "shared"); l.Title != "Theirs" {
		t.Fatalf("the first save was overwritten: %+v", l)
	}
	first.follow(".fields .primary")
	l := s.link(t, "shared")
	if l.LongURL != "https://example.com/2" || l.Title != "Mine" || len(l.Tags) != 1 || l.HasPassword || !l.ExpiresAt.Equal(expiry) {
		t.Errorf("after both saves the link is %+v", l)
	}

	second.confirm("link")
	second.wantStatus(http.StatusConflict)
	first.click("[popovertarget].danger")
	first.look("confirm")
	first.click("[popovertargetaction=hide]")
	first.want(":popover-open", "")
	first.confirm("link")
	first.want(".note, .empty h2", "Deleted.\nNo links yet")
	if status := s.visit(t, "shared").StatusCode; status != http.StatusNotFound {
		t.Errorf("the deleted link answers %d", status)
	}
}

func testMarkupStaysText(t *testing.T, s *site) {
	const markup = `'"></textarea><img src=x onerror=console.log(1)><u>u</u>`
	b := s.signInAs(t, "markup", api.RoleEditor)
	s.addLink(t, api.NewLink{
		ShortCode: "markup", LongURL: "https://example.com/?" + markup, Title: markup, Tags: []string{markup}, User: "markup",
	})
	s.visit(t, "markup", "Referer", "https://"+markup+"/", "User-Agent", markup)
	s.visit(t, "markup", "Referer", "https://plain.example/"+markup)
	s.waitForVisits(t, "markup", 2)
	escaped := url.QueryEscape(markup)
	for page, places := range map[string][]string{
		"": {".title", ".tag"}, "overview": {"[aria-label=Tags] .name"}, "link?code=markup": {".title", ".tag"},
		"events?type=link.created": {"tbody .clip:not(.quiet)"}, "events?type=" + escaped + "&cursor=" + escaped: nil,
		"edit?code=markup": {"#title", "#tags"}, "?tag=" + escaped: {"[name=tag]", ".tag"},
		"?q=" + escaped + "&done=" + escaped: {"[name=q]"}, "link?code=" + escaped: nil,
		"overview?tag=" + escaped + "&browser=" + escaped: {"[name=tag]", ".chips .clip"},
	} {
		b.open(page)
		for _, place := range places {
			b.want(place, markup)
		}
		if eval[bool](b, `document.querySelector("u, [onerror]") !== null`) {
			t.Errorf("markup became elements on %q", page)
		}
	}
	b.open("link?code=markup")
	b.want(`[aria-label=Referrers] .name`, "plain.example\nOther")
	b.want(".names .quiet a", s.link(t, "markup").LongURL)
}

func testImportAndExport(t *testing.T, s *site) {
	b := s.signInAs(t, "importer", api.RoleCreator)
	b.open("import")
	b.upload("PK\x03\x04 and no workbook")
	b.waitFor("#outcome [role=alert]", " ")
	b.upload("\ufeffShort code;Long URL;Title;Created at\r\n" +
		"one;https://example.com/1;=<u>One</u>;2024-01-31\r\n" +
		"two;https://example.com/2;Two;03/04/2024\r\n" +
		"bad;<u>nothing</u>;Bad;\r\n")
	b.waitFor("#outcome h2", "Preview")
	b.want("#outcome dd", "1\n0\n2")
	b.wantPart("#refused", "Line 3")
	b.wantPart("#refused", "the option “Date order”")
	b.wantPart("#outcome", "=<u>One</u>")
	b.look("import-preview")
	if status := s.visit(t, "one").StatusCode; status != http.StatusNotFound {
		t.Errorf("after a preview, the link answers %d", status)
	}

	b.click("summary")
	b.fill("date_order", "dmy")
	b.want("#outcome", "")
	b.click("form[data-into] > .actions button")
	b.waitFor("[name=confirmed]", "Import 2 links")
	b.click("[name=confirmed]")
	b.waitFor("#outcome .good", "finished")
	b.want("#outcome dd", "2\n0\n1")
	if l := s.link(t, "two"); l.User != "importer" || l.CreatedAt.Month() != time.April {
		t.Errorf("the imported link is %+v", l)
	}

	for format, want := range map[string]struct {
		lines int
		title string
	}{"csv": {3, ",'=<u>One</u>,"}, "jsonl": {2, `"=<u>One</u>"`}} {
		name, content := b.download(`[href$="` + format + `"]`)
		if !strings.HasSuffix(name, "."+format) || strings.Count(content, "\n") != want.lines || !strings.Contains(content, want.title) {
			t.Errorf("the export is %s:\n%s", name, content)
		}
	}
}
