package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // For --timezone in an image that has no zone files.

	"github.com/spf13/cobra"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/backupstore"
	"github.com/punt/punt/rpc/client"
	"github.com/punt/punt/rpc/linkfile"
)

// maxJSONRefusals bounds the list of refusals in the JSON summary. All of them are written to standard error.
const maxJSONRefusals = 1000

func (c *cli) importCommand() *cobra.Command {
	options := linkfile.ImportOptions{Domains: map[string]string{}}
	var showProgress bool
	var out string
	cmd := c.clientCommand("import FILE", "Add the links in a file", func(ctx context.Context, cluster *client.Client, args []string) error {
		if err := options.Check(); err != nil {
			return usageError{err}
		}
		if extension := strings.ToLower(filepath.Ext(out)); out != "" && extension != ".csv" && extension != ".xlsx" {
			return usageError{errors.New("--out needs a name that ends in .csv or .xlsx")}
		}
		file, err := c.openTwiceReadable(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		if err := describeCluster(ctx, cluster, &options, out != ""); err != nil {
			return err
		}
		if out == "" {
			return c.importFile(ctx, cluster, file, options, showProgress)
		}
		// The result is kept even if some rows were refused, since it says which.
		var outcome error
		options.ResultWorkbook = strings.EqualFold(filepath.Ext(out), ".xlsx")
		err = backupstore.ReplaceFile(out, func(result io.Writer) error {
			options.Result = result
			if outcome = c.importFile(ctx, cluster, file, options, showProgress); errors.Is(outcome, errReported) {
				return nil
			}
			return outcome
		})
		return cmp.Or(err, outcome)
	})
	cmd.Long = `Add the links in a file, or on standard input if FILE is -. The file may be a spreadsheet, a list of
URLs, a web server's redirects, or an export of punt, Shlink, YOURLS, Dub, Bitly, Kutt, Chhoto or
golink, as CSV, JSON or .xlsx.

No link is changed without --update, so it is safe to run again. Each row that is refused is
reported with its place and cause, the rest go in, and the exit status is then 1.

The fields for --column are:
` + wrapped(append(linkfile.Fields(), linkfile.Ignore))
	cmd.Example = `  punt import --dry-run campaign.xlsx
  punt import campaign.xlsx --out with-links.xlsx --column "Landing page=long_url"
  punt import with-links.xlsx --update
  punt import yourls.csv --timezone Europe/Berlin
  punt import bitly.xlsx --domain bit.ly= --domain old.example=go.example.org`
	flags := cmd.Flags()
	flags.BoolVar(&options.DryRun, "dry-run", false, "show how the columns are read and what would happen, and import nothing")
	flags.StringVar(&out, "out", "", "write the file's rows, each with its short link or refusal, to this .csv or .xlsx `FILE`")
	flags.BoolVar(&options.Update, "update", false, "give links that are there already the file's targets, titles and tags")
	flags.Func("column", "`HEADER=FIELD` says what a column holds; HEADER may be its number; repeat it for more", options.Choose)
	flags.StringVar(&options.User, "user", "", "give every link to the user with this `NAME` (admins only)")
	flags.Func("domain", "`OLD=NEW` puts the file's domain OLD on NEW; either may be empty, for the default; repeat it for more", func(text string) error {
		from, to, paired := strings.Cut(text, "=")
		if !paired {
			return fmt.Errorf("write %s=NEW, with nothing after = for the default domain", text)
		}
		options.Domains[strings.TrimSpace(from)] = strings.TrimSpace(to)
		return nil
	})
	flags.Func("timezone", "the `ZONE` of times that name none, such as Europe/Berlin or +05:30 (default UTC)", func(name string) (err error) {
		options.Timezone, err = parseZone(name)
		return err
	})
	flags.StringVar(&options.DateOrder, "date-order", "", "the `ORDER` of dates such as 03/04/2024: dmy or mdy")
	flags.StringVar(&options.Encoding, "encoding", "", "the `NAME` of the text's encoding, such as windows-1252 (default UTF-8, or as its byte-order mark says)")
	flags.BoolVar(&showProgress, "progress", isTerminal(c.stderr), "show a progress bar, as is done on a terminal")
	_ = cmd.RegisterFlagCompletionFunc("encoding", cobra.FixedCompletions(encodingCompletions(), cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return cmd
}

func encodingCompletions() (list []cobra.Completion) {
	for _, encoding := range linkfile.Encodings() {
		list = append(list, cobra.CompletionWithDesc(encoding[0], encoding[1]))
	}
	return list
}

// wrapped lists words on indented lines.
func wrapped(words []string) string {
	var lines []string
	for line := range slices.Chunk(words, 7) {
		lines = append(lines, "  "+strings.Join(line, ", "))
	}
	return strings.Join(lines, ",\n")
}

func parseZone(name string) (*time.Location, error) {
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, errors.New("give a zone such as Europe/Berlin, or an offset such as +05:30")
	}
	return zone, nil
}

// describeCluster fills in what an import needs to know of the cluster, as far as the caller may see it.
func describeCluster(ctx context.Context, cluster *client.Client, options *linkfile.ImportOptions, wantsResult bool) error {
	me, err := cluster.User(ctx, "me")
	if err != nil {
		return err
	}
	domains, err := cluster.Domains(ctx)
	if err != nil {
		return err
	}
	for _, domain := range domains.Domains {
		options.Registered = append(options.Registered, domain.Host)
	}
	// Only an admin may read the settings, but an import of nothing tells anybody the base URL.
	reply, err := cluster.Import(ctx, nil, api.ImportQuery{DryRun: true})
	if err != nil {
		return err
	}
	options.Caller, options.BaseURL = *me, reply.BaseURL
	if reply.BaseURL == "" && (options.Update || wantsResult) {
		return errors.New("this node runs the first release, which has neither --update nor --out; upgrade the cluster first")
	}
	if me.Role != api.RoleAdmin {
		return nil
	}
	settings, err := cluster.Settings(ctx)
	if refusal, ok := errors.AsType[*api.Problem](err); ok && refusal.Code == api.CodeForbidden {
		return nil // The admin's key may only create links, so the node checks each owner, as it does for other roles.
	}
	if err != nil {
		return err
	}
	if options.BaseURL = cmp.Or(options.BaseURL, settings.BaseURL); options.User != "" {
		// An admin's import accepts any name as the owner, so a mistyped --user would otherwise go unnoticed.
		_, err = cluster.User(ctx, options.User)
	}
	return err
}

func (c *cli) importFile(ctx context.Context, cluster *client.Client, file *os.File, options linkfile.ImportOptions, showProgress bool) error {
	report := struct {
		linkfile.Summary
		DryRun   bool               `json:"dry_run"`
		Refusals []linkfile.Refusal `json:"refusals"`
	}{DryRun: options.DryRun, Refusals: []linkfile.Refusal{}}
	bar := c.newProgress(showProgress, "checking the file", -1)
	started := false
	options.Progress = func(done, total int) {
		if !started {
			bar.clear()
			bar, started = c.newProgress(showProgress, "importing", total), true
		}
		bar.set(done)
	}
	options.Refused = func(refusal linkfile.Refusal) {
		if bar.note("%s", refusal); len(report.Refusals) < maxJSONRefusals {
			report.Refusals = append(report.Refusals, refusal)
		}
	}

	var err error
	report.Summary, err = linkfile.Import(ctx, cluster, file, options)
	if bar.clear(); options.DryRun && !c.json {
		c.preview(report.Summary)
	}
	if err != nil && !started {
		return fmt.Errorf("nothing was imported: %w", err)
	}
	for _, notice := range report.Notices {
		c.note("note: %s", notice)
	}
	counts := fmt.Sprintf("%d added, %d already there, %d refused", report.Added, report.Existing, report.Refused)
	if options.Update {
		counts += fmt.Sprintf(", %d updated", report.Updated)
	}
	if options.DryRun {
		counts += " (a dry run: nothing was written)"
	}
	if err != nil {
		return fmt.Errorf("%w; so far %s; run the same command again to go on", err, counts)
	}
	if err = c.show(report, func(t *table) { t.line("%s", counts) }); err == nil && report.Refused > 0 {
		return errReported
	}
	return err
}

// preview shows which column was taken for what, and the first links. Scripts read the counts from standard output, so
// this goes to standard error.
func (c *cli) preview(s linkfile.Summary) {
	t := newTable(c.stderr)
	if len(s.Columns) > 0 {
		t.row("COLUMN", "FIELD", "EXAMPLE")
		for _, column := range s.Columns {
			t.row(clip(column.Header, 40), cmp.Or(column.Field, linkfile.Ignore), clip(column.Example, 60))
		}
		t.gap()
	}
	if len(s.Sample) > 0 {
		t.row("CODE", "TARGET", "TITLE", "TAGS", "CREATED", "EXPIRES", "VISITS")
		for _, r := range s.Sample {
			t.row(path.Join(r.Domain, cmp.Or(r.ShortCode, "(random)")), clip(r.LongURL, 200), clip(r.Title, 40),
				clip(strings.Join(r.Tags, ","), 40), r.CreatedAt, r.ExpiresAt, r.Visits)
		}
		t.gap()
	}
	_ = t.flush() // There is nowhere to report a failure to write to standard error.
}
