package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
	"github.com/punt/punt/rpc/warning"
)

func (c *cli) linkEditCommand() *cobra.Command {
	var patch api.LinkPatch
	var update api.LinkUpdate
	var version uint64
	var domain string
	var choice *linkChoice
	cmd := c.clientCommand("edit [LINK]", "Change a link, or all that a filter finds", func(ctx context.Context, cluster *client.Client, args []string) error {
		if len(args) == 0 { // Without a link, these flags are filters and not changes.
			var absent api.LinkPatch
			patch.User, patch.Team, patch.Tags, patch.ExternalID = absent.User, absent.Team, absent.Tags, absent.ExternalID
		}
		patch.User, patch.Team = cmp.Or(update.Patch.User, patch.User), cmp.Or(update.Patch.Team, patch.Team)
		retags := len(update.AddTags)+len(update.RemoveTags) > 0
		if update.Patch = patch; empty(patch) && !retags {
			return errNoChange
		}
		if len(args) == 0 || retags || choice.dryRun {
			if err := choice.refuse("for one LINK, without --dry-run, --add-tag or --remove-tag", "if-version"); err != nil {
				return err
			}
			defer c.warn(warning.Target(patch.LongURL.Value)...)
			return choice.change(ctx, cluster, args, "edited", func(refs []api.LinkRef) ([]api.BatchResult, error) {
				return cluster.EditLinks(ctx, refs, update)
			})
		}
		ref, err := findLink(ctx, cluster, domain, args[0])
		if err != nil {
			return err
		}
		edited, err := cluster.EditLink(ctx, ref, patch, version)
		return c.showAndWarn(warning.Target(patch.LongURL.Value), edited, err)
	})
	cmd.Long = cmd.Short + ". LINK is a code or a whole short URL.\nOnly the fields that you name change, and an empty value clears one. --tag replaces all the tags."
	cmd.Example = `  punt link edit launch --long-url https://example.com/v2 --if-version 1
  punt link edit launch --expires-at= --tag press,archive
  punt link edit --tag spring --add-tag archive --ttl 30d --dry-run
  punt link edit --user ann --set-team support`
	flags := cmd.Flags()
	patchFlag(flags, &patch.LongURL, "long-url", "the new target `URL`", parseText)
	patchFlag(flags, &patch.ExpiresAt, "ttl", "expire this `DURATION` from now, such as 90m or 14d", parseTTL)
	flags.Uint64Var(&version, "if-version", 0, "fail unless the link is still at version `N`")
	domainFlag(flags, &domain)
	linkFlags(flags, &patch)
	bulkEditFlags(flags, &update)
	choice = c.chooseLinks(cmd)
	return cmd
}

func (c *cli) linkDeleteCommand() *cobra.Command {
	var release, erase, yes bool
	var domain string
	var choice *linkChoice
	cmd := c.clientCommand("delete [LINK...]", "Delete links", func(ctx context.Context, cluster *client.Client, args []string) error {
		var err error
		if len(args) > 0 {
			err = choice.refuse("a filter, so it cannot go with LINK", "user", "team", "tag", "external-id")
		} else if err = choice.refuse("only for links that you name", "release", "erase"); err == nil && !yes && !choice.dryRun {
			err = usagef("deleting by a filter needs --yes; --dry-run lists the links")
		}
		if err != nil {
			return err
		}
		if len(args) == 0 || choice.dryRun {
			return choice.change(ctx, cluster, args, "deleted", func(refs []api.LinkRef) ([]api.BatchResult, error) {
				return cluster.DeleteLinks(ctx, refs)
			})
		}
		return eachLink(ctx, cluster, domain, args, func(ref client.Ref) error {
			if erase && !release {
				return c.done(cluster.EraseLink(ctx, ref), "Erased %s. Backups from before now still hold it.", ref.Code)
			}
			return c.done(cluster.DeleteLink(ctx, ref, release), "Deleted %s.", ref.Code)
		})
	})
	cmd.Long = cmd.Short + ". LINK is a code or a whole short URL.\nA deleted link's code is never given out again, unless an admin releases it.\n" +
		"'punt link revert' brings a link back for as long as the setting trash_retention keeps it."
	cmd.Example = "  punt link delete launch\n  punt link delete --tag spring --yes"
	domainFlag(cmd.Flags(), &domain)
	cmd.Flags().BoolVar(&yes, "yes", false, "delete every link that the filters find")
	cmd.Flags().BoolVar(&release, "release", false, "erase, and free the code for another link, also after an earlier delete (admins only)")
	cmd.Flags().BoolVar(&erase, "erase", false, "keep nothing but the code, also after an earlier delete (admins only)")
	choice = c.chooseLinks(cmd)
	return cmd
}
