package web

import (
	"slices"
	"strings"

	"github.com/punt/punt/rpc/api"
)

// visitRow is a single visit, in the words that the overview uses.
type visitRow struct {
	api.Visit
	Link             api.Link
	Source, Software string
}

func visitRowOf(v api.Visit) visitRow {
	names := []string{deviceName(v.Device), systemName(v.OS), capital(v.Browser)}
	known := slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "Unknown" })
	software := strings.Join(slices.Compact(known), ", ")
	return visitRow{Visit: v, Link: api.Link{Domain: v.Domain, ShortCode: v.Code}, Source: referrerName(v.Referrer), Software: software}
}

// visitsPage lists the single visits of the overview's period and filters, newest first.
func (s *server) visitsPage(c *call) error {
	o, err := s.overviewOf(c)
	if err != nil {
		return err
	}
	list, err := s.Reports.Visits(c.ctx, c.Caller, api.VisitQuery{VisitFilter: o.filter(), Limit: rowsPerPage, Cursor: c.query.Get("cursor")})
	if err != nil {
		return err
	}
	rows, older := make([]visitRow, len(list.Visits)), ""
	for i, v := range list.Visits {
		rows[i] = visitRowOf(v)
	}
	if list.Next != nil {
		older = *list.Next
	}
	return s.render(c, "visits", dict("Rows", rows, "Overview", o.path("overview"), "CSV", o.path("report"), "Pager", cursorPager(c, o.values, older)), nil)
}
