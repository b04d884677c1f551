package web_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/punt/punt/node/internal/front/web"
	"github.com/punt/punt/node/internal/testkit/nodetest"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

// formCase is one use of a form.
type formCase struct {
	// setup makes the records that the form needs, and returns the page that has it.
	setup func() string
	// fields is the names and values to fill in, in turn. ready, if set, does whatever else comes before the button.
	fields []string
	ready  func()
	button string
	// shows is a selector and a part of its text on the page that follows, and once reports whether the form has
	// had its effect exactly once.
	shows [2]string
	once  func() bool
	// needsNoQuorum marks a form that works without one, and inPlace a form that the script sends.
	needsNoQuorum, inPlace bool
}

// formCases returns a use of every form by its route. The name sets its records apart from those of other uses.
func formCases(s *site, b *tab, name string) map[string]formCase {
	t, ctx := b.t, b.t.Context()
	target, host := "https://example.com/"+name, name+".example"
	const save, yes = ".actions .primary", "dialog .primary"
	at := func(page string, prepare ...func()) func() string {
		return func() string {
			for _, step := range prepare {
				step()
			}
			return page
		}
	}
	addLink := func() { s.addLink(t, api.NewLink{LongURL: "https://example.com/", ShortCode: name}) }
	editLink := func() {
		must(s.admin.EditLink(ctx, client.Ref{Code: name}, api.LinkPatch{Title: api.Some("Wrong")}, 0))(t)
	}
	addUser := func() { s.addUser(t, name, api.RoleEditor) }
	addTeam := func() { must(s.admin.CreateTeam(ctx, api.Team{Name: name}))(t) }
	onlyMember := func() bool { return slices.Equal(must(s.admin.Team(ctx, name))(t).Members, []string{name}) }
	addDomain := func() { must(s.admin.CreateDomain(ctx, api.Domain{Host: host}))(t) }
	// This is one of the nodes, which refuse to dial a loopback address.
	receiver := s.addresses[0] + "/" + name
	webhooks := func() []api.Webhook {
		return slices.DeleteFunc(must(s.admin.Webhooks(ctx))(t).Webhooks, func(w api.Webhook) bool { return w.URL != receiver })
	}
	atWebhook := func() string {
		return "webhook?id=" + must(s.admin.CreateWebhook(ctx, api.NewWebhook{URL: receiver, Paused: true}))(t).ID
	}
	oneLink := func() bool { return len(must(s.admin.Links(ctx, api.ListQuery{Search: target}))(t).Links) == 1 }
	keys := func(n int) func() bool { return func() bool { return len(s.keysOf(t, name)) == n } }
	signedIn := func() bool { return !eval[bool](b, `fetch("/-/ui/cluster").then(r => r.redirected)`) }
	return map[string]formCase{
		"sign-in": {
			setup: at("sign-in?next=cluster"), fields: []string{"key", s.Key}, button: ".primary",
			shows: [2]string{"h1", "Cluster"}, once: signedIn, needsNoQuorum: true,
		},
		"sign-out": {
			setup: at("keys", func() { b.open("sign-in"); b.enter(s.Key) }), button: ".me button",
			shows: [2]string{"h1", "Sign in"}, once: func() bool { return !signedIn() }, needsNoQuorum: true,
		},
		"{$}": {
			setup: at(""), fields: []string{"long_url", target}, button: ".paste button",
			shows: [2]string{".handout output", b.node}, once: oneLink,
		},
		"edit": {
			setup: at("edit?code="+name, addLink), button: save, shows: [2]string{".note", "Saved."},
			fields: []string{"long_url", "HTTPS://Example.com/" + name, "tags", "b,a", "password", "tulip"},
			once: func() bool {
				l := s.link(t, name)
				return l.Version == 2 && l.LongURL == target && l.HasPassword && l.RedirectStatus == 302 && !l.ForwardQuery
			},
		},
		"rules": {
			setup: at("rules?code="+name, func() {
				s.addLink(t, api.NewLink{LongURL: "https://example.com/", ShortCode: name, Rules: []api.Rule{{LongURL: "https://example.com/"}}})
			}),
			fields: []string{"rules[0].long_url", target, "rules[0].if.language", "DE"}, button: save, shows: [2]string{".note", "Saved."},
			once: func() bool { l := s.link(t, name); return l.Version == 2 && l.Rules[0].LongURL == target },
		},
		"delete": {
			setup: at("link?code="+name, addLink), button: yes, shows: [2]string{".note", "Deleted."},
			once: func() bool { return isMissing(s.admin.Link(ctx, client.Ref{Code: name})) },
		},
		"bulk": {
			setup: at("bulk?link=1//"+name, addLink), fields: []string{"add_tags", "b,a"}, button: ".fields " + save, shows: [2]string{".note", "Saved."},
			once: func() bool { l := s.link(t, name); return l.Version == 2 && len(l.Tags) == 2 && l.ExpiresAt == nil },
		},
		"bulk/delete": {
			setup: at("bulk?link=1//"+name, addLink), button: yes, shows: [2]string{".note", "Deleted."},
			once: func() bool { return isMissing(s.admin.Link(ctx, client.Ref{Code: name})) },
		},
		"tag": {
			setup:  at("tag?name="+name, func() { s.addLink(t, api.NewLink{LongURL: target, ShortCode: name, Tags: []string{name}}) }),
			fields: []string{"new_name", "renamed"}, button: save, shows: [2]string{".note", "Saved."},
			once: func() bool { l := s.link(t, name); return l.Version == 2 && slices.Equal(l.Tags, []string{"renamed"}) },
		},
		"revert": {
			setup: at("link?code="+name, addLink, editLink), button: "#history button", shows: [2]string{".note", "Reverted."},
			once: func() bool { l := s.link(t, name); return l.Version == 3 && l.Title == "" },
		},
		"erase": {
			setup: at("history?code="+name, addLink), button: yes, shows: [2]string{".note", "Erased."},
			once: func() bool { return isMissing(s.admin.History(ctx, client.Ref{Code: name})) },
		},
		"disable": {
			setup: at("disable?code="+name, addLink), fields: []string{"reason", "spam"}, button: save, shows: [2]string{".note", "Disabled"},
			once: func() bool { l := s.link(t, name); return l.Version == 2 && l.Disabled == "spam" },
		},
		"undo": {
			setup: func() string {
				key := s.addUser(t, name, api.RoleEditor)
				s.addLink(t, api.NewLink{LongURL: target, ShortCode: name, User: name})
				leaked := must(client.New(client.Config{URLs: s.addresses[:1], Key: key.Key}))(t)
				defer leaked.Close()
				must(leaked.EditLink(ctx, client.Ref{Code: name}, api.LinkPatch{Title: api.Some("Wrong")}, 0))(t)
				return "undo?key=" + key.ID
			},
			// A page that keeps what was typed shows a time in words, so the time is not among the fields.
			ready: func() { b.fill("since", "2020-01-31T09:00") }, button: save, shows: [2]string{".note.good", "Links reverted"},
			once: func() bool { l := s.link(t, name); return l.Version == 3 && l.Title == "" },
		},
		"delete-visits": {
			setup: at("link?code="+name, func() {
				must(s.admin.Import(ctx, []api.Record{{ShortCode: name, LongURL: target, Visits: 3}}, api.ImportQuery{}))(t)
			}),
			button: "#confirm-visits .primary", shows: [2]string{".note", "The visits are deleted."},
			once: func() bool {
				l := s.link(t, name)
				return l.Version == 2 && l.Visits == 0
			},
		},
		"import": {
			setup: at("import"), button: "[name=confirmed]", shows: [2]string{"#outcome .good", "finished"}, once: oneLink, inPlace: true,
			ready: func() {
				b.upload(target + "\n")
				b.waitFor("[name=confirmed]", "Import 1 link")
			},
		},
		"keys": {
			setup: at("keys", addUser), fields: []string{"user", name}, button: ".inline .primary", shows: [2]string{".handout", name},
			once: func() bool { return keys(2)() && strings.Contains(b.text(".handout output"), s.keysOf(t, name)[1].ID) },
		},
		"keys/delete": {setup: at("keys?user="+name, addUser), button: yes, shows: [2]string{".note", "revoked"}, once: keys(0)},
		"user": {
			setup: at("user"), fields: []string{"name", name, "namespaces", "z" + name + "," + name}, button: ".fields " + save, shows: [2]string{".note", "Added."},
			once: func() bool { return must(s.admin.User(ctx, name))(t).Role == api.RoleEditor },
		},
		"user?name": {
			setup: at("user?name="+name, addUser), fields: []string{"rate", "50.50", "namespaces", "z" + name + "," + name}, button: ".fields " + save,
			shows: [2]string{".note", "Saved."},
			once: func() bool {
				user := must(s.admin.User(ctx, name))(t)
				return user.Rate == 50.5 && user.Role == api.RoleEditor
			},
		},
		"user/delete": {
			setup: at("user?name="+name, addUser), button: yes, shows: [2]string{".note", "Deleted."},
			once: func() bool { return isMissing(s.admin.User(ctx, name)) },
		},
		"invite": {
			setup: at("invite?name="+name, addUser), button: ".fields " + save, shows: [2]string{".handout", name},
			once: func() bool { return eval[bool](b, `fetch(%q).then(r => r.ok)`, b.text(".handout output")) },
		},
		"invitation": {
			setup: func() string {
				addUser()
				_, page, _ := strings.Cut(must(s.admin.Invite(ctx, name))(t).URL, "/-/ui/")
				return page
			},
			button: ".primary", shows: [2]string{".handout", "Here is your key"},
			once: func() bool { return keys(2)() && strings.Contains(b.text(".handout output"), s.keysOf(t, name)[1].ID) },
		},
		"team": {
			setup: at("team", addUser), fields: []string{"name", name, "members", name}, button: ".fields " + save, shows: [2]string{".note", "Saved."},
			once: onlyMember,
		},
		"team?name": {
			setup: at("team?name="+name, addUser, addTeam), fields: []string{"members", name, "namespaces", "z" + name + "," + name}, button: ".fields " + save,
			shows: [2]string{".note", "Saved."}, once: onlyMember,
		},
		"team/delete": {
			setup: at("team?name="+name, addTeam), button: yes, shows: [2]string{".note", "Deleted."},
			once: func() bool { return isMissing(s.admin.Team(ctx, name)) },
		},
		"domain": {
			setup: at("domain"), fields: []string{"host", strings.ToUpper(host), "root_redirect", target}, button: ".fields " + save, shows: [2]string{".note", "Saved."},
			once: func() bool { return must(s.admin.Domain(ctx, host))(t).RootRedirect == target },
		},
		"domain?host": {
			setup: at("domain?host="+host, addDomain), fields: []string{"root_redirect", target}, button: ".fields " + save, shows: [2]string{".note", "Saved."},
			once: func() bool { return must(s.admin.Domain(ctx, host))(t).RootRedirect == target },
		},
		"domain/delete": {
			setup: at("domain?host="+host, addDomain), button: yes, shows: [2]string{".note", "Deleted."},
			once: func() bool { return isMissing(s.admin.Domain(ctx, host)) },
		},
		"cluster/verify": {
			setup: at("cluster"), button: "#verify button", shows: [2]string{"h1", "Verification"},
			once: func() bool { return strings.Contains(b.text("tbody th"), "Shard 3") },
		},
		"webhook": {
			setup: at("webhook"), fields: []string{"url", receiver, "types", "team.deleted"}, button: ".fields " + save,
			shows: [2]string{".handout output", "whsec_"}, once: func() bool { return len(webhooks()) == 1 && !webhooks()[0].Paused },
		},
		"webhook?id": {
			setup: atWebhook, fields: []string{"tag", name}, ready: func() { b.click("#new_secret") }, button: ".fields " + save,
			shows: [2]string{".handout output", "whsec_"},
			once: func() bool {
				hook := webhooks()[0]
				edits := must(s.admin.Events(ctx, api.EventQuery{Types: []string{"webhook.edited"}}))(t).Events
				return hook.Tag == name && hook.Paused && len(slices.DeleteFunc(edits, func(e api.Event) bool { return e.Name != hook.ID })) == 1
			},
		},
		"webhook/delete": {setup: atWebhook, button: yes, shows: [2]string{".note", "Deleted."}, once: func() bool { return len(webhooks()) == 0 }},
		"settings": {
			setup: at("settings"), fields: []string{"blocked_hosts", host}, button: save, shows: [2]string{".note", "Saved."},
			once: func() bool {
				settings := must(s.admin.Settings(ctx))(t)
				return slices.Contains(settings.BlockedHosts, host) && !settings.AnonymousCreate && settings.RedirectStatus == 302
			},
		},
	}
}

