package web

import (
	"cmp"
	"io"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/linkfile"
)

const (
	topLinks = 20
	// breakdownRows is how many rows of a breakdown the page shows. Its CSV has all of them.
	breakdownRows = 50
)

// facet is a way to break the overview down. By is the report's "by", and also names the filter that a click on a row sets.
type facet struct {
	by, title string
	// label names the filter, and is "" if there is none.
	label string
	name  func(string) string
}

func facets() []facet {
	same := func(name string) string { return name }
	return []facet{
		{api.ByLink, "Links", "", same}, {api.ByTag, "Tags", "Tag", same},
		{api.ByReferrer, "Referrers", "Referrer", referrerName}, {api.ByCountry, "Countries", "Country", capital},
		{api.ByDevice, "Devices", "Device", deviceName}, {api.ByOS, "Systems", "System", systemName},
		{api.ByBrowser, "Browsers", "Browser", capital}, {api.ByRule, "Rules", "", ruleName},
	}
}

// overview is what the page's address asks for.
type overview struct {
	timeRange
	// values holds the parameters that are filled in.
	values url.Values
}

func (s *server) overviewOf(c *call) (o overview, err error) {
	o.values = c.filledIn("window", "from", "to", "tz", "code", "on", "tag", "team", "user", "referrer", "country", "device", "os", "browser")
	o.timeRange, err = timeRangeOf(o.values, zoneOf(c), s.Now())
	return o, err
}

func (o overview) filter() api.VisitFilter {
	get := o.values.Get
	f := api.VisitFilter{
		From: o.from, To: o.to, Code: get("code"), Tag: get("tag"), Team: get("team"), User: get("user"),
		Referrer: get("referrer"), Device: get("device"), OS: get("os"), Browser: get("browser"), Country: get("country"),
	}
	if on := get("on"); on != "" {
		f.Domain = new(domainOf(on))
	}
	return f
}

// path returns the address of a page with the overview's parameters, changed by names and values in turn. An empty value
// takes its parameter out.
func (o overview) path(page string, changes ...string) string {
	values := maps.Clone(o.values)
	for change := range slices.Chunk(changes, 2) {
		name, value := change[0], change[1]
		if values.Set(name, value); value == "" {
			values.Del(name)
		}
	}
	return root + page + address(values, nil)
}

// reportOn returns the address of the overview of the links that a list's filter finds. It returns "" if there is no
// filter, or one that a report does not have.
func reportOn(filter url.Values) string {
	for name := range filter {
		if !slices.Contains([]string{"tag", "on", "user", "team"}, name) {
			return ""
		}
	}
	if len(filter) == 0 {
		return ""
	}
	return overview{values: filter}.path("overview")
}

// tabs returns a tab for each of some windows.
func (o overview) tabs(windows []choice) []tab {
	var tabs []tab
	for _, w := range windows {
		tabs = append(tabs, tab{Path: o.path("overview", "window", w.Value, "from", "", "to", ""), Label: w.Label, Current: w.Value == o.window})
	}
	return tabs
}

// chip is a filter that has no field in the form. Its path leads to the overview without it.
type chip struct{ Name, Value, Label, Shown, Path string }

func (o overview) chips() []chip {
	var chips []chip
	if code := o.values.Get("code"); code != "" {
		chips = append(chips, chip{"code", code, "Link", code, o.path("overview", "code", "", "on", "")})
	}
	for _, f := range facets() {
		if value := o.values.Get(f.by); value != "" && f.by != api.ByTag {
			chips = append(chips, chip{f.by, value, f.label, f.name(value), o.path("overview", f.by, "")})
		}
	}
	return chips
}

func (o overview) breakdown(f facet, report *api.Report) breakdown {
	tallies := make([]api.Tally, len(report.Rows))
	for i, row := range report.Rows {
		tallies[i] = api.Tally{Name: row.Name, Visits: row.Visits}
	}
	b := breakdown{Title: f.title, Shares: shares(tallies, f.name), More: report.MoreRows, CSV: o.path("report", "by", f.by)}
	for i, row := range report.Rows {
		switch {
		case f.by == api.ByLink:
			b.Shares[i].Path = o.path("overview", "code", row.Code, "on", row.Domain)
		case f.label != "":
			b.Shares[i].Path = o.path("overview", f.by, row.Name)
		}
		if f.by == api.ByCountry {
			b.Shares[i].Flag = flag(row.Name)
		}
	}
	return b
}

type overviewData struct {
	Total   *pb.Total
	Windows []tab
	Zone    string

	Filter *form
	// Links has the suggestions for the filter's fields.
	Links    linksData
	Chips    []chip
	Filtered bool
	// Link is the link that the filter names, if any, and Imported is how many of its visits have no history.
	Link     *api.Link
	Imported uint64

	Problem        *api.Problem
	Report         *api.Report
	Chart          chart
	Breakdowns     []breakdown
	CSV, VisitsCSV string
	// Visits is the address of the list of single visits.
	Visits string
}

