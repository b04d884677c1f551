package release

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node"
	"github.com/punt/punt/rpc/api"
)

// This file writes the records that came with format 2, and format2_check_test.go checks their effects.

const (
	day = 24 * time.Hour
	// dutch is an address in the one country of testdata/countries.mmdb.
	dutch    = "10.1.2.3"
	formType = "application/x-www-form-urlencoded"
)

// makePast leaves what only time or a restore can leave: trimmed streams, an emptied trash, a webhook that has missed
// events, and visits from a backup.
func (g *generator) makePast() {
	s := script{g.admin, "past", g.clock.tick}
	late := as[api.Webhook](s.do("POST /api/v1/webhooks", `{"url": "`+g.outside.url+`/hook", "types": ["link.deleted"], "paused": true}`, created))
	g.want.Secrets["late webhook"] = late.ID
	s.link("NAME-deleted", "")
	s.visit("NAME-deleted", http.StatusFound)
	g.awaitVisits("past-deleted", 1)
	s.do("DELETE /api/v1/links/NAME-deleted", "", gone)
	g.pass(100*day + 11*time.Hour + 50*time.Minute)

	donor := script{startLone(g.t, node.Config{DataDir: g.t.TempDir(), Clock: g.clock, Groups: 1}).admin, s.name, s.tick}
	donor.link("NAME-restored", "")
	donor.do("PATCH /api/v1/links/NAME-restored", `{"title": "Restored"}`, ok)
	donor.visit("NAME-restored", http.StatusFound)
	donor.awaitVisits("past-restored", 1)
	awaitReply(donor.admin, "keys", func(list api.KeyList) bool { return list.Keys[0].LastUsedAt != nil })
	g.restore(donor.backupWithVisits())

	s.do("PATCH /api/v1/webhooks/"+late.ID, `{"paused": false}`, ok)
	awaitReply(g.admin, "webhooks/"+late.ID, func(hook api.Webhook) bool { return hook.Skipped > 0 })
}

// pass moves the clock on, and waits for the sweep that this must cause.
func (g *generator) pass(d time.Duration) {
	g.clock.pass(d)
	check(g.t, g.logs.wait("a sweep", func(c *pb.Command) bool { return c.GetSweep().GetNow() == g.clock.Now().UnixMicro() }))
}

// link creates a link with a code and any further fields.
func (s script) link(code, fields string) {
	s.t.Helper()
	s.do("POST /api/v1/links", `{"long_url": "`+target+`", "short_code": "`+code+`"`+fields+`}`, created)
}

// visit is one by the same person each time.
func (s script) visit(path string, status int, headers ...string) harness.Reply {
	s.t.Helper()
	return s.do("GET /"+path, "", status, append([]string{"User-Agent", firefox, "X-Forwarded-For", dutch, "Referer", "https://news.example/"}, headers...)...)
}

// post sends a form of the web pages, and returns the cookies that it sets.
func (s script) post(page string, form url.Values, status int, cookies string) string {
	s.t.Helper()
	return cookiesOf(s.do("POST "+page, form.Encode(), status, "Content-Type", formType, "Cookie", cookies))
}

func cookiesOf(reply harness.Reply) (cookies string) {
	for _, cookie := range (&http.Response{Header: reply.Header}).Cookies() {
		if cookie.Value != "" {
			cookies += cookie.Name + "=" + cookie.Value + "; "
		}
	}
	return cookies
}

