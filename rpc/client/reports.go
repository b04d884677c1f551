package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/punt/punt/rpc/api"
)

// Report adds up the visits to the links that the caller may read.
func (c *Client) Report(ctx context.Context, query api.ReportQuery) (*api.Report, error) {
	return fetch[api.Report](ctx, c, request{method: http.MethodGet, path: "report", query: query.Values(), timeout: bulkTimeout})
}

// Visits returns a page of single visits, newest first.
func (c *Client) Visits(ctx context.Context, query api.VisitQuery) (*api.VisitList, error) {
	return fetch[api.VisitList](ctx, c, request{method: http.MethodGet, path: "visits", query: query.Values(), timeout: bulkTimeout})
}

// ExportVisits writes visits as CSV, newest first. Without a limit it writes all that the query matches. It fails if the
// stream breaks off, since starting again would write some visits twice.
func (c *Client) ExportVisits(ctx context.Context, query api.VisitQuery, to io.Writer) error {
	r := request{method: http.MethodGet, path: "visits", query: query.Values(), timeout: bulkTimeout}
	r.query.Set("format", "csv")
	return c.do(ctx, r, copyTo(to, "the visits broke off and are incomplete; ask for them again"))
}

// DeleteVisits deletes a link's visits for good, and sets its counts to 0.
func (c *Client) DeleteVisits(ctx context.Context, ref Ref) (*api.DeletedVisits, error) {
	return fetch[api.DeletedVisits](ctx, c, ref.request(http.MethodDelete, "stats", url.Values{}))
}
