package shlink

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/front/paging"
	"github.com/punt/punt/node/internal/service/links"
	"github.com/punt/punt/rpc/api"
)

const usualPage = 10

func (c *call) list() (any, error) {
	f, err := c.filter()
	if err != nil {
		return nil, err
	}
	window, all, err := c.window(usualPage, api.MaxPage)
	if err != nil {
		return nil, err
	}
	found, total, err := c.find(f, window)
	if err != nil {
		return nil, err
	}
	if all && total > window.Size {
		return nil, invalid("itemsPerPage", "there are %d links, and a page may have %d", total, window.Size)
	}
	shown := make([]shortURL, len(found))
	for i := range found {
		shown[i] = show(&found[i])
	}
	return map[string]any{"shortUrls": newPage(shown, window, all, total)}, nil
}

// find returns a window of the links that match, and how many match in all. Where a stored total has that number, it
// reads no further than the window.
func (c *call) find(f filter, window paging.Window) (found []api.Link, total int, err error) {
	orderBy := cmp.Or(c.query.Get("orderBy"), "dateCreated-DESC")
	switch q := f.narrowing(); {
	case orderBy == "dateCreated-DESC" && !f.counted():
		return c.scan(f, window)
	case orderBy == "dateCreated-DESC":
		found, err = paging.Newest(c.r.Context(), c.Links, c.caller, q, window)
	case orderBy == "nonBotVisits-DESC" && f.counted() && q == (api.ListQuery{}) && window.End() <= paging.MaxTopDepth:
		found, err = paging.MostVisited(c.r.Context(), c.Links, c.caller, window)
	default:
		return c.sort(f, window, orderBy)
	}
	if err == nil {
		total, err = c.count(f.narrowing())
	}
	return found, total, err
}

func (c *call) count(q api.ListQuery) (int, error) {
	by, name := pb.Totals_NOTHING, ""
	if q.Tag != "" {
		by, name = pb.Totals_TAG, q.Tag
	} else if q.Domain != nil {
		by, name = pb.Totals_DOMAIN, *q.Domain
	}
	totals, err := c.Links.Totals(c.r.Context(), c.caller, by, name)
	if err != nil || len(totals) == 0 || totals[0].Name != name {
		return 0, err
	}
	return int(totals[0].Links), nil
}

func (c *call) scan(f filter, window paging.Window) (found []api.Link, total int, err error) {
	err = c.eachMatch(f, func(l *api.Link) error {
		if window.Holds(total) {
			found = append(found, *l)
		}
		total++
		return nil
	})
	return found, total, err
}

// sort returns a window of the matching links in an order that has no index.
func (c *call) sort(f filter, window paging.Window, orderBy string) (_ []api.Link, total int, err error) {
	sorter := paging.Sorter{Window: window, Most: paging.MaxSorted}
	sorter.Order, err = parseOrder(orderBy, map[string]func(a, b *api.Link) int{
		"dateCreated":  func(a, b *api.Link) int { return a.CreatedAt.Compare(b.CreatedAt) },
		"shortCode":    func(a, b *api.Link) int { return cmp.Compare(a.ShortCode, b.ShortCode) },
		"longUrl":      func(a, b *api.Link) int { return cmp.Compare(a.LongURL, b.LongURL) },
		"title":        func(a, b *api.Link) int { return cmp.Compare(strings.ToLower(a.Title), strings.ToLower(b.Title)) },
		"visits":       func(a, b *api.Link) int { return cmp.Compare(a.Visits+a.Bots, b.Visits+b.Bots) },
		"nonBotVisits": func(a, b *api.Link) int { return cmp.Compare(a.Visits, b.Visits) },
	})
	if err != nil {
		return nil, 0, err
	}
	// The first pages by most visits may come from as many links as a walk reads, because the first release allowed that.
	if (orderBy == "visits-DESC" || orderBy == "nonBotVisits-DESC") && window.End() <= paging.MaxTopDepth {
		sorter.Most = paging.MaxWalk
	}
	if f.counted() {
		if total, err = c.count(f.narrowing()); err != nil || total > sorter.Most {
			return nil, 0, cmp.Or(err, paging.TooManyToSort())
		}
	}
	err = c.eachMatch(f, func(l *api.Link) error { return sorter.Add(c.r.Context(), l) })
	found, total := sorter.Result()
	return found, total, err
}

// parseOrder reads an orderBy such as "title-DESC", given the ascending order of each field.
func parseOrder[T any](orderBy string, fields map[string]func(a, b T) int) (func(a, b T) int, error) {
	field, direction, _ := strings.Cut(orderBy, "-")
	switch ascending := fields[field]; {
	case ascending != nil && direction == "ASC":
		return ascending, nil
	case ascending != nil && direction == "DESC":
		return func(a, b T) int { return ascending(b, a) }, nil
	}
	return nil, invalid("orderBy", "must be one of %s, and then -ASC or -DESC", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
}

func (c *call) eachMatch(f filter, each func(*api.Link) error) (err error) {
	q := f.narrowing()
	q.Limit = api.MaxPage
	if q.Search, err = c.nativeSearch(f); err != nil {
		return err
	}
	// If the walk has to read every link that a stored total counts, that total says at once whether they are too many.
	if totalled(q) && f.from.IsZero() {
		if total, err := c.count(q); err != nil {
			return err
		} else if total > paging.MaxWalk {
			return paging.TooMany()
		}
	}
	var stopped error
	err = paging.Walk(c.r.Context(), c.Links, c.caller, q, func(l *api.Link) bool {
		if l.CreatedAt.Before(f.from) {
			return false
		}
		if f.matches(l) {
			stopped = each(l)
		}
		return stopped == nil
	})
	return cmp.Or(err, stopped)
}

// nativeSearch returns the search term if the groups can apply it themselves, which gets through far more links. They
// do not search tags or domains, so it returns "" if the term might be in one of those.
func (c *call) nativeSearch(f filter) (string, error) {
	if f.search == "" {
		return "", nil
	}
	for _, by := range []pb.Totals_By{pb.Totals_TAG, pb.Totals_DOMAIN} {
		totals, err := c.Links.Totals(c.r.Context(), c.caller, by, "")
		if err != nil || len(totals) == links.MaxTotals || slices.ContainsFunc(totals, func(t *pb.Total) bool { return f.finds(t.Name) }) {
			return "", err
		}
	}
	return f.search, nil
}
