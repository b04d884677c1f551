package web

import (
	"bytes"
	"html/template"
	"net/http"
	"slices"

	"github.com/punt/punt/node/internal/front/pages"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

// templates holds each page, with the layout and the shared parts, by name.
type templates map[string]*template.Template

func parseTemplates(static assets) templates {
	shared := template.Must(template.New("").Funcs(functions(static)).ParseFS(files, "templates/shared/*.html"))
	entries, _ := files.ReadDir("templates") // It is embedded.
	parsed := templates{}
	for _, entry := range entries {
		if !entry.IsDir() {
			parsed[entry.Name()] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+entry.Name()))
		}
	}
	return parsed
}

// render answers with a page. Its status is that of the problem which it shows, if any.
func (s *server) render(c *call, page string, data any, shown *api.Problem) error {
	var html bytes.Buffer
	v := view{Principal: c.Principal, page: page, Data: data, Directory: s.Settings().GetDirectory()}
	if c.form == nil {
		// A form is posted to its page's address, which may still confirm an earlier form.
		v.done, v.Undelete = c.query.Get("done"), undeletePath(c.query)
	}
	if err := s.templates[page+".html"].ExecuteTemplate(&html, "page", v); err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", pages.ContentType)
	if shown != nil {
		if shown.Code == api.CodeInternal {
			s.Logger.Error("a page failed", "route", c.r.Pattern, "error", shown)
		}
		problem.SetRetryAfter(c.w.Header(), shown)
		status := shown.Status
		if status == http.StatusUnauthorized {
			status = http.StatusForbidden // A 401 must name an HTTP authentication scheme, and these pages use a form.
		}
		c.w.WriteHeader(status)
	}
	_, _ = c.w.Write(c.withPrefix(html.Bytes())) // Only a client that has gone makes this fail.
	return nil
}

// view is what a page's template gets.
type view struct {
	// Its User is nil until somebody has signed in.
	access.Principal
	Data any
	// Directory says that the setting of that name is on.
	Directory bool
	// Undelete is the address that takes back the delete before this page, or "".
	Undelete string

	page, done string
}

func (v view) IsAdmin() bool    { return v.Can(access.ManageUsers, access.All) }
func (v view) SeesAll() bool    { return v.Can(access.ReadLinks, access.All) }
func (v view) MayEdit() bool    { return v.Can(access.ChangeLinks, access.Own) }
func (v view) MayCreate() bool  { return v.Can(access.CreateLinks, access.Own) }
func (v view) MayErase() bool   { return v.Can(access.EraseLinks, access.All) }
func (v view) MayDisable() bool { return v.Can(access.DisableLinks, access.All) }

// MayChange reports whether the reader may edit, delete or revert a link whose history they may read.
func (v view) MayChange(l api.Link) bool { return v.MayEdit() && (l.Disabled == "" || v.MayDisable()) }

// Done confirms what the form before this page did. The address only picks the words, so it cannot supply any.
func (v view) Done() string {
	return map[string]string{
		"added": "Added.", "saved": "Saved.", "deleted": "Deleted.", "revoked": "The key is revoked.", "cleared": "The visits are deleted.",
		"reverted": "Reverted.", "erased": "Erased.", "enabled": "Enabled.", "disabled": "Disabled, so no node serves a redirect any more.",
		"disabled-stale": "Disabled. The settings let a node that is cut off go on redirecting until it is back.",
		"ordering":       "The certificate is being ordered. Reload the page in a moment.",
		"ended":          "Your session has ended. Sign in to go on.",
		"unsure": "This browser is signed out, but the cluster could not be told, so a copy of its cookie would still work. " +
			"If there may be one, ask an admin to disable your user and enable it again.",
	}[v.done]
}

// tab is an entry of a menu.
type tab struct {
	Path, Label, Icon string
	Current           bool
}

func (v view) Menu() []tab {
	entry := func(path, label, icon string, pages ...string) tab {
		return tab{path, label, icon, v.page == path || slices.Contains(pages, v.page)}
	}
	transfer := entry("import", "Import", "up")
	if !v.MayCreate() {
		transfer = entry("import", "Export", "down")
	}
	menu := []tab{
		entry("", "Links", "link", "links", "link", "listed", "edit", "rules", "qrcode", "bulk", "tags", "tag", "history", "trash", "disable", "undo"), entry("overview", "Overview", "chart", "top", "visits"),
		entry("events", "Events", "pulse"), transfer, entry("keys", "Keys", "key"),
	}
	if v.IsAdmin() {
		menu = append(menu,
			entry("users", "Users", "users", "user", "invite"), entry("teams", "Teams", "team", "team"),
			entry("domains", "Domains", "globe", "domain"),
			entry("webhooks", "Webhooks", "send", "webhook", "webhook-secret"), entry("audit", "Audit log", "list"),
			entry("settings", "Settings", "sliders"), entry("cluster", "Cluster", "nodes", "verified"))
	}
	return menu
}
