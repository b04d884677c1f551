package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

func (c *cli) teamCommand() *cobra.Command {
	var fields api.TeamPatch
	create := c.clientCommand("create NAME", "Add a team, whose members share its links", func(ctx context.Context, cluster *client.Client, args []string) error {
		return c.showFields(cluster.CreateTeam(ctx, api.Team{
			Name: args[0], Members: fields.Members.Value, Namespaces: fields.Namespaces.Value, Domains: fields.Domains.Value,
		}))
	})
	create.Aliases = []string{"add"}
	edit := c.clientCommand("edit NAME", "Change a team; an empty value clears a list", func(ctx context.Context, cluster *client.Client, args []string) error {
		if empty(fields) {
			return errNoChange
		}
		return c.showFields(cluster.EditTeam(ctx, args[0], fields))
	})
	edit.Long = edit.Short + ".\n--member, --namespace and --domain replace the whole list."
	for _, cmd := range []*cobra.Command{create, edit} {
		listFlag(cmd.Flags(), &fields.Members, "member", "a `USER` who is in the team; repeat the flag for more")
		listFlag(cmd.Flags(), &fields.Namespaces, "namespace", "a namespace `NAME` that the members may use; repeat the flag for more")
		domainsFlag(cmd.Flags(), &fields.Domains, "a `HOST` that the members may use, or 'default'; repeat the flag for more")
	}
	edit.Flags().StringSliceVar(&fields.AddMembers, "add-member", nil, "add this `USER`, and keep the other members")
	edit.Flags().StringSliceVar(&fields.RemoveMembers, "remove-member", nil, "remove this `USER`, and keep the other members")
	return parent("team", "Manage teams",
		`  punt team create support --member ann,bo --namespace help
  punt team edit support --remove-member bo`,
		create, edit,
		c.clientCommand("list", "List your teams, or all teams for an admin", c.listTeams),
		c.clientCommand("get NAME", "Show a team and its members", func(ctx context.Context, cluster *client.Client, args []string) error {
			return c.showFields(cluster.Team(ctx, args[0]))
		}),
		removal(c.clientCommand("delete NAME", "Remove a team; its links stay with their owners", func(ctx context.Context, cluster *client.Client, args []string) error {
			return c.done(cluster.DeleteTeam(ctx, args[0]), "Deleted team %s. Its links stay with their owners.", args[0])
		})),
	)
}

func (c *cli) listTeams(ctx context.Context, cluster *client.Client, _ []string) error {
	list, err := cluster.Teams(ctx)
	if err != nil {
		return err
	}
	return c.show(list, func(t *table) {
		t.row("TEAM", "MEMBERS", "NAMESPACES", "DOMAINS")
		for _, team := range list.Teams {
			t.row(team.Name, len(team.Members), strings.Join(team.Namespaces, ","), domainsText(team.Domains))
		}
	})
}
