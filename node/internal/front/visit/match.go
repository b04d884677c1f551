package visit

import (
	"cmp"
	"context"
	"strings"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/pb"
)

// match is the link or tombstone that a path leads to, or else has a nil link.
type match struct {
	link *pb.Link
	// rest is the part of the path that the link is to forward, as the visitor sent it.
	rest string
}

// candidates are the codes that a visit could mean.
type candidates struct {
	domain string
	// whole is the code that the whole path spells, or "".
	whole string
	// prefixes, which are longest first, match only links that have forward_path.
	prefixes []link.Prefix
	anyCase  bool
}

// candidatesOf copies the request's strings, because a lookup may outlive the request's buffer.
func (ru *rules) candidatesOf(r *request, code string) candidates {
	domain := ru.domain(r.origin.Host)
	c := candidates{domain: domain.GetHost(), whole: strings.Clone(code), anyCase: ru.state.IgnoresCase(domain.GetHost())}
	if ru.state.Format() >= 2 {
		c.prefixes = link.Prefixes(strings.Clone(cmp.Or(r.escapedPath, link.Path(r.path))))
	}
	return c
}

// bestMatch returns what the longest matching code holds.
//
// A replica under lease may say that a link is there, but only a leader may say that a better match is not, because a
// create has no fence. Those answers come from different groups at different moments. So a shorter code wins only if it
// held the same version before and after the leaders denied the longer ones. This node's own replica usually gives both of
// those answers, and the visit then costs one trip to a leader for each longer code.
func (h *Handler) bestMatch(ctx context.Context, c candidates) (match, error) {
	var before *pb.Link
	for _, p := range c.prefixes {
		if l := h.Router.Hit(h.Clock.Elapsed(), c.domain, p.Code, &pb.Link{}); l.GetForwardPath() {
			before = l
			break
		}
	}
	for {
		m, isWhole, err := h.firstMatch(ctx, c)
		if err != nil || isWhole || m.link == nil || before != nil && m.link.Origin == before.Origin && m.link.Version == before.Version {
			return m, err
		}
		before = m.link
	}
}

// firstMatch looks the candidates up one after another.
func (h *Handler) firstMatch(ctx context.Context, c candidates) (_ match, isWhole bool, _ error) {
	lookUp := h.Router.Visit
	if c.anyCase {
		lookUp = h.Router.VisitAnyCase
	}
	prefixes := c.prefixes
	if c.whole != "" {
		l, err := lookUp(ctx, c.domain, c.whole)
		// A path such as "jira/" or "jira/.." spells a code once its punctuation is passed over, and also starts with it.
		var rest string
		if len(prefixes) > 0 && prefixes[0].Code == c.whole {
			rest, prefixes = prefixes[0].Rest, prefixes[1:]
		}
		if err != nil || l != nil {
			return match{l, link.RestAfterWhole(rest)}, true, err
		}
	}
	for _, p := range prefixes {
		if l, err := lookUp(ctx, c.domain, p.Code); err != nil || l.GetForwardPath() {
			return match{l, p.Rest}, false, err
		}
	}
	return match{}, false, nil
}
