package web

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/rpc/api"
)

// This file holds what the pages of users, teams, keys, domains, tags and webhooks share.

// showRecord draws the form for one record, such as a user. The name is "" for a new one.
func (s *server) showRecord(c *call, page, name string, f *form) error {
	return s.render(c, page, dict("Name", name, "Form", f), f.problem)
}

// drawn returns when a form that adds a record was drawn.
func (s *server) drawn(f *form) time.Time {
	return time.UnixMicro(cmp.Or(int64(f.remembered("drawn")), s.Now().UnixMicro()))
}

// seed returns a secret that is the same whenever this form is sent for the same purpose, and that only a node can work out.
func (s *server) seed(c *call, purpose ...string) []byte {
	mac := hmac.New(sha256.New, s.CookieKey())
	fmt.Fprintf(mac, "%q %q", purpose, cmp.Or(c.form.text("token"), rand.Text()))
	return mac.Sum(nil)
}

// remove deletes the record with a name, and then leads to the next page. A record that is gone already counts as
// deleted, since that is what a second click finds.
func (s *server) remove(c *call, del func(context.Context, access.Principal, string) error, name, next string) error {
	f := c.form
	switch {
	case f.submit(func() error { return del(c.ctx, c.Principal, name) }), f.problem.Code == api.CodeNotFound:
		return c.redirect(next)
	case f.warned:
		return s.keep(c)
	}
	return f.problem
}
