package main

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

func (c *cli) linkCommand() *cobra.Command {
	return parent("link", "Show, change and delete links",
		`  punt link list --tag press
  punt link get launch
  punt link edit launch --long-url https://example.com/v2
  punt link stats https://go.example.com/launch`,
		c.oneLinkCommand("get LINK", "Show a link", func(ctx context.Context, cluster *client.Client, ref client.Ref) error {
			return c.showFields(cluster.Link(ctx, ref))
		}),
		c.linkListCommand(), c.linkTopCommand(), c.linkEditCommand(), c.linkDeleteCommand(), c.linkStatsCommand(), c.linkQRCommand(),
		c.linkHistoryCommand(), c.linkRevertCommand(), c.linkDisableCommand(), c.linkTryCommand(), c.linkDeleteVisitsCommand(),
	)
}

// oneLinkCommand makes a command that acts on the link that each argument names.
func (c *cli) oneLinkCommand(use, short string, act func(context.Context, *client.Client, client.Ref) error) *cobra.Command {
	var domain string
	cmd := c.clientCommand(use, short, func(ctx context.Context, cluster *client.Client, args []string) error {
		return eachLink(ctx, cluster, domain, args, func(ref client.Ref) error { return act(ctx, cluster, ref) })
	})
	cmd.Long = short + ". LINK is a code or a whole short URL."
	domainFlag(cmd.Flags(), &domain)
	return cmd
}

// eachLink acts on the link that each argument names, and stops at the first failure.
func eachLink(ctx context.Context, cluster *client.Client, domain string, args []string, act func(client.Ref) error) error {
	for _, arg := range args {
		ref, err := findLink(ctx, cluster, domain, arg)
		if err == nil {
			err = act(ref)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func domainFlag(flags *pflag.FlagSet, domain *string) {
	flags.StringVar(domain, "domain", "", "the `HOST` of a code that is not on the default domain")
}

// linkFlags adds the flags that `punt shorten` and `punt link edit` share, and binds them to a patch.
func linkFlags(flags *pflag.FlagSet, p *api.LinkPatch) {
	patchFlag(flags, &p.Title, "title", "the link's `TITLE`", parseText)
	listFlag(flags, &p.Tags, "tag", "a `TAG`; repeat the flag, or use commas, for more")
	patchFlag(flags, &p.ExpiresAt, "expires-at", "stop redirecting at this `TIME`, such as 2030-01-31T18:00:00Z", parseTime)
	patchFlag(flags, &p.StartsAt, "starts-at", "start redirecting at this `TIME`", parseTime)
	patchFlag(flags, &p.RedirectStatus, "redirect-status", "redirect with this `STATUS`: 301, 302, 307 or 308", parseWhole[int])
	patchFlag(flags, &p.MaxVisits, "max-visits", "stop redirecting after `N` visits", parseWhole[uint64])
	patchFlag(flags, &p.CacheSeconds, "cache-seconds", "let browsers and CDNs keep the redirect for `N` seconds", parseWhole[int])
	patchFlag(flags, &p.Password, "password", "ask visitors for this `PASSWORD`", parseText)
	patchFlag(flags, &p.User, "user", "the owner's `NAME`; only an admin may name another", parseText)
	patchFlag(flags, &p.ExternalID, "external-id", "your own `ID` for the link, by which lists find it", parseText)
	patchFlag(flags, &p.Disabled, "disabled", "take the link down for this `REASON` (admins only)", parseText)
	patchFlag(flags, &p.Team, "team", "share the link with the team of this `NAME`", parseText)
	switchFlag(flags, &p.Unlisted, "unlisted", "keep the link out of the directory")
	switchFlag(flags, &p.ForwardQuery, "forward-query", "pass a visit's query on to the target")
	ruleFlags(flags, p)
}
