package web

import (
	"net/url"
	"strings"
	"testing"
)

func TestLongCursorsLeaveTheAddressShort(t *testing.T) {
	c := &call{}
	for page := range maxTrail {
		cursor := strings.Repeat("c", 500+page)
		next := cursorPager(c, nil, cursor).Next
		query, err := url.ParseQuery(strings.TrimPrefix(next, "?"))
		if back := query["back"]; err != nil || len(next) > 6<<10 || len(back) == 0 || back[len(back)-1] != c.query.Get("cursor") {
			t.Fatalf("page %d leads to an address of %d bytes, with %d pages to go back to (%v)", page, len(next), len(back), err)
		}
		c.query = query
	}
}
