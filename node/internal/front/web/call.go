package web

import (
	"context"
	"mime"
	"net/http"
	"net/url"
	"strconv"

	"github.com/punt/punt/node/internal/service/links"
	"github.com/punt/punt/rpc/api"
)

// call is one request, from whoever is signed in.
type call struct {
	links.Caller
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	query  url.Values
	secure bool
	// prefix is the path of base_url, if the call has come through the proxy that removes it.
	prefix string
	// form is what was posted, or nil for any other method.
	form *form
}

// number returns a parameter of the page's address, or 0 if it is not a number.
func (c *call) number(name string) uint64 {
	n, _ := strconv.ParseUint(c.query.Get(name), 10, 64)
	return n
}

// namedLink returns only the name of the link in the page's address.
func (c *call) namedLink() *api.Link {
	return &api.Link{Domain: c.query.Get("domain"), ShortCode: c.query.Get("code")}
}

// filledIn returns those of some parameters of the page's address that are not empty.
func (c *call) filledIn(names ...string) url.Values {
	values := url.Values{}
	for _, name := range names {
		if value := tidy(c.query.Get(name)); value != "" {
			values.Set(name, value)
		}
	}
	return values
}

// redirect leads to a path below root.
func (c *call) redirect(path string) error {
	c.w.Header().Set("Location", c.root()+path)
	c.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// download has the browser save the answer as a file.
func (c *call) download(name, mediaType string) {
	c.w.Header().Set("Content-Type", mediaType)
	c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

// abortDownload ends a download that has failed part of the way through, by breaking the connection. The browser then
// reports a failure, and does not save the part as the whole file.
func abortDownload() { panic(http.ErrAbortHandler) }
