package web

import (
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/rpc/api"
)

func (s *server) webhooksPage(c *call) error {
	list, err := s.Webhooks.List(c.ctx, c.Principal)
	if err != nil {
		return err
	}
	return s.render(c, "webhooks", list, nil)
}

// webhookPage edits the webhook that the address names, or else adds one.
func (s *server) webhookPage(c *call) error {
	if err := c.Require(access.ManageWebhooks, access.All); err != nil {
		return err
	}
	id := c.query.Get("id")
	if id == "" {
		return s.showRecord(c, "webhook", "", newForm(map[string]string{"format": api.WebhookJSON}))
	}
	hook, err := s.Webhooks.Get(c.ctx, c.Principal, id)
	if err != nil {
		return err
	}
	return s.showRecord(c, "webhook", id, newForm(map[string]string{
		"url": hook.URL, "types": listText(hook.Types), "tag": hook.Tag, "format": hook.Format, "paused": flagText(hook.Paused),
	}))
}

// saveWebhook answers with a page if it has made a secret, since a redirect could not carry that. A reload sends the form
// again, and gets the same secret.
func (s *server) saveWebhook(c *call) error {
	if err := c.Require(access.ManageWebhooks, access.All); err != nil {
		return err
	}
	f, id := c.form, c.query.Get("id")
	var hook *api.Webhook
	saved := f.submit(func() (err error) {
		seed := s.seed(c, "webhook", c.User.Name, id)
		if id == "" {
			hook, err = s.Webhooks.Create(c.ctx, c.Caller, api.NewWebhook{
				URL: f.text("url"), Types: f.list("types"), Tag: f.text("tag"), Format: f.text("format"), Paused: f.flag("paused"),
			}, seed)
			return err
		}
		hook, err = s.Webhooks.Edit(c.ctx, c.Caller, id, api.WebhookPatch{
			URL: patch(f, "url", f.text), Types: patch(f, "types", f.list), Tag: patch(f, "tag", f.text),
			Format: patch(f, "format", f.text), Paused: patch(f, "paused", f.flag), NewSecret: f.flag("new_secret"),
		}, seed)
		return err
	})
	switch {
	case !saved:
		return s.showRecord(c, "webhook", id, f)
	case hook.Secret != "":
		return s.render(c, "webhook-secret", hook, nil)
	}
	return c.redirect("webhooks?done=saved")
}

func (s *server) deleteWebhook(c *call) error {
	return s.remove(c, s.Webhooks.Delete, c.query.Get("id"), "webhooks?done=deleted")
}
