package web

import (
	"net/url"
	"slices"
	"strings"

	"github.com/punt/punt/node/internal/service/audit"
	"github.com/punt/punt/node/internal/service/events"
	"github.com/punt/punt/rpc/api"
)

// eventRow is an event of a link or of the audit log, ready to be drawn.
type eventRow struct {
	api.Event
	// Path is the address of the link's page, or "" if there is no such page any more.
	Path    string
	Trashed bool
	// Visitor describes a visit, and is nil for any other event.
	Visitor *visitRow
}

func eventRowOf(item events.Item) eventRow {
	row := eventRow{Event: item.Event, Trashed: item.Fate == events.Trashed}
	if item.Fate == events.Live {
		row.Path = root + linkPath("link", item.Link)
	} else if row.Trashed {
		row.Path = root + linkPath("history", item.Link)
	}
	if item.Visit != nil {
		row.Visitor = new(visitRowOf(*item.Visit))
	}
	return row
}

// eventTable is one page of events, newest first.
type eventTable struct {
	Rows  []eventRow
	Pager pager
}

// latestEvents returns the page that the address names. The filter is what the addresses of the other pages must keep.
func (s *server) latestEvents(c *call, types []string, filter url.Values) (eventTable, error) {
	items, older, err := s.Feed.Latest(c.ctx, c.Caller, api.EventQuery{Types: types, Cursor: c.query.Get("cursor"), Limit: rowsPerPage})
	t := eventTable{Pager: cursorPager(c, filter, older)}
	for _, item := range items {
		t.Rows = append(t.Rows, eventRowOf(item))
	}
	return t, err
}

// eventsPage lists the events of links. A type that it does not offer gives all of them.
func (s *server) eventsPage(c *call) error {
	types := []string{api.EventLinkCreated, api.EventLinkEdited, api.EventLinkDeleted, api.EventLinkVisited}
	chosen, filter := c.query.Get("type"), url.Values{}
	filtered := slices.Contains(types, chosen)
	tabs := []tab{{Path: root + "events", Label: "All", Current: !filtered}}
	for _, name := range types {
		tabs = append(tabs, tab{Path: root + "events?type=" + name, Label: capital(strings.TrimPrefix(name, "link.")), Current: name == chosen})
	}
	if filtered {
		types, filter["type"] = []string{chosen}, []string{chosen}
	}
	table, err := s.latestEvents(c, types, filter)
	if err != nil {
		return err
	}
	return s.render(c, "events", dict("Table", table, "Types", tabs, "Filtered", filtered), nil)
}

func (s *server) auditPage(c *call) error {
	table, err := s.latestEvents(c, audit.Types(), nil)
	if err != nil {
		return err
	}
	return s.render(c, "audit", table, nil)
}
