package web

import (
	"cmp"
	"net/url"
	"slices"
	"time"

	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/accounts"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/warning"
)

// shownKeys is enough for all the keys of one user.
const shownKeys = accounts.MaxKeysPerUser

type keysData struct {
	Form *form
	// Users is empty if there are too many to choose from a list.
	Users []choice
	// Created is the one chance to see a key's secret.
	Created *api.Key

	// Of is the user whose keys are listed, or "" for all that the reader manages.
	Of      string
	Keys    []api.Key
	Omitted int
	Now     time.Time
	// Warnings holds the warning for revoking a key, by the key's ID.
	Warnings map[string]string
}

func (s *server) keysPage(c *call) error {
	d := &keysData{Form: newForm(map[string]string{"user": cmp.Or(c.query.Get("for"), c.query.Get("user"), c.User.Name)})}
	if err := s.findKeys(c, d); err != nil {
		return err
	}
	return s.render(c, "keys", d, nil)
}

// createKey answers with the page itself, since a redirect could not carry the secret. A reload therefore sends the
// form again, and gets the same key.
func (s *server) createKey(c *call) error {
	f := c.form
	d := &keysData{Form: f}
	request := api.NewKey{User: f.text("user"), Name: f.text("name"), Scope: f.text("scope"), ExpiresAt: optional(f, "expires_at", f.time), Readable: f.flag("readable")}
	f.submit(func() (err error) {
		seed := s.seed(c, "new key", c.User.Name, request.User, request.Name, request.Scope, f.text("expires_at"), f.text("readable"))
		d.Created, err = s.Accounts.CreateKeyOnce(c.ctx, c.Principal, request, seed)
		return err
	})
	if f.problem == nil || f.problem.Code == api.CodeConflict {
		// The next press of the button is to make another key.
		d.Form = newForm(map[string]string{"user": f.text("user")})
		d.Form.problem = f.problem
	}
	// A failure to list the keys must not lose the secret.
	if err := s.findKeys(c, d); err != nil && d.Created == nil {
		return err
	} else if err != nil {
		d.Form.refuse(api.NewProblem(api.CodeUnavailable, "the key was made, but the list of keys is not available now"))
	}
	return s.render(c, "keys", d, d.Form.problem)
}

func (s *server) revokeKey(c *call) error {
	id, owner := c.query.Get("id"), cmp.Or(c.query.Get("for"), c.User.Name)
	// Another user's key is "not found" to a reader who may not manage it, and that must not pass for "revoked already".
	if err := c.Require(access.ManageKeys, access.User(owner)); err != nil {
		return err
	}
	d := &keysData{}
	if err := s.findKeys(c, d); err != nil {
		return err
	}
	if text := d.Warnings[id]; text != "" {
		c.form.warn(text)
	}
	next := url.Values{"done": {"revoked"}, "user": {d.Of}, "for": {owner}}
	return s.remove(c, s.Accounts.DeleteKey, id, "keys?"+next.Encode())
}

func (s *server) findKeys(c *call, d *keysData) error {
	d.Of, d.Now = c.query.Get("user"), s.Now()
	list, err := s.Accounts.Keys(c.ctx, c.Principal, d.Of)
	if err != nil {
		return err
	}
	slices.Reverse(list.Keys)
	d.Keys = list.Keys[:min(len(list.Keys), shownKeys)]
	d.Omitted = len(list.Keys) - len(d.Keys)
	if !c.Can(access.ManageKeys, access.All) {
		return nil
	}
	users, err := s.Accounts.Users(c.ctx, c.Principal)
	if err == nil && d.Of != "" {
		list, err = s.Accounts.Keys(c.ctx, c.Principal, "")
	}
	if err != nil {
		return err
	}
	if id := warning.LastAdminKey(users.Users, list.Keys, s.Now()); id != "" {
		d.Warnings = map[string]string{id: warning.NoAdminKey}
	}
	if len(users.Users) <= maxChoices {
		for _, user := range users.Users {
			d.Users = append(d.Users, choice{user.Name, user.Name + " (" + user.Role + ")"})
		}
	}
	return nil
}
