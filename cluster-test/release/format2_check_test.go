package release

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node"
	"github.com/punt/punt/rpc/api"
)

// This file checks that the records which came with format 2 still have their effects. The clock stands where the fixture
// left it, until ages moves it.

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}

func (a *admin) eachHalf(want expected, test func(s script, secret func(what string) string)) {
	for _, name := range halves {
		test(script{a, name, func() {}}, func(what string) string { return want.Secrets[name+" "+what] })
	}
}

// mentions checks the place that a reply leads to, or else its body.
func (s script) mentions(reply harness.Reply, text string) {
	s.t.Helper()
	if text = strings.ReplaceAll(text, "NAME", s.name); !strings.Contains(reply.Header.Get("Location")+string(reply.Body), text) {
		s.t.Errorf("want %q in %v", text, reply)
	}
}

// obeysFormat2 checks the records that a backup holds too.
func (a *admin) obeysFormat2(want expected) {
	a.eachHalf(want, func(s script, secret func(string) string) {
		s.mentions(s.visit("NAME-rules?any=x&one=1", http.StatusFound, "Accept-Language", "nl"), "https://example.com/all")
		s.mentions(s.visit("NAME-rules?any=x&one=2", http.StatusFound, "Accept-Language", "nl"), "mailto:NAME@example.com")
		s.mentions(s.visit("NAME-fallback", http.StatusFound), "https://example.com/fallback")
		s.mentions(s.do("PUT /NAME-forward/below", "", http.StatusTemporaryRedirect), target+"/below")
		s.mentions(s.visit("NAME-card", ok, "User-Agent", "Slackbot-LinkExpanding 1.0"), "NAME card")
		s.mentions(s.visit("NAME-confirm", ok), "<form")
		s.visit("NAME-disabled", http.StatusGone)
		s.visit("NAME-capped", http.StatusFound)
		s.visit("NAME-capped", http.StatusNotFound)
		s.visit("NAME-COUNTED", http.StatusFound)
		s.visit("NAME-team/wiki", http.StatusFound, "X-Forwarded-Host", "go."+s.name+".example")
		s.mentions(s.visit(".well-known/security.txt", ok, "X-Forwarded-Host", "go."+s.name+".example"), "NAME")
		s.do("POST /api/v1/links", `{"long_url": "https://example.com/blocked/page"}`, http.StatusBadRequest)

		s.do("GET /api/v1/history/NAME-erased", "", http.StatusNotFound)
		s.do("POST /api/v1/links", `{"long_url": "`+target+`", "short_code": "NAME-erased"}`, http.StatusConflict)
		s.do("POST /api/v1/teams", `{"name": "NAME-disbanded"}`, http.StatusConflict)
		// An undo finds a key's changes by an index, and brings back a link from the trash and an earlier version of another.
		s.do("POST /api/v1/links:undo", undoAll(s.keyOf("NAME-member"), false), ok)
		s.visit("NAME-trashed", http.StatusFound)
		s.mentions(s.do("POST /api/v1/history/NAME-history", `{"version": 2}`, ok), "https://example.com/undone")

		with := func(key, line, body string, status int) harness.Reply {
			s.t.Helper()
			return s.do(line, body, status, "X-Api-Key", secret(key))
		}
		s.mentions(with("member's key", "GET /api/v1/top?window=all", "", ok), "NAME-counted")
		with("member's key", "PATCH /api/v1/links/NAME-counted", `{"title": "The team's"}`, ok)
		with("member's key", "GET /api/v1/links/NAME-card", "", ok)
		with("member's key", "GET /api/v1/links/NAME-rules", "", http.StatusNotFound)
		with("read key", "GET /api/v1/links", "", ok)
		with("read key", "POST /api/v1/links", plain, http.StatusForbidden)
		with("create key", "POST /api/v1/links", plain, created)
		with("create key", "GET /api/v1/backup", "", http.StatusForbidden)
		with("backup key", "GET /api/v1/backup", "", ok)
		with("backup key", "POST /api/v1/links", plain, http.StatusForbidden)
		with("expiring key", "GET /api/v1/links", "", ok)
		with("disabled key", "GET /api/v1/links", "", http.StatusUnauthorized)
	})
}

