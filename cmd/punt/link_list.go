package main

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

// maxListed bounds a list, which is held in memory to line up its columns.
const maxListed = 100_000

func (c *cli) linkListCommand() *cobra.Command {
	var query api.ListQuery
	var limit int
	cmd := c.clientCommand("list", "List links, newest first", func(ctx context.Context, cluster *client.Client, _ []string) error {
		if limit < 1 || limit > maxListed {
			return usagef("--limit is from 1 to %d; 'punt export' gives every link", maxListed)
		}
		list, err := listLinks(ctx, cluster, query, limit)
		if err != nil {
			return err
		}
		err = c.show(list, func(t *table) {
			t.row("SHORT URL", "VISITS", "CREATED", "TARGET", "TITLE")
			for _, link := range list.Links {
				t.row(link.ShortURL, link.Visits, link.CreatedAt, c.fit(link.LongURL, 60), c.fit(link.Title, 40))
			}
		})
		if list.Next != nil && !c.json {
			c.note("For more, raise --limit or add --cursor %s", *list.Next)
		}
		return err
	})
	cmd.Example = `  punt link list --search pricing
  punt link list --user ci --limit 1000 --json`
	cmd.Flags().IntVar(&limit, "limit", api.DefaultPage, "show at most `N` links")
	cmd.Flags().StringVar(&query.Cursor, "cursor", "", "go on from this `CURSOR` of an earlier list")
	cmd.Flags().BoolVar(&query.Deleted, "deleted", false, "list the trash, the last link deleted first")
	filterFlags(cmd.Flags(), &query)
	return cmd
}

func filterFlags(flags *pflag.FlagSet, query *api.ListQuery) {
	flags.StringVar(&query.User, "user", "", "only the links of the user with this `NAME`")
	flags.StringVar(&query.Tag, "tag", "", "only links with this `TAG`")
	flags.StringVarP(&query.Search, "search", "q", "", "only links with this `TEXT` in their code, target or title")
	flags.StringVar(&query.ExternalID, "external-id", "", "only links with this external `ID`")
	flags.StringVar(&query.Team, "team", "", "only the links of the team with this `NAME`")
	flags.StringVar(&query.Words, "words", "", "only links with all these `WORDS` in their code, target, title or tags, or with this short URL")
	domainFilterFlag(flags, &query.Domain)
}

// domainFilterFlag leaves domain nil unless the flag is given, because an empty value means the default domain.
func domainFilterFlag(flags *pflag.FlagSet, domain **string) {
	flags.Func("domain", "only links on this `HOST`; empty for the default domain", func(host string) error {
		*domain = &host
		return nil
	})
}

// listLinks reads page after page until it has limit links or there are no more. With a filter, a page may be short or
// empty and still not be the last.
func listLinks(ctx context.Context, cluster *client.Client, query api.ListQuery, limit int) (*api.LinkList, error) {
	list := &api.LinkList{Links: []api.Link{}}
	for {
		query.Limit = min(limit-len(list.Links), api.MaxPage)
		page, err := cluster.Links(ctx, query)
		if err != nil {
			return nil, err
		}
		list.Links, list.Next = append(list.Links, page.Links...), page.Next
		if page.Next == nil || len(list.Links) >= limit {
			return list, nil
		}
		query.Cursor = *page.Next
	}
}

func (c *cli) linkTopCommand() *cobra.Command {
	var query api.TopQuery
	cmd := c.clientCommand("top", "List the most visited links", func(ctx context.Context, cluster *client.Client, _ []string) error {
		top, err := cluster.Top(ctx, query)
		if err != nil {
			return err
		}
		return c.show(top, func(t *table) {
			t.row("SHORT URL", "VISITS", "TARGET")
			for _, link := range top.Links {
				t.row(link.ShortURL, link.WindowVisits, c.fit(link.LongURL, 80))
			}
		})
	})
	cmd.Example = "  punt link top --window hour"
	cmd.Flags().StringVar(&query.Window, "window", api.WindowDay, "count the visits of this `PERIOD`: hour, day or all")
	cmd.Flags().IntVar(&query.Limit, "limit", 10, "show at most `N` links")
	return cmd
}
