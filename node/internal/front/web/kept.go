package web

import (
	"maps"
	"net/http"

	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

// A form cannot always be drawn again with its problem: the session may have ended, or the cluster may have no quorum.
// The node then answers with the page "kept", which needs neither. That page shows what was typed, holds every field
// in a form of its own, and sends them to the same address again. No form needs code of its own for this.

// keptKeyField is where the reader of that page puts an API key, to begin a new session as they send the form again.
const keptKeyField = "session_key"

// fail answers a request whose handler has returned an error.
func (s *server) fail(c *call, err error) {
	p := problem.From(err)
	if c.form != nil && !c.isUpload() && isTemporary(p) {
		// The form's own problem comes first, since it may say that the outcome is unknown.
		if c.form.problem == nil || !isTemporary(c.form.problem) {
			c.form.problem, c.form.warned = new(*p), false
		}
		err = s.keep(c)
	} else {
		err = s.render(c, "problem", dict("Problem", p, "Temporary", isTemporary(p)), p)
	}
	if err != nil {
		problem.Write(c.w, p)
	}
}

// isTemporary reports whether the same request could succeed later.
func isTemporary(p *api.Problem) bool {
	return p.Status >= http.StatusInternalServerError || p.Code == api.CodeRateLimited || p.Code == api.CodeUnauthorized
}

// keep answers with the page that holds the call's form, and shows the form's problem or its warnings.
func (s *server) keep(c *call) error {
	f := c.form
	hidden := maps.Clone(f.values)
	if f.warned {
		hidden.Del("anyway")
	}
	f.problem.Field = ""
	return s.render(c, "kept", dict(
		"Form", f, "Hidden", hidden, "SignedOut", f.problem.Code == api.CodeUnauthorized,
		"HasProvider", s.Settings().GetOidcIssuer() != "", "Outage", f.problem.Status >= http.StatusInternalServerError, "Back", root+c.referringPage(),
	), f.problem)
}
