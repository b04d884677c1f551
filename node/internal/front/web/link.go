package web

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/punt/punt/node/internal/front/qr"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/warning"
)

// link returns the link that the page's address names.
func (s *server) link(c *call) (*api.Link, error) {
	return s.Links.Get(c.ctx, c.Caller, c.query.Get("domain"), c.query.Get("code"))
}

func linkForm(c *call, l *api.Link) *form {
	fields := map[string]string{
		"long_url": l.LongURL, "external_id": l.ExternalID, "tags": listText(l.Tags), "title": oneLine(l.Title),
		"starts_at": timeText(l.StartsAt), "expires_at": timeText(l.ExpiresAt),
		"max_visits": countText(l.MaxVisits), "cache_seconds": countText(uint64(l.CacheSeconds)),
		"redirect_status": strconv.Itoa(l.RedirectStatus), "forward_query": flagText(l.ForwardQuery),
		"team": l.Team, "unlisted": flagText(l.Unlisted),
	}
	if c.Can(access.SetOwner, access.All) {
		fields["user"] = l.User
	}
	return newForm(withLinkOptions(l, fields)).remember("version", l.Version)
}

func (s *server) editPage(c *call) error {
	if !c.Can(access.ChangeLinks, access.Own) {
		return api.NewProblem(api.CodeForbidden, "the role %s may not edit links; ask an admin", c.User.Role)
	}
	l, err := s.link(c)
	if err != nil {
		return err
	}
	if !c.May(access.ChangeLinks, l) {
		return api.NewProblem(api.CodeForbidden, "this link belongs to %s; ask them to change it", l.User)
	}
	return s.render(c, "edit", dict("Link", l, "Form", linkForm(c, l)), nil)
}

func (s *server) editLink(c *call) error {
	f := c.form
	change, l := linkPatch(f), c.namedLink()
	f.warn(warning.Target(change.LongURL.Value)...)
	if f.submit(func() error {
		return s.Links.EditOnce(c.ctx, c.Caller, l.Domain, l.ShortCode, change, f.remembered("version"))
	}) {
		return c.redirect(linkPath("link", l) + "&done=saved")
	}
	// Even if the link cannot be read now, what was typed is kept.
	current, err := s.link(c)
	if err == nil && f.conflicted() {
		f.rebase(linkForm(c, current), "link")
	}
	return s.render(c, "edit", dict("Link", cmp.Or(current, l), "Form", f), f.problem)
}

func linkPatch(f *form) api.LinkPatch {
	change := api.LinkPatch{
		LongURL: patch(f, "long_url", f.text), User: patch(f, "user", f.text),
		ExternalID: patch(f, "external_id", f.text),
		Title:      patch(f, "title", f.text), Tags: patch(f, "tags", f.list),
		StartsAt: patch(f, "starts_at", f.time), ExpiresAt: patch(f, "expires_at", f.time),
		MaxVisits: patch(f, "max_visits", f.count), CacheSeconds: patch(f, "cache_seconds", f.number),
		RedirectStatus: patch(f, "redirect_status", f.number), ForwardQuery: patch(f, "forward_query", f.flag),
		Team: patch(f, "team", f.text), Unlisted: patch(f, "unlisted", f.flag),
	}
	patchLinkOptions(f, &change)
	// Spaces count in a password, even if it has nothing else.
	if typed := f.Value("password"); typed != "" {
		change.Password = api.Some(typed)
	}
	if f.flag("remove_password") {
		if change.Password.Set {
			f.refuse(problem.Invalid("password", "either give a new password or remove it"))
		}
		change.Password = api.Null[string]()
	}
	return change
}

func (s *server) deleteLink(c *call) error {
	version := c.number("version") // No link has version 0.
	err := s.Links.DeleteOnce(c.ctx, c.Caller, c.query.Get("domain"), c.query.Get("code"), version)
	if err != nil && problem.From(err).Code == api.CodeVersionMismatch {
		return api.NewProblem(api.CodeConflict, "someone has just changed this link, so it was not deleted; look at it again first")
	}
	if err != nil {
		return err
	}
	return c.redirect(s.afterDelete(c.namedLink(), version))
}

func (s *server) qrCode(c *call) error {
	l, err := s.link(c)
	if err != nil {
		return err
	}
	format := cmp.Or(c.query.Get("format"), "png")
	image, mediaType, err := qr.Draw(c.ctx, l.ShortURL, c.query)
	if err != nil {
		return err
	}
	c.download(strings.ReplaceAll(l.ShortCode, "/", "-")+"."+format, mediaType)
	_, _ = c.w.Write(image) // Only a client that has gone makes this fail.
	return nil
}
