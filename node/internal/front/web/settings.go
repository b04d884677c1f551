package web

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/punt/punt/rpc/api"
)

func (s *server) settingsPage(c *call) error {
	set, err := s.Accounts.Settings(c.ctx, c.Principal)
	if err != nil {
		return err
	}
	return s.render(c, "settings", newForm(withProvider(set, withDomainOptions(set.IgnoreCase, set.Scheme, &set.Files, map[string]string{
		"allowed_schemes": listText(set.AllowedSchemes), "cors_origins": listText(set.CORSOrigins),
		"base_url": set.BaseURL, "root_redirect": set.RootRedirect, "not_found_redirect": set.NotFoundRedirect,
		"code_length": strconv.Itoa(set.CodeLength), "redirect_status": strconv.Itoa(set.RedirectStatus),
		"default_ttl": set.DefaultTTL, "recycle_after": set.RecycleAfter, "trash_retention": cmp.Or(set.TrashRetention, "off"),
		"visit_retention": cmp.Or(set.VisitRetention, "off"), "visit_storage": set.VisitStorage,
		"blocked_hosts": strings.Join(set.BlockedHosts, "\n"), "check_targets": flagText(set.CheckTargets),
		"directory": flagText(set.Directory), "anonymous_create": flagText(set.AnonymousCreate), "stale_redirects": flagText(set.StaleRedirects),
	}))), nil)
}

func (s *server) saveSettings(c *call) error {
	site, err := s.site(c)
	if err != nil {
		return err
	}
	f := c.form
	domain := patchDomain(f)
	change := api.SettingsPatch{
		BaseURL:      patch(f, "base_url", f.text),
		RootRedirect: domain.RootRedirect, NotFoundRedirect: domain.NotFoundRedirect,
		IgnoreCase: domain.IgnoreCase, Scheme: domain.Scheme, Files: domain.Files,
		AddAllowedSchemes: f.added("allowed_schemes"), RemoveAllowedSchemes: f.removed("allowed_schemes"),
		AddCORSOrigins: f.added("cors_origins"), RemoveCORSOrigins: f.removed("cors_origins"),
		CodeLength: patch(f, "code_length", f.number), RedirectStatus: patch(f, "redirect_status", f.number),
		DefaultTTL: patch(f, "default_ttl", f.text), RecycleAfter: patch(f, "recycle_after", f.text),
		TrashRetention: patch(f, "trash_retention", f.text),
		VisitRetention: patch(f, "visit_retention", f.text), VisitStorage: patch(f, "visit_storage", f.text),
		// Only the lines that were edited are sent, so a host that another admin has just blocked stays blocked.
		AddBlockedHosts: f.added("blocked_hosts"), RemoveBlockedHosts: f.removed("blocked_hosts"),
		CheckTargets:    patch(f, "check_targets", f.flag),
		AnonymousCreate: patch(f, "anonymous_create", f.flag), StaleRedirects: patch(f, "stale_redirects", f.flag),
		Directory: patch(f, "directory", f.flag),
	}
	patchProvider(f, &change)
	f.warn(site.EditSettings(change)...)
	if f.submit(func() error { return failure(s.Accounts.EditSettings(c.ctx, c.Principal, change)) }) {
		return c.redirect("settings?done=saved")
	}
	return s.render(c, "settings", f, f.problem)
}
