package main

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
	"github.com/punt/punt/rpc/warning"
)

func (c *cli) userCommand() *cobra.Command {
	var fields api.UserPatch
	newUser := func(name string) api.NewUser {
		return api.NewUser{
			Name: name, Role: fields.Role.Value, Rate: pointer(fields.Rate), Namespaces: fields.Namespaces.Value, Domains: fields.Domains.Value,
			Email: fields.Email.Value, OIDCSubject: fields.OIDCSubject.Value,
		}
	}
	create := c.clientCommand("create NAME", "Add a user, who then needs 'punt key create NAME'", func(ctx context.Context, cluster *client.Client, args []string) error {
		return c.showChangedUser(cluster.CreateUser(ctx, newUser(args[0])))
	})
	invite := c.clientCommand("invite NAME", "Print a link that gives a user their key, and add the user if need be", func(ctx context.Context, cluster *client.Client, args []string) error {
		return c.invite(ctx, cluster, newUser(args[0]), !empty(fields))
	})
	invite.Long = invite.Short + ".\nThe link works once, for 7 days, and starts with the address in --url. The flags are for a new user."
	create.Aliases = []string{"add"}
	edit := c.clientCommand("edit NAME", "Change a user; an empty value restores a default", func(ctx context.Context, cluster *client.Client, args []string) error {
		if empty(fields) {
			return errNoChange
		}
		return c.showChangedUser(cluster.EditUser(ctx, args[0], fields))
	})
	for _, cmd := range []*cobra.Command{create, edit, invite} {
		flags := cmd.Flags()
		patchFlag(flags, &fields.Role, "role", "the `ROLE`: admin, editor, creator or viewer (default editor)", parseText)
		patchFlag(flags, &fields.Rate, "rate", "allow `N` API requests a second on each node, or 0 for any number (default 100)", parseRate)
		listFlag(flags, &fields.Namespaces, "namespace", "a namespace `NAME` that the user may use; repeat the flag for more")
		domainsFlag(flags, &fields.Domains, "a `HOST` that the user is limited to, or 'default'; repeat the flag for more")
		patchFlag(flags, &fields.Email, "email", "the user's `ADDRESS`", parseText)
		patchFlag(flags, &fields.OIDCSubject, "oidc-subject", "link the user to the person with this `SUBJECT` at the identity provider", parseText)
	}
	switchFlag(edit.Flags(), &fields.Disabled, "disabled", "stop the user's keys and sessions; --disabled=false enables them again")
	return parent("user", "Manage users",
		`  punt user create newsletter --role creator --namespace news
  punt key create newsletter
  punt user invite ann --email ann@example.com`,
		create, edit, invite,
		c.clientCommand("list", "List the users", c.listUsers),
		c.clientCommand("get [NAME]", "Show a user, by default yourself", func(ctx context.Context, cluster *client.Client, args []string) error {
			return c.showFields(cluster.User(ctx, cmp.Or(first(args), "me")))
		}),
		removal(c.userDeleteCommand()),
	)
}

// invite adds the user first if there is none of that name. Flagged says that flags such as --role were given. Those
// describe a new user, so the command then fails if the user exists.
func (c *cli) invite(ctx context.Context, cluster *client.Client, user api.NewUser, flagged bool) error {
	_, err := cluster.User(ctx, user.Name)
	if refusal, ok := errors.AsType[*api.Problem](err); flagged || ok && refusal.Code == api.CodeNotFound {
		var added *api.User
		if added, err = cluster.CreateUser(ctx, user); err == nil {
			c.note("Added user %s, with the role %s.", added.Name, added.Role)
		}
	}
	if err != nil {
		return err
	}
	invitation, err := cluster.Invite(ctx, user.Name)
	if err != nil {
		return err
	}
	return c.show(invitation, func(t *table) {
		c.note("Send %s this link. It works once, until %s.", invitation.User, invitation.ExpiresAt.Format(time.RFC3339))
		t.row(invitation.URL)
	})
}

// domainsFlag is a listFlag for the domains of a user or a team, among which the default one is called "default".
func domainsFlag(flags *pflag.FlagSet, field *api.Optional[[]string], usage string) {
	patchFlag(flags, field, "domain", usage, func(text string) ([]string, error) {
		hosts := field.Value
		for _, host := range splitList(text) {
			if host == "default" {
				host = ""
			}
			hosts = append(hosts, host)
		}
		return hosts, nil
	})
}

func domainsText(hosts []string) string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = cmp.Or(host, "default")
	}
	return strings.Join(names, ",")
}

func (c *cli) showChangedUser(user *api.User, err error) error {
	if err != nil {
		return err
	}
	return c.showAndWarn(warning.Rate(user.Name, user.Role, user.Rate), user, nil)
}

func (c *cli) listUsers(ctx context.Context, cluster *client.Client, _ []string) error {
	list, err := cluster.Users(ctx)
	if err != nil {
		return err
	}
	return c.show(list, func(t *table) {
		t.row("USER", "ROLE", "RATE", "NAMESPACES", "DOMAINS", "EMAIL", "DISABLED")
		for _, user := range list.Users {
			t.row(user.Name, user.Role, user.Rate, strings.Join(user.Namespaces, ","), domainsText(user.Domains), user.Email, user.Disabled)
		}
	})
}

func (c *cli) userDeleteCommand() *cobra.Command {
	var heir api.Optional[string]
	cmd := c.clientCommand("delete NAME", "Revoke a user's keys and retire the name; their links stay", func(ctx context.Context, cluster *client.Client, args []string) error {
		if heir.Set {
			return c.done(cluster.HandOver(ctx, args[0], heir.Value), "Deleted user %s. Their links now belong to %s.", args[0], heir.Value)
		}
		return c.done(cluster.DeleteUser(ctx, args[0]), "Deleted user %s. Their links still work.", args[0])
	})
	patchFlag(cmd.Flags(), &heir, "transfer-to", "hand their links to the user of this `NAME`, also after an earlier delete", parseText)
	return cmd
}

func parseRate(text string) (float64, error) {
	rate, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(rate) || math.IsInf(rate, 0) {
		return 0, errors.New("it is not a number")
	}
	return rate, nil
}
