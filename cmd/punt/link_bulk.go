package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

// This file lets `punt link edit` and `punt link delete` take the filters of `punt link list` in place of a link.

// filterNames are the flags that choose links when no link is named.
var filterNames = []string{"user", "team", "tag", "external-id", "domain", "search", "words"}

// linkChoice is the links that a command is to change: those that its arguments name, or else those that its filters find.
type linkChoice struct {
	*cli
	flags  *pflag.FlagSet
	dryRun bool
	// filter holds the text that was given for each filter's flag.
	filter map[string][]string
}

// chooseLinks gives a command the filters and --dry-run. It must be called once the command has its own flags, since a flag
// such as --tag is a field's new value beside a link, and a filter without one.
func (c *cli) chooseLinks(cmd *cobra.Command) *linkChoice {
	choice := &linkChoice{cli: c, flags: cmd.Flags(), filter: map[string][]string{}}
	filters := pflag.NewFlagSet("", pflag.ContinueOnError)
	filterFlags(filters, new(api.ListQuery))
	choice.flags.AddFlagSet(filters) // AddFlagSet keeps a flag that the command has already.
	for _, name := range filterNames {
		flag := choice.flags.Lookup(name)
		flag.Value = notedValue{flag.Value, func(text string) { choice.filter[name] = append(choice.filter[name], text) }}
	}
	choice.flags.BoolVar(&choice.dryRun, "dry-run", false, "list the links, and change nothing")
	cmd.Long += "\nWithout LINK, the flags --" + strings.Join(filterNames, ", --") + " choose the links, as in 'punt link list'."
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case slices.Contains(args, ""), len(args) == 0 && len(choice.filter) == 0:
			return fmt.Errorf("'%s' needs LINK, or a filter such as --tag", cmd.CommandPath())
		case len(args) > 0:
			if err := choice.refuse("a filter, so it cannot go with LINK", "search", "words"); err != nil {
				return err
			}
		}
		return argsOf(cmd, args)
	}
	return choice
}

// notedValue is a flag's value that also passes on the text that it is given.
type notedValue struct {
	pflag.Value
	note func(string)
}

func (v notedValue) Set(text string) error {
	v.note(text)
	return v.Value.Set(text)
}

// refuse returns an error that says what a flag is, if one of these flags was given.
func (c *linkChoice) refuse(what string, names ...string) error {
	if at := slices.IndexFunc(names, c.flags.Changed); at >= 0 {
		return usagef("--%s is %s", names[at], what)
	}
	return nil
}

// query returns the filters as a query. An empty filter is refused, or else an unset variable in a script would choose
// every link.
func (c *linkChoice) query() (query api.ListQuery, err error) {
	filters := pflag.NewFlagSet("", pflag.ContinueOnError)
	filterFlags(filters, &query)
	for name, texts := range c.filter {
		if len(texts) > 1 || strings.TrimSpace(texts[0]) == "" && name != "domain" {
			return query, usagef("without LINK, --%s is a filter, and takes one value that is not empty", name)
		}
		if err := filters.Set(name, texts[0]); err != nil {
			return query, err
		}
	}
	query.Limit, query.NoDirectory = api.MaxPage, true
	return query, nil
}

// pages passes the chosen links to each, some at a time.
func (c *linkChoice) pages(ctx context.Context, cluster *client.Client, args []string, each func([]api.Link) error) error {
	if len(args) > 0 {
		domain := c.flags.Lookup("domain").Value.String()
		return eachLink(ctx, cluster, domain, args, func(ref client.Ref) error {
			l, err := cluster.Link(ctx, ref)
			if err != nil {
				return err
			}
			return each([]api.Link{*l})
		})
	}
	query, err := c.query()
	for err == nil {
		var page *api.LinkList
		if page, err = cluster.Links(ctx, query); err != nil {
			break
		}
		if err = each(page.Links); page.Next == nil {
			break
		}
		query.Cursor = *page.Next
	}
	return err
}

// change changes the chosen links, each only at the version that was listed, and prints those that it has changed. The
// verb is what it does, in the past tense.
func (c *linkChoice) change(ctx context.Context, cluster *client.Client, args []string, verb string, send func([]api.LinkRef) ([]api.BatchResult, error)) error {
	var done, refused int
	err := c.pages(ctx, cluster, args, func(page []api.Link) (err error) {
		refs, results := make([]api.LinkRef, len(page)), make([]api.BatchResult, len(page))
		for i := range page {
			refs[i], results[i].Link = page[i].Ref(), &page[i]
		}
		if !c.dryRun && len(page) > 0 {
			results, err = send(refs)
		}
		for i, result := range results {
			if result.Error != nil {
				refused++
				c.note("%s: %s", page[i].ShortURL, result.Error.Detail)
			} else if done++; err == nil {
				err = c.printLink(result.Link)
			}
		}
		return err
	})
	if c.dryRun && err == nil {
		c.note("%d would be %s; nothing was changed", done, verb)
	} else if !c.dryRun && (err == nil || done+refused > 0) {
		c.note("%d %s, %d refused", done, verb, refused)
	}
	if err == nil && refused > 0 {
		return errReported
	}
	return err
}

func (c *cli) printLink(l *api.Link) error {
	if c.json {
		return jsonLines(c.stdout).Encode(l)
	}
	_, err := fmt.Fprintf(c.stdout, "%s\t%s\n", safe(l.ShortURL), safe(c.fit(l.LongURL, 80)))
	return err
}

// bulkEditFlags adds --set-user, --set-team, --add-tag and --remove-tag. An edit by filter needs them, because it takes
// --user, --team and --tag as filters.
func bulkEditFlags(flags *pflag.FlagSet, update *api.LinkUpdate) {
	patchFlag(flags, &update.Patch.User, "set-user", "hand the links to the user of this `NAME` (admins only)", parseText)
	patchFlag(flags, &update.Patch.Team, "set-team", "share the links with the team of this `NAME`", parseText)
	for name, to := range map[string]*[]string{"add": &update.AddTags, "remove": &update.RemoveTags} {
		flags.Func(name+"-tag", name+" this `TAG`, and keep the others; repeat the flag, or use commas, for more", func(text string) error {
			*to = append(*to, splitList(text)...)
			return nil
		})
	}
}