func (g *generator) writeAccounts(s script) {
	keep := func(what, secret string) string {
		g.want.Secrets[s.name+" "+what] = secret
		return secret
	}
	newKey := func(what, fields string) string {
		return keep(what, as[api.Key](s.do("POST /api/v1/keys", "{"+fields+"}", created)).Key)
	}
	s.do("POST /api/v1/domains", `{"host": "go.NAME.example", "ignore_case": true, "scheme": "http", "files": {".well-known/security.txt": "NAME"}}`, created)
	s.do("POST /api/v1/domains", `{"host": "waiting.NAME.example"}`, created)
	s.do("POST /api/v1/users", `{"name": "NAME-member", "email": "NAME@example.com"}`, created)
	s.do("POST /api/v1/teams", `{"name": "NAME", "members": ["NAME-member"], "namespaces": ["NAME-team"], "domains": ["go.NAME.example"]}`, created)
	s.do("POST /api/v1/teams", `{"name": "NAME-disbanded"}`, created)
	s.do("DELETE /api/v1/teams/NAME-disbanded", "", gone)

	member := newKey("member's key", `"user": "NAME-member"`)
	for _, scope := range []string{api.ScopeRead, api.ScopeCreate, api.ScopeBackup} {
		newKey(scope+" key", `"name": "NAME", "scope": "`+scope+`"`)
	}
	newKey("readable key", `"readable": true`)
	expiring := newKey("expiring key", fmt.Sprintf(`"expires_at": %q`, g.clock.Now().Add(30*day).UTC().Format(time.RFC3339)))
	s.do("POST /api/v1/users", `{"name": "NAME-disabled"}`, created)
	newKey("disabled key", `"user": "NAME-disabled"`)
	s.do("PATCH /api/v1/users/NAME-disabled", `{"disabled": true}`, ok)

	s.do("POST /api/v1/users", `{"name": "NAME-invited"}`, created)
	invitation := as[api.Invitation](s.do("POST /api/v1/users/NAME-invited/invitation", "", created, "X-Api-Key", expiring))
	keep("invitation", must(url.Parse(invitation.URL)).RequestURI())

	keep("session", s.post("/-/ui/sign-in", url.Values{"key": {member}}, http.StatusSeeOther, ""))
	s.post("/-/ui/sign-out", nil, http.StatusSeeOther, keep("ended session", s.post("/-/ui/sign-in", url.Values{"key": {member}}, http.StatusSeeOther, "")))

	s.do("PATCH /api/v1/settings", `{"oidc_issuer": "`+g.outside.url+`", "oidc_client_id": "punt", "oidc_client_secret": "NAME secret",
		"oidc_role": "viewer", "oidc_admin_group": "admins", "oidc_allowed_groups": ["staff"], "allowed_schemes": ["mailto"]}`, ok)
	begun := s.do("GET /-/ui/oidc/start", "", http.StatusSeeOther)
	attempt := must(url.Parse(begun.Header.Get("Location"))).Query()
	claims := must(json.Marshal(map[string]any{
		"nonce": attempt.Get("nonce"), "sub": s.name + "-subject", "preferred_username": s.name + "-person",
		"email": s.name + "-person@example.com", "groups": []string{"staff", "admins", s.name},
	}))
	answer := url.Values{"state": {attempt.Get("state")}, "code": {string(claims)}}
	keep("provider's session", cookiesOf(s.do("GET /-/ui/oidc/callback?"+answer.Encode(), "", http.StatusSeeOther, "Cookie", cookiesOf(begun))))
}

