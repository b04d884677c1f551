package web_test

import (
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/punt/punt/node"
	"github.com/punt/punt/rpc/api"
)

func testSessions(t *testing.T, s *site) {
	key := s.addUser(t, "session", api.RoleEditor)
	b := newTab(t, s.browser, s.URLs[0])
	b.open("overview?window=day")
	b.enter("punt_wrong")
	b.wantStatus(http.StatusForbidden)
	b.wantPart("#key-about", "not an API key")
	b.enter(" " + key.Key + " ")
	b.want(".tabs [aria-current]", "Last day")

	cookies := b.nodeCookies()
	if len(cookies) != 1 || !cookies[0].HTTPOnly || cookies[0].SameSite != "Lax" || strings.Contains(cookies[0].Value, key.ID) {
		t.Errorf("the cookies are %+v", cookies)
	}
	policy := eval[string](b, `fetch(location).then(r => r.headers.get("Content-Security-Policy"))`)
	if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe-") {
		t.Errorf("the policy is %q", policy)
	}
	for _, b.node = range s.URLs {
		b.open("")
		b.want(".me b", "session")
	}

	b.follow(".me button")
	b.open("")
	b.want("h1", "Sign in")
	b.open("sign-in?next=../../docs")
	b.enter(key.Key)
	b.want("h1", "Links")
	b.check(s.admin.DeleteKey(t.Context(), key.ID))
	b.open("")
	b.want("h1", "Sign in")
}

// testTheEndOfASession shows that nothing typed is lost to it, and that no page is saved in place of a file.
func testTheEndOfASession(t *testing.T, s *site) {
	const day = 24 * time.Hour
	key := s.addUser(t, "lapsed", api.RoleEditor).Key
	s.addLink(t, api.NewLink{LongURL: "https://example.com/", ShortCode: "lapsed", User: "lapsed", ForwardQuery: true})
	b := s.slowTab(t, key)
	defer s.clock.shift(30*day - time.Hour)()
	b.open("edit?code=lapsed")
	b.fill("title", "A long <thought>", "expires_at", "2099-01-01T05:30")
	b.click("#forward_query")
	s.clock.shift(30 * day)
	b.follow(".fields .primary")
	b.wantPart("[role=alert]", "session has ended")
	b.wantPart(".typed", "A long <thought>")
	b.look("kept-signed-out")
	b.enter("punt_wrong")
	if b.wantPart("[role=alert]", "not an API key"); eval[bool](b, `document.body.innerHTML.includes("punt_wrong")`) {
		t.Error("the page repeats what was typed as a key")
	}
	b.enter(key)
	b.want(".note", "Saved.")
	if l := s.link(t, "lapsed"); l.Title != "A long <thought>" || l.ForwardQuery || l.ExpiresAt.Hour() != 0 {
		t.Errorf("the link is %+v", l)
	}

	b.open("import")
	old := string(must(os.ReadFile(s.SecretFile))(t))
	b.check(os.WriteFile(s.SecretFile, []byte(old+node.NewSecret()+"\n"), 0o600))
	b.upload("https://example.com/\n")
	b.waitFor("[name=confirmed]", "Import 1 link")
	secrets := strings.Fields(string(must(os.ReadFile(s.SecretFile))(t)))
	b.check(os.WriteFile(s.SecretFile, []byte(secrets[1]+"\n"+secrets[0]+"\n"), 0o600))
	b.click("[name=confirmed]")
	b.waitFor("#signed-out:not([hidden])", "session has ended")
	b.wantPart("#file", "links.csv")
	b.follow(`[href$="format=csv"]`)
	b.want("h1, .note", "Sign in\nYour session has ended. Sign in to go on.")
	b.enter(key)
	b.want("h1", "Import and export")
}

func testBehindTLS(t *testing.T, s *site) {
	for _, secure := range []bool{false, true} {
		p := s.newProxy(t)
		if secure {
			p.Config.ErrorLog = log.New(io.Discard, "", 0) // The browser's first handshake rejects the certificate.
			p.StartTLS()
		} else {
			p.Start()
		}
		b := newTab(t, s.browser, p.URL)
		must(chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true}))(t)
		b.open("sign-in")
		b.enter(s.Key)
		b.want("h1", "Links")
		if cookies := b.nodeCookies(); len(cookies) != 1 || cookies[0].Secure != secure {
			t.Errorf("through %s, the cookies are %+v", p.URL, cookies)
		}
	}
}

// The other site is on another port of the same host, so the browser does send the cookie along.
func testCrossSiteForm(t *testing.T, s *site) {
	b := s.signInAs(t, "elsewhere", api.RoleEditor)
	other := s.otherSite(t, `<form method=post action="`+b.node+`/-/ui/"><input name=long_url value="https://example.com/"><button>Go</button>`)
	b.load(chromedp.Navigate(other))
	b.follow("button")
	b.wantStatus(http.StatusForbidden)
	b.open("")
	b.want(".empty h2", "No links yet")
}

func testRoles(t *testing.T, s *site) {
	for role, want := range map[string]struct {
		menu, shorten, actions string
		othersLink             int
	}{
		api.RoleEditor:  {"Links Overview Events Import Keys", "Shorten", "Report Edit Rules Delete", http.StatusNotFound},
		api.RoleCreator: {"Links Overview Events Import Keys", "Shorten", "Report", http.StatusNotFound},
		api.RoleViewer:  {"Links Overview Events Export Keys", "", "Report", http.StatusOK},
	} {
		b := s.signInAs(t, role, role)
		b.want(".side nav a", strings.ReplaceAll(want.menu, " ", "\n"))
		b.want(".paste button", want.shorten)
		s.addLink(t, api.NewLink{LongURL: "https://example.com/", ShortCode: "of-" + role, User: role})
		s.addLink(t, api.NewLink{LongURL: "https://example.com/", ShortCode: "not-of-" + role})
		b.open("link?code=of-" + role)
		b.want(".head > .actions > :is(a, button)", strings.ReplaceAll(want.actions, " ", "\n"))
		b.open("link?code=not-of-" + role)
		b.wantStatus(want.othersLink)

		refused := []string{
			"GET webhooks", "GET webhook", "GET audit", "POST webhook", "POST webhook/delete?id=0",
			"GET users", "GET user", "GET domains", "GET domain", "GET settings", "GET cluster", "GET keys?user=admin",
			"POST user", "POST domain", "POST settings", "POST user/delete?name=admin", "POST domain/delete?host=shop.example",
			"GET teams", "GET team", "POST team", "POST team/delete?name=any", "GET invite?name=admin", "POST invite?name=admin",
		}
		if role != api.RoleEditor {
			refused = append(refused, "GET edit?code=of-"+role, "POST edit?code=of-"+role, "POST delete?version=1&code=of-"+role)
		}
		if role == api.RoleViewer {
			refused = append(refused, "POST ", "POST import")
		}
		for _, request := range refused {
			method, page, _ := strings.Cut(request, " ")
			if status := eval[int](b, `fetch("/-/ui/%s", {method: %q}).then(r => r.status)`, page, method); status != http.StatusForbidden {
				t.Errorf("%s as %s: status %d", request, role, status)
			}
		}
	}
}
