package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/calendar"
	"github.com/punt/punt/rpc/client"
	"github.com/punt/punt/rpc/linkfile"
)

// visitFlags holds the flags that punt report and punt visits share.
type visitFlags struct {
	filter                 api.VisitFilter
	from, to, zone, format string
}

func (v *visitFlags) add(flags *pflag.FlagSet) {
	f := &v.filter
	flags.StringVar(&v.from, "from", "", "only visits from this `TIME` on: 2030-01-31, 2030-01-31T18:00:00Z, or 7d for that long ago")
	flags.StringVar(&v.to, "to", "", "only visits before this `TIME`")
	flags.StringVar(&v.zone, "tz", "UTC", "the time `ZONE` of days, such as Europe/Berlin")
	flags.StringVar(&v.format, "format", "table", "the `FORMAT`: table or csv")
	flags.StringVar(&f.Code, "code", "", "only the link with this `CODE`")
	domainFilterFlag(flags, &f.Domain)
	flags.StringVar(&f.Tag, "tag", "", "only links with this `TAG`")
	flags.StringVar(&f.Team, "team", "", "only the links of the team with this `NAME`")
	flags.StringVar(&f.User, "user", "", "only the links of the user with this `NAME`")
	flags.StringVar(&f.Referrer, "referrer", "", "only visits that came from this `HOST`, or direct")
	flags.StringVar(&f.Device, "device", "", "only visits from this `KIND` of device: mobile, tablet, desktop, tv or script")
	flags.StringVar(&f.OS, "os", "", "only visits from this `SYSTEM`, such as ios, android or windows")
	flags.StringVar(&f.Browser, "browser", "", "only visits from the browser with this `NAME`")
	flags.StringVar(&f.Country, "country", "", "only visits from the country with this `CODE`, such as NL")
}

// read checks the flags, and returns the filter that they describe.
func (v *visitFlags) read(json bool) (api.VisitFilter, error) {
	f, now := v.filter, time.Now()
	zone, err := calendar.Zone(v.zone)
	switch {
	case err != nil:
		return f, usagef("--tz %v", err)
	case v.format != "table" && v.format != "csv":
		return f, usagef("--format is table or csv; for JSON, give --json")
	case v.format == "csv" && json:
		return f, usagef("give --format csv or --json, but not both")
	}
	if v.from != "" {
		if f.From, err = parseMoment(v.from, now, zone); err != nil {
			return f, usagef("--from: %v", err)
		}
	}
	if v.to != "" {
		if f.To, err = parseMoment(v.to, now, zone); err != nil {
			return f, usagef("--to: %v", err)
		}
	}
	return f, nil
}

func (c *cli) reportCommand() *cobra.Command {
	var flags visitFlags
	var query api.ReportQuery
	cmd := c.clientCommand("report", "Add up visits by day, link, tag, referrer and more", func(ctx context.Context, cluster *client.Client, _ []string) (err error) {
		if query.VisitFilter, err = flags.read(c.json); err != nil {
			return err
		}
		query.Zone = flags.zone
		report, err := cluster.Report(ctx, query)
		if err != nil {
			return err
		}
		if flags.format == "csv" {
			err = linkfile.WriteReport(c.stdout, report)
		} else {
			err = c.show(report, func(t *table) { printReport(t, query.By, report) })
		}
		if !c.json {
			c.noteGaps(report)
		}
		return err
	})
	cmd.Example = `  punt report --tag spring --from 2030-03-01 --to 2030-04-01 --tz Europe/Berlin
  punt report --by referrer --code launch --from 7d
  punt report --by link --format csv > links.csv`
	cmd.Flags().StringVar(&query.By, "by", api.ByDay, "a row for each `THING`: link, tag, hour, day, month, referrer, device, os, browser, country or rule")
	cmd.Flags().IntVar(&query.Limit, "limit", 0, "show only the first `N` rows")
	flags.add(cmd.Flags())
	return cmd
}

func printReport(t *table, by string, report *api.Report) {
	t.row("visits", report.Visits)
	t.row("visitors", report.Visitors)
	t.row("bots", report.Bots)
	if len(report.Rows) > 0 {
		t.gap()
		t.row(strings.ToUpper(by), "VISITS", "VISITORS")
	}
	for _, row := range report.Rows {
		t.row(row.Name, row.Visits, row.Visitors)
	}
}

// noteGaps says what a report does not cover.
func (c *cli) noteGaps(report *api.Report) {
	since := report.DetailFrom.UTC().Format(time.RFC3339)
	if report.Partial {
		c.note("This report leaves out the time before %s, for which there are no single visits.", since)
	}
	if report.OlderVisits > 0 {
		c.note("%d of the visits are from before %s. They are known only by UTC day, and their visitors are not counted.", report.OlderVisits, since)
	}
	if report.MoreRows > 0 {
		c.note("For %d more rows, raise --limit.", report.MoreRows)
	}
}

func (c *cli) visitsCommand() *cobra.Command {
	var flags visitFlags
	var query api.VisitQuery
	cmd := c.clientCommand("visits", "List single visits, newest first", func(ctx context.Context, cluster *client.Client, _ []string) (err error) {
		if query.VisitFilter, err = flags.read(c.json); err != nil {
			return err
		}
		if query.Limit < 0 || query.Limit > api.MaxPage {
			return usagef("--limit is from 1 to %d; --format csv without it gives every visit", api.MaxPage)
		}
		if flags.format == "csv" {
			return cluster.ExportVisits(ctx, query, c.stdout)
		}
		list, err := cluster.Visits(ctx, query)
		if err != nil {
			return err
		}
		err = c.show(list, func(t *table) { printVisits(t, list.Visits) })
		if list.Next != nil && !c.json {
			c.note("For more, raise --limit or add --cursor %s", *list.Next)
		}
		return err
	})
	cmd.Example = `  punt visits --code launch
  punt visits --tag spring --from 30d --format csv > visits.csv`
	cmd.Flags().IntVar(&query.Limit, "limit", 0, "show at most `N` visits (default 50, or all of them as CSV)")
	cmd.Flags().StringVar(&query.Cursor, "cursor", "", "go on from this `CURSOR` of an earlier list")
	flags.add(cmd.Flags())
	return cmd
}

func printVisits(t *table, visits []api.Visit) {
	t.row("TIME", "LINK", "VISITOR", "REFERRER", "DEVICE", "OS", "BROWSER", "COUNTRY", "RULE")
	for _, v := range visits {
		who := v.Visitor
		if v.Bot {
			who = "bot"
		}
		t.row(v.Time, strings.TrimPrefix(v.Domain+"/"+v.Code, "/"), who, v.Referrer, v.Device, v.OS, v.Browser, v.Country, v.Rule)
	}
}
