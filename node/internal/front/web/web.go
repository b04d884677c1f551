// Package web serves the pages under /-/ui/, on which people manage links, accounts and the cluster. The server draws
// each page, and everything that a page loads is embedded. It only translates: the rules are in the links, accounts
// and cluster services, and a page just leaves out what they would refuse.
package web

import (
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/front/proxy"
	"github.com/punt/punt/node/internal/service/accounts"
	"github.com/punt/punt/node/internal/service/cluster"
	"github.com/punt/punt/node/internal/service/events"
	"github.com/punt/punt/node/internal/service/links"
	"github.com/punt/punt/node/internal/service/reports"
	"github.com/punt/punt/node/internal/service/signin"
	"github.com/punt/punt/node/internal/service/sso"
	"github.com/punt/punt/node/internal/service/webhooks"
	"github.com/punt/punt/rpc/api"
)

const (
	root = "/-/ui/"

	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Config is what the pages stand on.
type Config struct {
	Links    *links.Service
	Reports  *reports.Service
	Accounts *accounts.Service
	SignIn   *signin.Service
	Cluster  *cluster.Service
	Provider *sso.Client
	Feed     *events.Feed
	Webhooks *webhooks.Service
	// Settings returns the node's copy of the settings, which only an admin can ask Accounts for.
	Settings func() *pb.Settings
	// CookieKey returns 32 secret bytes that are the same on every node.
	CookieKey func() []byte
	Proxies   proxy.Trusted
	Now       func() time.Time
	Logger    *slog.Logger
}

type server struct {
	Config
	sessions  signin.Sessions
	routes    *http.ServeMux
	crossSite *http.CrossOriginProtection
	templates templates
	importing chan struct{}
}

// New returns the handler of /-/ui/ and all that is below it.
func New(c Config) http.Handler {
	static := loadAssets()
	s := &server{
		Config: c, routes: http.NewServeMux(), crossSite: http.NewCrossOriginProtection(),
		templates: parseTemplates(static), importing: make(chan struct{}, maxImports),
		sessions: signin.Sessions{Keys: c.SignIn, Accounts: c.Accounts, Provider: c.Provider, Secret: c.CookieKey, Now: c.Now},
	}
	s.routes.Handle("GET "+root+"static/{name}", static)
	s.routes.HandleFunc(strings.TrimSuffix(root, "/"), func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, link.PathPrefix(s.Settings().GetBaseUrl(), s.Proxies.Origin(r).Host)+root, http.StatusFound)
	})
	for _, route := range s.table() {
		for method, h := range map[string]handler{"GET": route.get, "POST": route.post} {
			if h != nil {
				s.handle(method, route.path, route.guard(h))
			}
		}
	}
	return s.routes
}

// route is a path below root. Its guard decides who reaches its handlers, of which either may be nil.
type route struct {
	path      string
	guard     func(handler) handler
	get, post handler
}

func (s *server) table() []route {
	anyone := func(h handler) handler { return h }
	user := s.signedIn(s.sessions.Resume, (*call).requestedPage)
	// After signing in, a download returns to the page that linked to it. Returning to the file itself would save it, and
	// leave the page for signing in on show.
	download := s.signedIn(s.sessions.Resume, (*call).referringPage)
	evenWithoutQuorum := s.signedIn(s.sessions.ResumeWithoutQuorum, (*call).requestedPage)
	return []route{
		{"sign-in", anyone, s.signInPage, s.signIn},
		{"sign-out", anyone, nil, s.signOut},
		{"oidc/start", anyone, s.toProvider, nil},
		{callbackPath, anyone, s.fromProvider, nil},
		{"invitation", anyone, s.invitationPage, s.acceptInvitation},
		{"{$}", user, s.linksPage, s.shorten},
		{"overview", user, s.overviewPage, nil},
		{"visits", user, s.visitsPage, nil},
		{"events", user, s.eventsPage, nil},
		{"report", download, s.downloadReport, nil},
		{"link", user, s.linkPage, nil},
		{"edit", user, s.editPage, s.editLink},
		{"rules", user, s.rulesPage, s.editRules},
		{"qrcode", user, s.qrPage, nil},
		{"delete", user, nil, s.deleteLink},
		{"history", user, s.historyPage, nil},
		{"revert", user, nil, s.revertLink},
		{"trash", user, s.trashPage, nil},
		{"erase", user, nil, s.eraseLink},
		{"disable", user, s.disablePage, s.disable},
		{"undo", user, s.undoPage, s.undo},
		{"bulk", user, s.bulkPage, s.editPicked},
		{"bulk/delete", user, nil, s.deletePicked},
		{"tags", user, s.tagsPage, nil},
		{"tag", user, s.tagPage, s.renameTag},
		{"delete-visits", user, nil, s.deleteVisits},
		{"qr", download, s.qrCode, nil},
		{"import", user, s.importPage, s.importFile},
		{"export", download, s.export, nil},
		{"keys", user, s.keysPage, s.createKey},
		{"keys/delete", user, nil, s.revokeKey},
		{"users", user, s.usersPage, nil},
		{"user", user, s.userPage, s.saveUser},
		{"user/delete", user, nil, s.deleteUser},
		{"invite", user, s.invitePage, s.invite},
		{"teams", user, s.teamsPage, nil},
		{"team", user, s.teamPage, s.saveTeam},
		{"team/delete", user, nil, s.deleteTeam},
		{"domains", user, s.domainsPage, nil},
		{"domain", user, s.domainPage, s.saveDomain},
		{"domain/renew", user, nil, s.renewCertificate},
		{"domain/delete", user, nil, s.deleteDomain},
		{"webhooks", user, s.webhooksPage, nil},
		{"webhook", user, s.webhookPage, s.saveWebhook},
		{"webhook/delete", user, nil, s.deleteWebhook},
		{"audit", user, s.auditPage, nil},
		{"settings", user, s.settingsPage, s.saveSettings},
		{"cluster", evenWithoutQuorum, s.clusterPage, nil},
		{"cluster/verify", user, nil, s.verify},
		{"", user, noPage, nil},
	}
}

// A handler that returns an error has written nothing.
type handler func(*call) error

func (s *server) handle(method, path string, h handler) {
	s.routes.HandleFunc(method+" "+root+path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("X-Robots-Tag", "noindex")
		origin := s.Proxies.Origin(r)
		// Over plain HTTP a browser only sends Origin, which names the host that it asked for and not the proxy's.
		r = r.WithContext(r.Context())
		r.Host = origin.Host
		c := &call{
			Caller: links.Caller{Base: origin.Base()}, w: w, r: r, ctx: r.Context(), query: r.URL.Query(),
			secure: origin.Scheme == "https", prefix: link.PathPrefix(s.Settings().GetBaseUrl(), origin.Host),
		}
		if err := s.serve(c, h); err != nil {
			s.fail(c, err)
		}
	})
}

// serve reads a posted form before anything else can fail, so that no failure loses what was typed.
func (s *server) serve(c *call, h handler) (err error) {
	if s.crossSite.Check(c.r) != nil {
		return api.NewProblem(api.CodeForbidden, "this form was sent from another site, or through a proxy that "+
			"changes the Host header and is not in --trusted-proxies")
	}
	if c.r.Method == http.MethodPost {
		if c.form, err = readForm(c); err != nil {
			return err
		}
	}
	return h(c)
}

func noPage(*call) error { return api.NewProblem(api.CodeNotFound, "there is no such page") }