// testEveryForm sends each form twice, after Back, and without a quorum. Each form has a tab of its own, and they run
// side by side, so that the cluster loses its quorum only once. Until then only a few tabs work at a time, since the
// browser would otherwise take the cores from the nodes for long enough to cause elections.
func testEveryForm(t *testing.T, s *site) {
	const tabsAtWork = 10
	routes := slices.Sorted(maps.Keys(formCases(s, &tab{t: t}, "")))
	for _, route := range web.FormRoutes() {
		// This form is shown only by a cluster with a certificate authority. TestTheClusterOrdersEachCertificateOnce, in
		// cluster-test/internet, sends it twice and without a quorum.
		if !slices.Contains(routes, route) && route != "domain/renew" {
			t.Errorf("formCases lacks the form that is posted to %q", route)
		}
	}
	filled, refused, finished := newMeeting(len(routes)), newMeeting(len(routes)), sync.WaitGroup{}
	working := make(chan struct{}, tabsAtWork)
	defer finished.Wait()
	defer filled.release()
	defer refused.release()
	for i, route := range routes {
		arrive1, arrive2 := sync.OnceFunc(filled.Done), sync.OnceFunc(refused.Done)
		finished.Go(func() {
			defer arrive1()
			defer arrive2()
			t.Run(strings.ReplaceAll(route, "/", "-"), func(t *testing.T) {
				working <- struct{}{}
				rest := sync.OnceFunc(func() { <-working })
				defer rest()
				b := s.slowTab(t, s.Key)
				use := func(how string) formUse { return formUse{formCases(s, b, fmt.Sprint(how, i, "x"))[route], b, how} }
				use("twice").twice()
				use("back").afterBack()
				use("outage").withoutQuorum(func() { rest(); arrive1(); <-filled.over }, func() { arrive2(); <-refused.over })
			})
		})
	}
	filled.Wait()
	s.loseQuorum(t)
	filled.release()
	refused.Wait()
	s.regainQuorum()
}