func (g *generator) writeLinks(s script) {
	s.link("NAME-rules", `, "external_id": "NAME", "unlisted": true, "rules": [
		{"if": {"device": ["desktop"], "os": ["linux"], "browser": ["firefox"], "country": ["NL"], "language": ["nl"], "ip": ["10.0.0.0/8", "2001:db8::/32"],
			"query": {"any": null, "one": "1"}, "from": "2020-01-01T00:00:00Z", "until": "2200-01-01T00:00:00Z"}, "long_url": "https://example.com/all"},
		{"share": 100, "long_url": "mailto:NAME@example.com"}]`)
	s.link("NAME-fallback", `, "ttl": "1s", "fallback_url": "https://example.com/fallback"`)
	s.link("NAME-forward", `, "forward_path": true, "forward_method": true, "redirect_status": 307`)
	s.link("NAME-confirm", `, "confirm": true, "max_visits": 2`)
	s.link("NAME-card", `, "card": {"title": "NAME card", "description": "A card", "image": "https://example.com/card.png"}`)
	s.link("NAME-counted", `, "team": "NAME"`)
	s.link("NAME-team/Wiki", `, "team": "NAME", "domain": "go.NAME.example"`)
	for _, kind := range []string{"disabled", "erased", "reset", "capped"} {
		s.link("NAME-"+kind, "")
	}
	s.visit("NAME-rules?any=x&one=1", http.StatusFound, "Accept-Language", "nl")
	for _, kind := range []string{"fallback", "erased", "reset", "capped", "counted"} {
		s.visit("NAME-"+kind, http.StatusFound)
	}
	for _, kind := range []string{"rules", "erased", "reset", "capped", "counted"} {
		g.awaitVisits(s.name+"-"+kind, 1)
	}
	s.do("PATCH /api/v1/links/NAME-disabled", `{"disabled": "spam"}`, ok)
	s.do("DELETE /api/v1/links/NAME-erased?erase=true", "", gone)
	s.do("DELETE /api/v1/stats/NAME-reset", "", ok)
	s.do("PATCH /api/v1/links/NAME-capped", `{"max_visits": 2}`, ok)
	s.do("PATCH /api/v1/links/NAME-team/Wiki?domain=go.NAME.example", `{"max_visits": 9}`, ok)

	member := []string{"X-Api-Key", g.want.Secrets[s.name+" member's key"]}
	edit := func(to string) {
		s.do("PATCH /api/v1/links/NAME-history", `{"long_url": "https://example.com/`+to+`"}`, ok, member...)
	}
	s.link("NAME-history", `, "team": "NAME"`)
	edit("undone")
	s.do("POST /api/v1/links:undo", undoAll(s.keyOf("NAME-member"), false), ok)
	s.do("POST /api/v1/history/NAME-history", `{"version": 2}`, ok)
	edit("last")
	s.link("NAME-trashed", `, "team": "NAME", "user": "NAME-member"`)
	s.do("DELETE /api/v1/links/NAME-trashed", "", gone, member...)

	// A claim for a chosen code is not stored as one for a generated code is.
	chosen := repeat{IdempotencyKey: s.name + "-chosen", Body: `{"long_url": "` + target + `", "short_code": "` + s.name + `-chosen"}`}
	chosen.Code, chosen.Status = g.create(chosen), created
	g.want.Repeats = append(g.want.Repeats, chosen)
}

// keyOf returns the ID of a user's only key.
func (s script) keyOf(user string) string {
	return as[api.KeyList](s.do("GET /api/v1/keys?user="+user, "", ok)).Keys[0].ID
}

func undoAll(keyID string, dryRun bool) string {
	return string(must(json.Marshal(api.Undo{KeyID: keyID, Since: founded, DryRun: dryRun})))
}

// writeWebhook leaves a paused webhook whose receiver has accepted a link's creation, and refused its edit.
func (g *generator) writeWebhook(s script) {
	hook := as[api.Webhook](s.do("POST /api/v1/webhooks",
		`{"url": "`+g.outside.url+`/hook", "types": ["link.created", "link.edited"], "tag": "NAME-hook", "format": "ndjson"}`, created))
	g.want.Secrets[s.name+" webhook"], g.want.Secrets[s.name+" webhook's secret"] = hook.ID, hook.Secret
	s.link("NAME-hooked", `, "tags": ["NAME-hook"]`)
	awaitReply(g.admin, "webhooks/"+hook.ID, func(hook api.Webhook) bool { return hook.LastDeliveryAt != nil })
	s.do("PATCH /api/v1/links/NAME-hooked", `{"title": "Refused"}`, ok)
	awaitReply(g.admin, "webhooks/"+hook.ID, func(hook api.Webhook) bool { return hook.LastError != "" })
	s.do("PATCH /api/v1/webhooks/"+hook.ID, `{"paused": true}`, ok)
}