func (s *server) overviewPage(c *call) error {
	totals, err := s.Links.Totals(c.ctx, c.Caller, pb.Totals_NOTHING, "")
	if err != nil {
		return err
	}
	o, err := s.overviewOf(c)
	d := &overviewData{
		Total: totals[0], Windows: o.tabs(windows()), Zone: o.zone.String(), Filter: &form{values: o.values}, Chips: o.chips(),
		Filtered: o.filter() != api.VisitFilter{From: o.from, To: o.to} || o.window == "",
		CSV:      o.path("report", "by", o.csvStep()), VisitsCSV: o.path("report"), Visits: o.path("visits"),
	}
	if err == nil {
		err = s.findReports(c, o, d)
	}
	d.Problem = problem.From(err)
	if err != nil && (d.Problem.Code == api.CodeUpgradePending || d.Problem.Code == api.CodeTooLarge && !d.Filtered) {
		return s.topPage(c, o, d)
	}
	if err := cmp.Or(s.findChoices(c, &d.Links), s.findNamedLink(c, o, d)); err != nil {
		return err
	}
	return s.render(c, "overview", d, d.Problem)
}

func (s *server) findReports(c *call, o overview, d *overviewData) error {
	by := []string{o.step}
	for _, f := range facets() {
		by = append(by, f.by)
	}
	reports, err := s.Reports.Reports(c.ctx, c.Caller, api.ReportQuery{VisitFilter: o.filter(), Zone: o.reportZone(), Limit: breakdownRows}, by...)
	if err != nil {
		return err
	}
	d.Report, d.Chart = reports[0], o.chart(reports[0].Rows, s.Now())
	for i, f := range facets() {
		// Without rules, every visit has the rule 0.
		if report := reports[i+1]; slices.ContainsFunc(report.Rows, func(row api.ReportRow) bool { return f.by != api.ByRule || row.Name != "0" }) {
			d.Breakdowns = append(d.Breakdowns, o.breakdown(f, report))
		}
	}
	return nil
}

// findChoices finds what the filter's fields suggest.
func (s *server) findChoices(c *call, d *linksData) error {
	domains, err := s.domainChoices(c)
	d.FilterDomains = filterDomains(domains)
	return cmp.Or(err, s.suggestTags(c, d), s.findOwners(c, d))
}

func (s *server) findNamedLink(c *call, o overview, d *overviewData) error {
	code, domain := o.values.Get("code"), domainOf(o.values.Get("on"))
	if code == "" || d.Problem != nil {
		return nil
	}
	stats, err := s.Links.Stats(c.ctx, c.Caller, domain, code, api.StatsQuery{})
	if err != nil {
		return err
	}
	d.Imported = stats.Imported
	d.Link, err = s.Links.Get(c.ctx, c.Caller, domain, code)
	return err
}

// topPage stands in for the report while the cluster has format 1, or if it has too many visits for one.
func (s *server) topPage(c *call, o overview, d *overviewData) error {
	offered := slices.DeleteFunc(windows(), func(w choice) bool {
		return w.Value != api.WindowHour && w.Value != api.WindowDay && w.Value != api.WindowAll
	})
	if o.window != api.WindowHour && o.window != api.WindowDay {
		o.window = api.WindowAll
	}
	top, err := s.Links.Top(c.ctx, c.Caller, api.TopQuery{Window: o.window, Limit: topLinks})
	if err != nil {
		return err
	}
	o.values = url.Values{}
	return s.render(c, "top", dict("Top", top.Links, "Total", d.Total, "Windows", o.tabs(offered), "Problem", d.Problem), nil)
}

// downloadReport sends the overview's report by one thing as CSV, or with no "by" its single visits.
func (s *server) downloadReport(c *call) error {
	o, err := s.overviewOf(c)
	if err != nil {
		return err
	}
	started := false
	start := func(name string) {
		started = true
		c.download(name+"-"+s.Now().In(o.zone).Format(time.DateOnly)+".csv", "text/csv; charset=utf-8")
		// Without a byte-order mark, Excel does not take the file for UTF-8.
		_, _ = io.WriteString(c.w, "\ufeff")
	}
	if by := c.query.Get("by"); by != "" {
		var report *api.Report
		if report, err = s.Reports.Report(c.ctx, c.Caller, api.ReportQuery{VisitFilter: o.filter(), By: by, Zone: o.zone.String()}); err == nil {
			start("visits-by-" + by)
			err = linkfile.WriteReport(c.w, report)
		}
	} else {
		err = s.Reports.Export(c.ctx, c.Caller, api.VisitQuery{VisitFilter: o.filter()}, func(page []api.Visit) error {
			first := !started
			if first {
				start("visits")
			}
			return linkfile.WriteVisits(c.w, page, first)
		})
	}
	if err != nil && started {
		abortDownload()
	}
	return err
}