// meeting holds up the tabs that have arrived, until it is released.
type meeting struct {
	sync.WaitGroup
	over    chan struct{}
	release func()
}

func newMeeting(n int) *meeting {
	m := &meeting{over: make(chan struct{})}
	m.release = sync.OnceFunc(func() { close(m.over) })
	m.Add(n)
	return m
}

func (s *site) loseQuorum(t *testing.T) {
	s.onlyFirstNode.Store(true)
	s.Stop(1)
	s.Stop(2)
	nodetest.Eventually(t, "the first node's lease has run out", func() bool {
		response := must(http.Get(s.URLs[0] + "/-/ready"))(t)
		response.Body.Close()
		return response.StatusCode == http.StatusServiceUnavailable
	})
}

func (s *site) regainQuorum() {
	s.Restart(1)
	s.Restart(2)
	s.Settle()
	s.onlyFirstNode.Store(false)
}

type formUse struct {
	formCase
	b   *tab
	how string
}

func (u formUse) fill() {
	if u.b.fill(u.fields...); u.ready != nil {
		u.ready()
	}
}

func (u formUse) send(button string) {
	if u.inPlace {
		u.b.click(button)
	} else {
		u.b.leave(`document.querySelector(%q).click()`, button)
	}
}

func (u formUse) wantDone() {
	u.b.t.Helper()
	if u.inPlace {
		u.b.waitFor(u.shows[0], u.shows[1])
	}
	u.b.wantPart(u.shows[0], u.shows[1])
	if u.b.want("[role=alert]:not([hidden])", ""); !u.once() {
		u.b.t.Fatalf("%s: the form has not had its effect exactly once", u.how)
	}
}