// fold has a sweep add the visits so far to their links' counts. Another visit makes sure that a sweep is due.
func (g *generator) fold(s script) {
	s.visit("NAME-counted", http.StatusFound)
	g.awaitVisits(s.name+"-counted", 2)
	g.pass(2 * time.Minute)
}

// leaveUnfolded leaves a visit that is only in the journal, and the receipt of a visit. Neither lasts long, so the clock
// stands still.
func (g *generator) leaveUnfolded(s script) {
	s.tick = func() {}
	s.visit("NAME-counted", http.StatusFound)
	s.confirm("clicked", http.StatusSeeOther)
	g.awaitVisits(s.name+"-counted", 3)
	g.awaitVisits(s.name+"-confirm", 1)
}

// confirm presses the button on the page of a link with confirm. The token stands for the page.
func (s script) confirm(token string, status int) {
	s.t.Helper()
	s.do("POST /NAME-confirm", "token="+token, status, "Content-Type", formType, "User-Agent", firefox)
}

// removeGroupAndNode leaves the streams of a removed group with another group, and has every group bar a removed node.
func (g *generator) removeGroupAndNode(s script) {
	ctx := g.t.Context()
	group := must(g.client.AddGroup(ctx)).ID
	g.settle()
	// A code's slot never changes, and some of these fall to the new group.
	for i := range 4 {
		s.link(fmt.Sprint("NAME-moved-", i), "")
		s.visit(fmt.Sprint("NAME-moved-", i), http.StatusFound)
	}
	for i := range 4 {
		g.awaitVisits(fmt.Sprint(s.name, "-moved-", i), 1)
	}
	check(g.t, g.client.RemoveGroup(ctx, group))
	awaitReply(g.admin, "cluster", func(status api.Cluster) bool { return status.Settled && len(status.Groups) == 2 })

	guest := must(node.Start(ctx, node.Config{
		Name: s.name + "-guest", DataDir: g.t.TempDir(), HTTP: "127.0.0.1:0", Peer: g.guest, Join: []string{g.PeerAddr()},
		SecretFile: filepath.Join(g.config.DataDir, "secret"), Dial: dialOnly(g.PeerAddr()), Clock: g.clock, Logger: slog.New(slog.DiscardHandler),
	}))
	defer guest.Close()
	awaitReply(g.admin, "cluster", func(status api.Cluster) bool { return status.Settled && len(status.Nodes) == 2 })
	check(g.t, g.client.RemoveNode(ctx, s.name+"-guest"))
	g.settle()
	check(g.t, g.logs.wait("the pruning of a node", func(c *pb.Command) bool {
		return int(c.GetUpdate().GetCluster().GetPruned()) == 1+slices.Index(halves, s.name)
	}))
}

// workOutside restarts the node for each piece of work that needs a flag, and leaves it stopped. A scheduled backup
// succeeds and the next one fails. One domain gets its certificate, and the order of another stays open.
func (g *generator) workOutside(name string) {
	t, usual := g.t, g.config
	restart := func(change func(*node.Config)) {
		check(t, g.Close())
		g.config = usual
		change(&g.config)
		g.start()
	}
	// A node tries at once only if it has started after the last attempt. A microsecond is too short for anything to expire.
	for _, bucket := range []string{"backups", "missing"} {
		g.clock.pass(time.Microsecond)
		to := "s3://" + bucket + "/" + name
		restart(func(c *node.Config) { c.BackupTo = to })
		awaitReply(g.admin, "cluster", func(status api.Cluster) bool { return status.Backups != nil && status.Backups.To == to })
	}
	restart(func(c *node.Config) { c.ACMEDirectory, c.ACMEEmail = g.outside.directory, name+"@example.com" })
	awaitReply(g.admin, "domains", func(list api.DomainList) bool {
		return !slices.ContainsFunc(append(list.Domains, api.Domain{Certificate: list.DefaultCertificate}), func(d api.Domain) bool {
			return d.Certificate != nil && d.Certificate.State == api.CertificatePending
		})
	})
	check(t, g.Close())
	g.config = usual
}
