package web

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

const (
	pageSize = 25
	// maxReads bounds the work for one page of a search, of which each read may find nothing.
	maxReads = 20
	// maxChoices bounds the tags or users that a field offers.
	maxChoices = 200

	// defaultDomain stands for the default domain where "" means something else. No host looks like it.
	defaultDomain = "(default)"
)

type linksData struct {
	Form       *form
	Domains    []choice
	Namespaces []choice
	Offer      string
	Unfolded   bool
	// Lifetime is how long a new link lasts by default, or "" if it never expires.
	Lifetime string
	// Fresh says that the reader has only just arrived, and so most likely wants to paste a URL.
	Fresh   bool
	Created *api.Link

	Filter        *form
	Filters       url.Values
	Filtered      bool
	FilterDomains []choice
	Tags, Owners  []string
	// Export is the address of a file of all the links that the filter finds.
	Export string
	// Report is the address of the overview of those links, or "" if it cannot show them.
	Report string

	Links       []api.Link
	ListProblem *api.Problem
	Pager       pager
}

func (s *server) linksPage(c *call) error {
	f := newForm(nil)
	if c.query.Has("short_code") { // The page for an unknown code leads here.
		f.values.Set("short_code", c.query.Get("short_code"))
		f.values.Set("domain", c.query.Get("domain"))
	}
	return s.showLinks(c, f)
}

// showLinks draws the shortening form even when there is no list, since links can be made while any group is up.
func (s *server) showLinks(c *call, f *form) error {
	domains, err := s.domainChoices(c)
	if err != nil {
		return err
	}
	d := &linksData{
		Form: f, Domains: domains, Offer: offer(f), Unfolded: unfolded(f), Fresh: (len(c.query) == 0 || c.query.Has("short_code")) && f.problem == nil,
		Lifetime: lifetime(s.Settings().DefaultTtl), Filter: filterOf(c), FilterDomains: filterDomains(domains),
	}
	d.Filtered, d.Export = len(d.Filter.values) > 0, root+"export"+address(d.Filter.values, url.Values{"format": {"csv"}})
	d.Filters, d.Report = d.Filter.values, reportOn(d.Filter.values)
	if namespaces := c.Namespaces(); len(namespaces) > 0 {
		d.Namespaces = choices("", "None")
		for _, namespace := range namespaces {
			d.Namespaces = append(d.Namespaces, choice{namespace, namespace + "/"})
		}
	}
	if c.query.Has("code") {
		d.Created, _ = s.link(c) // It may have been deleted since.
	}
	d.ListProblem = problem.From(cmp.Or(s.findLinks(c, d), s.findTags(c, d), s.findOwners(c, d)))
	return s.render(c, "links", d, f.problem)
}

// domainChoices returns the domains that the caller may make links on.
func (s *server) domainChoices(c *call) ([]choice, error) {
	registered, err := s.Accounts.Domains(c.ctx, c.Principal)
	if err != nil {
		return nil, err
	}
	var list []choice
	if given := c.Domains(); len(given) == 0 || slices.Contains(given, "") {
		list = choices("", bare(cmp.Or(s.Settings().BaseUrl, c.Base)))
	}
	for _, domain := range registered.Domains {
		list = append(list, choice{domain.Host, domain.Host})
	}
	return list, nil
}

func filterDomains(domains []choice) []choice {
	list := choices("", "Any domain")
	for _, domain := range domains {
		list = append(list, choice{cmp.Or(domain.Value, defaultDomain), domain.Label})
	}
	return list
}

// filterOf returns the filter in a page's address, with only the fields that are filled in.
func filterOf(c *call) *form {
	return &form{values: c.filledIn("q", "tag", "on", "user", "team")}
}

func (s *server) listQuery(c *call, filter *form) api.ListQuery {
	q := api.ListQuery{Words: filter.text("q"), Tag: filter.text("tag"), User: filter.text("user"), Team: filter.text("team")}
	if q.Words != "" && s.Cluster.RequireFormat(c.ctx, 2) != nil {
		q.Search, q.Words = q.Words, "" // Until an upgrade is complete, there is only the first release's search.
	}
	if on := filter.text("on"); on != "" {
		q.Domain = new(domainOf(on))
	}
	return q
}

func (s *server) findLinks(c *call, d *linksData) error {
	q := s.listQuery(c, d.Filter)
	q.Cursor = c.query.Get("cursor")
	d.Pager = cursorPager(c, d.Filter.values, "")
	for reads := 0; len(d.Links) < pageSize && reads < maxReads; reads++ {
		q.Limit = pageSize - len(d.Links)
		page, err := s.Links.List(c.ctx, c.Caller, q)
		if err != nil {
			return err
		}
		if d.Links = append(d.Links, page.Links...); page.Next == nil {
			return nil
		}
		q.Cursor = *page.Next
	}
	d.Pager = cursorPager(c, d.Filter.values, q.Cursor)
	return nil
}

func (s *server) findTags(c *call, d *linksData) error {
	if len(d.Links) == 0 {
		return nil
	}
	return s.suggestTags(c, d)
}

// suggestTags suggests the tags that are on the most links.
func (s *server) suggestTags(c *call, d *linksData) error {
	totals, err := s.Links.Totals(c.ctx, c.Caller, pb.Totals_TAG, "")
	slices.SortStableFunc(totals, func(a, b *pb.Total) int { return cmp.Compare(b.Links, a.Links) })
	for _, total := range totals[:min(len(totals), maxChoices)] {
		d.Tags = append(d.Tags, total.Name)
	}
	return err
}

// findOwners suggests owners to an admin. The field also takes any other name, such as that of a deleted user.
func (s *server) findOwners(c *call, d *linksData) error {
	if !c.Can(access.ReadUsers, access.All) {
		return nil
	}
	list, err := s.Accounts.Users(c.ctx, c.Principal)
	if err != nil {
		return err
	}
	for _, user := range list.Users[:min(len(list.Users), maxChoices)] {
		d.Owners = append(d.Owners, user.Name)
	}
	return nil
}

// domainOf undoes defaultDomain.
func domainOf(text string) string {
	if text == defaultDomain {
		return ""
	}
	return text
}
