package web

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/linkconv"
)

// recentVersions is how many versions a link's own page shows.
const recentVersions = 5

// historyData is a link's versions, ready to be drawn.
type historyData struct {
	Link     api.Link
	Versions []versionRow
	// More says that the link has older versions than these.
	More bool
}

type versionRow struct {
	api.Version
	Changes []changeRow
}

type changeRow struct {
	Label    string
	From, To span
}

// history returns up to most versions of the link that the page's address names.
func (s *server) history(c *call, most int) (*historyData, error) {
	history, err := s.Links.History(c.ctx, c.Caller, c.query.Get("domain"), c.query.Get("code"))
	if err != nil {
		return nil, err
	}
	all := history.Versions
	d := &historyData{Link: all[0].Link, More: len(all) > most}
	for i, v := range all[:min(len(all), most)] {
		row := versionRow{Version: v}
		for _, change := range linkconv.Changes(all[i:]) {
			label := labelOf(labels, strings.TrimPrefix(change.Field, "has_"))
			if label == "" {
				label = capital(change.Field)
			}
			row.Changes = append(row.Changes, changeRow{label, spanOf(change.From), spanOf(change.To)})
		}
		d.Versions = append(d.Versions, row)
	}
	return d, nil
}

// recentHistory is for a link's own page, which is drawn without its history if the reader or the cluster has none.
func (s *server) recentHistory(c *call) *historyData {
	d, _ := s.history(c, recentVersions)
	return d
}

// spanOf returns the value of a link's field as people read it.
func spanOf(value any) span {
	switch value := value.(type) {
	case *time.Time:
		if value != nil {
			return span{Time: value}
		}
	case string:
		return shown(value)
	case []string:
		return shown(listText(value))
	case *api.Card:
		if value != nil {
			parts := slices.DeleteFunc([]string{value.Title, value.Description, value.Image}, func(part string) bool { return part == "" })
			return shown(strings.Join(parts, " · "))
		}
	case []api.Rule:
		var text []string
		for _, rule := range value {
			var who string
			for _, part := range describeRule(rule) {
				if who += part.Text; part.Time != nil {
					who += part.Time.Format("Jan 2, 2006, 15:04 UTC")
				}
			}
			text = append(text, who+" go to "+rule.LongURL)
		}
		return shown(strings.Join(text, "; "))
	case bool:
		return shown(map[bool]string{true: "yes", false: "no"}[value])
	}
	text, _ := json.Marshal(value) // The API sends the same value.
	if s := string(text); s != "null" && s != "0" && s != "[]" && s != "{}" {
		return shown(s)
	}
	return shown("")
}

func (s *server) historyPage(c *call) error {
	d, err := s.history(c, api.MaxPage)
	if err != nil {
		return err
	}
	return s.render(c, "history", d, nil)
}

// revertPath returns the address that brings back one version of a link, if the link is still as it is here.
func revertPath(l api.Link, to uint64) string {
	return root + linkPath("revert", &l) + "&" + url.Values{"to": {countText(to)}, "version": {countText(l.Version)}}.Encode()
}

func (s *server) revertLink(c *call) error {
	l := c.namedLink()
	err := s.Links.RevertOnce(c.ctx, c.Caller, l.Domain, l.ShortCode, c.number("to"), c.number("version"))
	if err != nil && problem.From(err).Code == api.CodeVersionMismatch {
		return api.NewProblem(api.CodeConflict, "someone has just changed this link, so it was not reverted; look at it again first")
	} else if err != nil {
		return err
	}
	return c.redirect(linkPath("link", l) + "&done=reverted")
}

// afterDelete returns the page that follows the delete of a link's version. It offers an undo if there is a trash.
func (s *server) afterDelete(l *api.Link, version uint64) string {
	next := url.Values{"done": {"deleted"}}
	if s.Settings().TrashRetention > 0 {
		next["trashed"] = []string{l.Domain, l.ShortCode, countText(version + 1)}
	}
	return "?" + next.Encode()
}

// undeletePath reads what afterDelete has put into an address, and returns "" if that is not there. The revert is to the
// tombstone's own version, so an address that somebody has made up cannot change a link's content.
func undeletePath(query url.Values) string {
	trashed := query["trashed"]
	if len(trashed) != 3 {
		return ""
	}
	version, _ := strconv.ParseUint(trashed[2], 10, 64) // No link has version 0.
	return revertPath(api.Link{Domain: trashed[0], ShortCode: trashed[1], Version: version}, version)
}

func (s *server) trashPage(c *call) error {
	filter := filterOf(c)
	q := s.listQuery(c, filter)
	q.Deleted, q.Cursor, q.Limit = true, c.query.Get("cursor"), pageSize
	page, err := s.Links.List(c.ctx, c.Caller, q)
	if err != nil {
		return err
	}
	var next string
	if page.Next != nil {
		next = *page.Next
	}
	return s.render(c, "trash", dict(
		"Links", page.Links, "Search", filter.text("q"), "Pager", cursorPager(c, filter.values, next), "Kept", lifetime(s.Settings().TrashRetention),
	), nil)
}

func (s *server) eraseLink(c *call) error {
	l := c.namedLink()
	if err := s.Links.Erase(c.ctx, c.Caller, l.Domain, l.ShortCode, nil); err != nil {
		return err
	}
	return c.redirect("trash?done=erased")
}
