package web

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

// The checkboxes of the list lead to the page that changes or deletes several links. Its address holds the links that were
// ticked, and the list's filter to return to.

// pickOf is the value of a link's checkbox.
func pickOf(l api.Link) string { return fmt.Sprintf("%d/%s/%s", l.Version, l.Domain, l.ShortCode) }

// picked returns the links that the page's address names.
func (c *call) picked() (refs []api.LinkRef, err error) {
	for _, pick := range c.query["link"] {
		version, name, _ := strings.Cut(pick, "/")
		var ref api.LinkRef
		ref.Domain, ref.ShortCode, _ = strings.Cut(name, "/")
		if ref.Version, err = strconv.ParseUint(version, 10, 64); err != nil {
			return nil, api.NewProblem(api.CodeInvalidRequest, "this address is damaged; tick the links in the list again")
		}
		refs = append(refs, ref)
	}
	if len(refs) == 0 || len(refs) > pageSize {
		return nil, api.NewProblem(api.CodeInvalidRequest, "tick from 1 to %d links in the list first", pageSize)
	}
	return refs, c.Require(access.ChangeLinks, access.Own)
}

// listFilter returns the filter of the list in which the links were ticked.
func (c *call) listFilter() url.Values {
	filter, _ := url.ParseQuery(c.query.Get("filter")) // A damaged one leads back to a longer list.
	return filter
}

func (s *server) bulkPage(c *call) error { return s.showBulk(c, newForm(nil)) }

func (s *server) showBulk(c *call, f *form) error {
	refs, err := c.picked()
	if err != nil {
		return err
	}
	return s.render(c, "bulk", dict(
		"Links", refs, "Form", f, "Delete", root+"bulk/delete?"+c.query.Encode(), "Back", root+address(c.listFilter(), nil),
	), f.problem)
}

func (s *server) editPicked(c *call) error {
	refs, err := c.picked()
	if err != nil {
		return err
	}
	// The form sets only what it names, so it cannot undo another's edit, and it is safe to send twice.
	for i := range refs {
		refs[i].Version = 0
	}
	f := c.form
	update := api.LinkUpdate{AddTags: f.list("add_tags"), RemoveTags: f.list("remove_tags"), Patch: api.LinkPatch{
		ExpiresAt: patch(f, "expires_at", f.time), User: patch(f, "user", f.text), Team: patch(f, "team", f.text),
	}}
	if reflect.ValueOf(update).IsZero() && !f.flag("never_expires") {
		f.refuse(api.NewProblem(api.CodeInvalidRequest, "fill in what is to change"))
	}
	if f.flag("never_expires") {
		if update.Patch.ExpiresAt.Set {
			f.refuse(problem.Invalid("expires_at", "either give a time or choose never_expires"))
		}
		update.Patch.ExpiresAt = api.Null[time.Time]()
	}
	if !f.submit(func() error {
		reply, err := s.Links.EditBatch(c.ctx, c.Caller, refs, update)
		return cmp.Or(err, refusals(refs, reply, "changed", ""))
	}) {
		return s.showBulk(c, f)
	}
	return c.redirect(address(c.listFilter(), url.Values{"done": {"saved"}}))
}

func (s *server) deletePicked(c *call) error {
	refs, err := c.picked()
	if err != nil {
		return err
	}
	reply, err := s.Links.DeleteBatch(c.ctx, c.Caller, refs)
	// A link that is gone already counts as deleted, since that is what a second click finds.
	if err = cmp.Or(err, refusals(refs, reply, "deleted", api.CodeNotFound)); err != nil {
		return err
	}
	return c.redirect(address(c.listFilter(), url.Values{"done": {"deleted"}}))
}

// refusals returns one problem for the links of a batch that were refused with any code but the harmless one, or nil if
// there are none. It gives the first reason, but prefers a temporary one, since sending the form again may then help.
func refusals(refs []api.LinkRef, reply *api.BatchReply, verb, harmless string) error {
	if reply == nil {
		return nil
	}
	var names []string
	var reason *api.Problem
	for i, result := range reply.Results {
		if p := result.Error; p != nil && p.Code != harmless {
			names = append(names, strconv.Quote(refs[i].Domain+"/"+refs[i].ShortCode))
			if reason == nil || isTemporary(p) {
				reason = p
			}
		}
	}
	if reason == nil {
		return nil
	}
	code, detail := reason.Code, reason.Detail
	if code == api.CodeVersionMismatch {
		code, detail = api.CodeConflict, "someone has just changed a link, so look at it again first"
	}
	return api.NewProblem(code, "%d of %d links were %s, but not %s: %s", len(refs)-len(names), len(refs), verb, strings.Join(names, ", "), detail)
}