func (u formUse) twice() {
	u.b.open(u.setup())
	if u.fill(); u.inPlace {
		defer u.b.double(false)()
		u.send(u.button)
	} else {
		u.b.clickTwice(u.button)
	}
	u.wantDone()
}

// afterBack changes every choice, leaves without saving, and comes back. None of those changes may be saved.
func (u formUse) afterBack() {
	u.b.open(u.setup())
	eval[bool](u.b, `{
		for (const box of document.querySelectorAll("[type=checkbox]")) box.click();
		for (const select of document.querySelectorAll("select")) select.selectedIndex = (select.selectedIndex + 1) %% select.length;
		for (const area of document.querySelectorAll("textarea")) area.value = "abandoned.example";
		true
	}`)
	fresh := `[...document.querySelectorAll("input, textarea, option")].filter(e =>
		e.matches("option") ? e.selected && !e.defaultSelected && e.index > 0 : e.checked !== e.defaultChecked ||
		e.matches("textarea") && e.value !== e.defaultValue).map(e => e.outerHTML)`
	u.b.leaveAndReturn(func() {})
	if restored := eval[[]string](u.b, "%s", fresh); len(restored) > 0 {
		u.b.t.Fatalf("Back has restored %s", restored)
	}
	u.fill()
	u.send(u.button)
	u.wantDone()
}

