package web

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	rowsPerPage = 100
	// maxTrail is how many pages of links the reader can go back, one by one. Each makes the address longer.
	maxTrail = 40
	// maxTrailBytes keeps an address within the 8 KiB that proxies commonly allow. A cursor of events grows with the groups.
	maxTrailBytes = 4 << 10
)

// pager holds the addresses of the pages around one, or "" where there is no such page.
type pager struct{ First, Previous, Next string }

// address returns the address of the present page with a query, to which more parameters are added.
func address(query, more url.Values) string {
	all := url.Values{}
	maps.Copy(all, query)
	maps.Copy(all, more)
	return "?" + all.Encode()
}

// cursorPager pages through a list that can only be read forwards. An address holds its page's cursor and, as "back",
// those of the pages before it. The cursor of the next page is "" if there is none.
func cursorPager(c *call, filter url.Values, next string) (p pager) {
	cursor, trail := c.query.Get("cursor"), c.query["back"]
	if cursor != "" {
		p.First = address(filter, nil)
	}
	if last := len(trail) - 1; cursor != "" && last >= 0 {
		p.Previous = address(filter, url.Values{"cursor": trail[last:], "back": trail[:last]})
	}
	if next != "" {
		trail = append(slices.Clone(trail[max(0, len(trail)+1-maxTrail):]), cursor)
		for len(trail) > 1 && len(strings.Join(trail, "")) > maxTrailBytes {
			trail = trail[1:]
		}
		p.Next = address(filter, url.Values{"cursor": {next}, "back": trail})
	}
	return p
}

// table is one page of the records whose names hold what the reader searched for.
type table[T any] struct {
	Rows   []T
	Search string
	// Total counts all the records, and Long says that they are too many for one page.
	Total int
	Long  bool
	Pager pager
}

func newTable[T any](c *call, records []T, name func(T) string) table[T] {
	t := table[T]{Search: tidy(c.query.Get("q")), Total: len(records), Long: len(records) > rowsPerPage}
	found := slices.DeleteFunc(records, func(r T) bool { return !strings.Contains(strings.ToLower(name(r)), strings.ToLower(t.Search)) })
	pageAt := func(n int) string { return address(url.Values{"q": {t.Search}}, url.Values{"page": {strconv.Itoa(n)}}) }
	last := max(1, (len(found)+rowsPerPage-1)/rowsPerPage)
	page, _ := strconv.Atoi(c.query.Get("page")) // What is not a number gives the first page.
	if page = min(max(page, 1), last); page > 1 {
		t.Pager.First, t.Pager.Previous = pageAt(1), pageAt(page-1)
	}
	if page < last {
		t.Pager.Next = pageAt(page + 1)
	}
	t.Rows = found[(page-1)*rowsPerPage : min(page*rowsPerPage, len(found))]
	return t
}
