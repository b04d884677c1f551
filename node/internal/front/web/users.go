package web

import (
	"cmp"
	"context"
	"net/url"
	"strconv"

	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/warning"
)

func (s *server) usersPage(c *call) error {
	list, err := s.Accounts.Users(c.ctx, c.Principal)
	if err != nil {
		return err
	}
	return s.render(c, "users", newTable(c, list.Users, func(user api.User) string { return user.Name + " " + user.Email }), nil)
}

// userPage edits the user whom the address names, or else adds one.
func (s *server) userPage(c *call) error {
	if err := c.Require(access.ManageUsers, access.All); err != nil {
		return err
	}
	name := c.query.Get("name")
	if name == "" {
		return s.showRecord(c, "user", "", newForm(map[string]string{"role": api.RoleEditor}).remember("drawn", uint64(s.Now().UnixMicro())))
	}
	user, err := s.Accounts.User(c.ctx, c.Principal, name)
	if err != nil {
		return err
	}
	return s.showRecord(c, "user", user.Name, userForm(user))
}

func userForm(user *api.User) *form {
	return newForm(map[string]string{
		"role": user.Role, "rate": strconv.FormatFloat(user.Rate, 'f', -1, 64),
		"namespaces": listText(user.Namespaces), "domains": domainsText(user.Domains),
		"email": user.Email, "user_disabled": flagText(user.Disabled), "oidc_subject": user.OIDCSubject,
	})
}

func (s *server) saveUser(c *call) error {
	f, name := c.form, c.query.Get("name")
	if name == "" || f.edited("role") || f.edited("rate") {
		f.warn(warning.Rate(cmp.Or(name, f.text("name")), f.text("role"), f.decimal("rate"))...)
	}
	if name == "" {
		return s.addUser(c)
	}
	change, seen := userPatch(f), userPatch(f.original())
	var user *api.User
	if f.submit(func() (err error) {
		user, err = s.Accounts.EditUserOnce(c.ctx, c.Principal, name, change, seen)
		return err
	}) {
		if user.Name == c.User.Name && user.Role != api.RoleAdmin {
			return c.redirect("?done=saved") // The reader may no longer see the users.
		}
		return c.redirect("users?done=saved")
	}
	if f.conflicted() {
		if current, err := s.Accounts.User(c.ctx, c.Principal, name); err == nil {
			f.rebase(userForm(current), "user")
		}
	}
	return s.showRecord(c, "user", name, f)
}

func (s *server) addUser(c *call) error {
	f := c.form
	user := api.NewUser{
		Name: f.text("name"), Role: f.text("role"), Rate: optional(f, "rate", f.decimal),
		Namespaces: f.list("namespaces"), Domains: f.domains("domains"), Email: f.text("email"), OIDCSubject: f.text("oidc_subject"),
	}
	if f.submit(func() error { return s.Accounts.CreateUserOnce(c.ctx, c.Principal, user, s.drawn(f)) }) {
		// A user can do nothing until they have a key.
		return c.redirect("keys?done=added&user=" + url.QueryEscape(user.Name))
	}
	return s.showRecord(c, "user", "", f)
}

func userPatch(f *form) api.UserPatch {
	return api.UserPatch{
		Role: patch(f, "role", f.text), Rate: patch(f, "rate", f.decimal),
		Namespaces: patch(f, "namespaces", f.list), Domains: patch(f, "domains", f.domains),
		Email: patch(f, "email", f.text), Disabled: patch(f, "user_disabled", f.flag), OIDCSubject: patch(f, "oidc_subject", f.text),
	}
}

// domains reads a list of hosts, among which defaultDomain may be.
func (f *form) domains(name string) []string {
	hosts := f.list(name)
	for i, host := range hosts {
		hosts[i] = domainOf(host)
	}
	return hosts
}

// domainsText is the reverse of form.domains.
func domainsText(hosts []string) string {
	var names []string
	for _, host := range hosts {
		names = append(names, cmp.Or(host, defaultDomain))
	}
	return listText(names)
}

func (s *server) deleteUser(c *call) error {
	del := s.Accounts.DeleteUser
	if heir := c.form.text("transfer_to"); heir != "" {
		del = func(ctx context.Context, by access.Principal, name string) error {
			return s.Links.HandOver(ctx, c.Caller, name, heir, func() error { return s.Accounts.DeleteUser(ctx, by, name) })
		}
	}
	return s.remove(c, del, c.query.Get("name"), "users?done=deleted")
}