// withoutQuorum fills the form in, and then calls the two functions that wait for the quorum to go and to come back.
func (u formUse) withoutQuorum(awaitLoss, awaitReturn func()) {
	b := u.b
	b.expectOutage()
	b.open(u.setup())
	u.fill()
	awaitLoss()
	u.send(u.button)
	switch {
	case u.needsNoQuorum:
		u.wantDone()
	case u.inPlace:
		b.waitFor("#outcome [role=alert]", "try again")
		awaitReturn()
		b.click("form[data-into] > .actions button")
		b.waitFor(u.button, "Import")
		u.send(u.button)
		u.wantDone()
	default:
		b.wantStatus(http.StatusServiceUnavailable)
		b.want(`p > [href="/-/ui/cluster"]`, "Cluster page")
		for i := 1; i < len(u.fields); i += 2 {
			b.wantPart(".typed", u.fields[i])
		}
		if len(u.fields) > 4 {
			b.look("kept-no-quorum")
		}
		awaitReturn()
		u.send(".primary")
		u.wantDone()
	}
}

func isMissing[T any](_ T, err error) bool {
	problem, ok := err.(*api.Problem) //nolint:errorlint // The client returns a refusal as it is.
	return ok && problem.Code == api.CodeNotFound
}

func (s *site) keysOf(t *testing.T, user string) []api.Key {
	return slices.DeleteFunc(must(s.admin.Keys(t.Context()))(t).Keys, func(key api.Key) bool { return key.User != user })
}

// upload chooses a file on the page for importing, and asks for its preview.
func (b *tab) upload(content string) {
	path := filepath.Join(b.t.TempDir(), "links.csv")
	b.check(os.WriteFile(path, []byte(content), 0o600))
	b.do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{path}))
	b.click("form[data-into] > .actions button")
}