// obeysLocalRecords checks the records that only the data directory holds.
func (a *admin) obeysLocalRecords(want expected) {
	a.eachHalf(want, func(s script, secret func(string) string) {
		for session, status := range map[string]int{"session": ok, "provider's session": ok, "ended session": http.StatusSeeOther} {
			s.do("GET /-/ui/", "", status, "Cookie", secret(session))
		}
		s.post(secret("invitation"), nil, ok, "")
		s.post(secret("invitation"), nil, http.StatusNotFound, "")

		now := fmt.Sprint(want.Now.Unix())
		signed := url.Values{"action": {"db-stats"}, "timestamp": {now}, "signature": {fmt.Sprintf("%x", sha256.Sum256([]byte(now+secret("readable key"))))}}
		s.do("GET /yourls-api.php?"+signed.Encode(), "", ok)

		s.resumesWebhook(secret("webhook"), secret("webhook's secret"))
	})

	// Only the last half's receipt and salt are still in force. A click that has a receipt takes no visit.
	s := script{a, halves[1], func() {}}
	s.confirm("clicked", http.StatusSeeOther)
	if link := as[api.Link](s.do("GET /api/v1/links/NAME-confirm", "", ok)); link.Visits != 1 {
		a.t.Errorf("a second click has taken a visit: %+v", link)
	}
	s.visit("NAME-moved-0", http.StatusFound)
	visits := awaitReply(a, "visits?code="+s.name+"-moved-0", func(list api.VisitList) bool { return len(list.Visits) == 2 }).Visits
	if visits[0].Visitor != visits[1].Visitor {
		a.t.Errorf("one person has two hashes on one day: %+v", visits)
	}
}

// resumesWebhook checks that a webhook goes on with the event that was refused, and signs it with its old secret. It is
// pointed at a new receiver first, since something else may now be at the old one's address.
func (s script) resumesWebhook(id, secret string) {
	requests := make(chan string, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		mac := hmac.New(sha256.New, must(base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))))
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		if r.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			s.t.Errorf("the webhook's signature is wrong: %v", r.Header)
		}
		select {
		case requests <- string(body):
		default:
		}
	}))
	defer receiver.Close()
	s.do("PATCH /api/v1/webhooks/"+id, `{"url": "`+receiver.URL+`", "paused": false}`, ok)
	awaitReply(s.admin, "webhooks/"+id, func(hook api.Webhook) bool { return hook.LastError == "" && len(requests) > 0 })
	s.do("DELETE /api/v1/webhooks/"+id, "", gone)
	if body := <-requests; strings.Count(body, "\n") != 1 || !strings.Contains(body, `"link.edited"`) || !strings.Contains(body, s.name+"-hooked") {
		s.t.Errorf("the webhook goes on with %s", body)
	}
}

// ages moves the clock on by a year, after obeysFormat2. The sweeps must find by the stored indexes what has run out, and
// must fold each visit once.
func (a *admin) ages(clock *stillClock, want expected) {
	const counted = 4
	a.eachHalf(want, func(s script, _ func(string) string) { a.awaitVisits(s.name+"-counted", counted) })
	clock.pass(365 * day)
	awaitReply(a, "visits", func(list api.VisitList) bool { return len(list.Visits) == 0 })
	check(a.t, harness.Eventually(func() error {
		for _, frame := range frames(a.t, a.backup()) {
			if r, _ := frame.(*pb.Record); r.GetLink().GetTrashed() || r.GetClaim().GetExpiresAt() != 0 || strings.HasSuffix(r.GetLink().GetCode(), "-expired") {
				return fmt.Errorf("no sweep has found %v", r)
			}
		}
		return nil
	}))
	a.eachHalf(want, func(s script, secret func(string) string) {
		if link := as[api.Link](s.do("GET /api/v1/links/NAME-counted", "", ok)); link.Visits != counted {
			a.t.Errorf("%s has %d visits, want %d", link.ShortCode, link.Visits, counted)
		}
		s.do("GET /api/v1/links", "", http.StatusUnauthorized, "X-Api-Key", secret("expiring key"))
	})
}

// servesCertificates checks the certificates, and the challenges of the orders that are open. The node's authority is a
// server that it does not trust, so it can get nothing new.
func servesCertificates(t *testing.T, dir string, clock *stillClock) {
	authority := httptest.NewTLSServer(http.NotFoundHandler())
	defer authority.Close()
	n := startLone(t, node.Config{DataDir: dir, Clock: clock, ACMEDirectory: authority.URL, Plain: "127.0.0.1:0"})
	for _, name := range halves {
		for host, protocols := range map[string][]string{name + ".example": nil, "waiting." + name + ".example": {"acme-tls/1"}} {
			conn := must(tls.Dial("tcp", n.HTTPAddr(), &tls.Config{ServerName: host, NextProtos: protocols, InsecureSkipVerify: true}))
			if names := conn.ConnectionState().PeerCertificates[0].DNSNames; !slices.Equal(names, []string{host}) {
				t.Errorf("%s is served with a certificate for %q", host, names)
			}
			conn.Close()
		}
		challenge := must(http.NewRequest(http.MethodGet, "http://"+n.PlainAddr()+"/.well-known/acme-challenge/token", nil))
		challenge.Host = "waiting." + name + ".example"
		if reply, err := send(direct, challenge, ok); err != nil || !strings.HasPrefix(string(reply.Body), "token.") {
			t.Errorf("the challenge for %s gets %v, %v", challenge.Host, reply, err)
		}
	}
}
