package web

import (
	"net/url"
	"slices"
	"time"

	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/links"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

// period is a range that a link's chart can show: so many steps, of which the last is under way.
type period struct {
	name, label string
	step        string
	length      time.Duration
	steps       int
}

func periods() []period {
	return []period{
		{"hour", "Hour", api.StepMinute, time.Minute, 60},
		{"day", "Day", api.StepHour, time.Hour, 24},
		{"week", "Week", api.StepHour, time.Hour, 7 * 24},
		{"month", "Month", api.StepDay, day, 30},
		{"year", "Year", api.StepDay, day, 365},
	}
}

// start returns when the period's first step begins. A year is charted by month, so it begins with one.
func (p period) start(now time.Time) time.Time {
	if p.name == "year" {
		return yearBefore(now.UTC())
	}
	return now.Truncate(p.length).Add(-time.Duration(p.steps-1) * p.length)
}

// choosePeriod returns the period with a name, or else the shortest that holds a link of this age, up to a month.
func choosePeriod(name string, age time.Duration) period {
	all := periods()
	at := slices.IndexFunc(all, func(p period) bool { return p.name == name })
	if at < 0 {
		at = slices.IndexFunc(all, func(p period) bool { return age < time.Duration(p.steps-1)*p.length || p.name == "month" })
	}
	return all[at]
}

func (s *server) linkPage(c *call) error {
	l, err := s.link(c)
	if err != nil {
		return err
	}
	if !c.May(access.ReadLinks, l) {
		return s.render(c, "listed", l, nil)
	}
	now := s.Now()
	shown := choosePeriod(c.query.Get("period"), now.Sub(l.CreatedAt))
	stats, err := s.Links.Stats(c.ctx, c.Caller, l.Domain, l.ShortCode, api.StatsQuery{From: shown.start(now), Step: shown.step})
	if err != nil {
		return err
	}
	var tabs []tab
	for _, p := range periods() {
		tabs = append(tabs, tab{Path: root + linkPath("link", l) + "&period=" + p.name, Label: p.label, Current: p == shown})
	}
	report := overview{values: url.Values{}}.path("overview", "code", l.ShortCode, "on", l.Domain, "window", shown.name)
	c.allowCardImage(l)
	return s.render(c, "link", dict(
		"Targets", s.ruleTable(c, l, shown.start(now)),
		"Link", l, "Stats", stats, "Periods", tabs, "Chart", newChart(stats.Series, stats.Step), "Breakdowns", breakdowns(stats), "Report", report,
		"History", s.recentHistory(c),
	), nil)
}

// deleteVisits names the version that the page showed, so that a form that is sent again deletes no later visits.
func (s *server) deleteVisits(c *call) error {
	version := c.number("version") // No link has version 0.
	_, refusal := s.Links.DeleteVisits(c.ctx, c.Caller, c.query.Get("domain"), c.query.Get("code"), links.Match{version})
	if refusal != nil && problem.From(refusal).Code != api.CodeVersionMismatch {
		return refusal
	}
	l, err := s.link(c)
	if err != nil {
		return err
	}
	if refusal != nil && l.Visits+l.Bots > 0 {
		return api.NewProblem(api.CodeConflict, "this link has changed since the page was shown, so nothing was deleted; look at it again first")
	}
	return c.redirect(linkPath("link", l) + "&done=cleared")
}
