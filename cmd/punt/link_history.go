package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/punt/punt/rpc/client"
	"github.com/punt/punt/rpc/linkconv"
)

func (c *cli) linkHistoryCommand() *cobra.Command {
	cmd := c.oneLinkCommand("history LINK", "Show who changed a link, and how", func(ctx context.Context, cluster *client.Client, ref client.Ref) error {
		history, err := cluster.History(ctx, ref)
		if err != nil {
			return err
		}
		return c.show(history, func(t *table) {
			t.row("VERSION", "TIME", "USER", "KEY", "ACTION", "CHANGED", "TARGET")
			for i, v := range history.Versions {
				var fields []string
				for _, change := range linkconv.Changes(history.Versions[i:]) {
					fields = append(fields, change.Field)
				}
				t.row(v.Version, v.Time, v.User, v.KeyID, v.Action, strings.Join(fields, ","), c.fit(v.Link.LongURL, 60))
			}
		})
	})
	cmd.Long += "\nIt also shows a link that is in the trash. With --json, each version has all of the link's fields."
	cmd.Example = "  punt link history launch"
	return cmd
}

func (c *cli) linkRevertCommand() *cobra.Command {
	var domain string
	var to, ifVersion uint64
	const short = "Bring back an earlier version of a link, or a deleted link"
	cmd := c.clientCommand("revert LINK [VERSION]", short, func(ctx context.Context, cluster *client.Client, args []string) error {
		ref, err := findLink(ctx, cluster, domain, args[0])
		if err != nil {
			return err
		}
		if len(args) > 1 {
			if to, err = parseWhole[uint64](args[1]); err != nil || to == 0 {
				return usagef("%q is not a version; 'punt link history' shows their numbers", args[1])
			}
		} else {
			history, err := cluster.History(ctx, ref)
			if err != nil {
				return err
			}
			if len(history.Versions) < 2 {
				return fmt.Errorf("%s has no earlier version", ref.Code)
			}
			to, ifVersion = history.Versions[1].Version, cmp.Or(ifVersion, history.Versions[0].Version)
		}
		return c.showFields(cluster.RevertLink(ctx, ref, to, ifVersion))
	})
	cmd.Long = short + ". LINK is a code or a whole short URL.\n" +
		"With no VERSION, it takes back the last change. The visits, owner, team, password and disabled stay as they are."
	cmd.Example = "  punt link revert launch\n  punt link revert launch 3 --if-version 5"
	domainFlag(cmd.Flags(), &domain)
	cmd.Flags().Uint64Var(&ifVersion, "if-version", 0, "fail unless the link is still at version `N`")
	return cmd
}
