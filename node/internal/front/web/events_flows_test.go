package web_test

import (
	"strings"
	"testing"

	"github.com/punt/punt/node/internal/testkit/nodetest"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

// lookAtEvents adds a webhook that the nodes refuse to dial, and finds its error and its entry in the audit log.
func lookAtEvents(t *testing.T, s *site, b *tab) {
	b.open("webhook")
	b.look("webhook")
	b.fill("url", s.addresses[0]+"/hook", "types", "webhook.*, <b>")
	b.leave(`document.querySelector(".actions .primary").click()`)
	b.wantPart("#types-about", `"<b>", which no event has`)
	b.fill("types", "webhook.*")
	b.leave(`document.querySelector(".actions .primary").click()`)
	b.look("webhook-secret")
	var hook api.Webhook
	nodetest.Eventually(t, "the delivery has failed", func() bool {
		hook = must(s.admin.Webhooks(t.Context()))(t).Webhooks[0]
		return hook.LastError != ""
	})
	b.open("webhooks")
	b.wantPart("tbody .wrong", "--webhook-allow")
	b.want("tbody td:nth-child(2)", "1")
	b.look("webhooks")
	b.check(s.admin.DeleteWebhook(t.Context(), hook.ID))
	b.open("audit")
	b.wantPart("tbody tr:first-child", "webhook.deleted "+hook.ID)
	b.wantPart("tbody tr:nth-child(2)", "types: webhook.*")
	b.look("audit")
}

// lookAtLinkEvents follows the lives of an editor's links on the page of events. The admin's tab also sees the links and
// the visits of fillCluster.
func lookAtLinkEvents(t *testing.T, s *site, admin *tab) {
	b := s.signInAs(t, "follower", api.RoleEditor)
	b.follow(`.side a[href$="/events"]`)
	b.want(".side [aria-current]", "Events")
	b.want(".empty h2", "No events lately")

	for _, code := range []string{"ev-erased", "ev-trashed", "ev-live"} {
		s.addLink(t, api.NewLink{ShortCode: code, LongURL: "https://example.com/" + code, User: "follower"})
	}
	b.check(s.admin.DeleteLink(t.Context(), client.Ref{Code: "ev-erased"}, true))
	b.check(s.admin.DeleteLink(t.Context(), client.Ref{Code: "ev-trashed"}, false))
	long := api.LinkPatch{Title: api.Some("A long read"), LongURL: api.Some("https://example.com/" + strings.Repeat("long", 100))}
	must(s.admin.EditLink(t.Context(), client.Ref{Code: "ev-live"}, long, 0))(t)
	s.visit(t, "ev-live", "Referer", "https://news.example/", "User-Agent", "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0")
	s.waitForVisits(t, "ev-live", 1)
	// The erased link's events must not lead to the link that has its code now.
	s.addLink(t, api.NewLink{ShortCode: "ev-erased", LongURL: "https://example.com/another"})

	b.open("events")
	b.want("tbody th code", "link.visited\nlink.edited\nlink.deleted\nlink.deleted\nlink.created\nlink.created\nlink.created")
	b.want("tbody a", "ev-live\nev-live\nev-trashed\nev-live\nev-trashed")
	b.wantPart("tbody tr:first-child td", "news.example")
	b.wantPart("tbody tr:nth-child(2) td", "admin")
	b.look("events")
	b.follow(`.tabs a[href$="link.created"]`)
	b.want(".tabs [aria-current]", "Created")
	b.want("tbody th .quiet", "example.com/ev-live\nexample.com/ev-trashed\nThis link is gone for good.")
	b.follow("tbody a")
	b.want("h1", "go.example/ev-live")
	b.open("events?type=link.deleted")
	b.want("tbody .badge", "In the trash")
	b.follow("tbody a")
	b.want("h1", "History of go.example/ev-trashed")

	admin.open("events?type=user.created")
	admin.want(".tabs [aria-current]", "All")
	admin.wantPart("tbody tr:first-child", "link.created ev-erased")
	admin.follow(`.tabs a[href$="link.visited"]`)
	admin.wantPart("tbody tr:first-child", "ev-live")
	admin.follow("[rel=next]")
	admin.want("tbody th > :is(code, a)", strings.TrimSpace(strings.Repeat("link.visited\nspring\n", 100)))
	admin.want(".tabs [aria-current]", "Visited")
	admin.follow("[rel=prev]")
	admin.wantPart("tbody tr:first-child", "ev-live")
}
