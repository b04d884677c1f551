// Package visit answers a request for a short URL. It finds the link, asks link.Target what the visitor gets, and
// carries that out. The --http port reaches it through net/http, and the --visits port through fasthttp.
package visit

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/front/pages"
	"github.com/punt/punt/node/internal/front/proxy"
	"github.com/punt/punt/node/internal/service/counts"
	"github.com/punt/punt/node/internal/service/password"
	"github.com/punt/punt/node/internal/service/visitor"
	"github.com/punt/punt/rpc/api"
)

// lookupTimeout is how long a visit may wait for other nodes. Visitors are promised an answer within five seconds.
const lookupTimeout = 4500 * time.Millisecond

// Router reaches the shard groups.
type Router interface {
	Hit(now time.Duration, domain, code string, room *pb.Link) *pb.Link
	Visit(ctx context.Context, domain, code string) (*pb.Link, error)
	VisitAnyCase(ctx context.Context, domain, code string) (*pb.Link, error)
	Lapsed(ctx context.Context, domain, code string) bool
	Stale(ctx context.Context, domain, code string) *pb.Link
	Read(ctx context.Context, q *pb.Query) (*pb.Answer, error)
	Write(ctx context.Context, command *pb.Command) (*pb.Result, error)
}

// Metadata is the meta group.
type Metadata interface {
	Held(now time.Duration) *meta.State
	Leased(ctx context.Context) (*meta.State, error)
	Local() *meta.State
}

// Config is what a Handler needs.
type Config struct {
	Router     Router
	Metadata   Metadata
	Visitors   *visitor.Identifier
	Counter    *counts.Counter
	Admission  *admission.Node
	Clock      clock.Clock
	Proxies    proxy.Trusted
	Registerer prometheus.Registerer
}

// Handler answers visits. It has nothing to close.
type Handler struct {
	Config
	pages     *pages.Renderer
	passwords *password.Checker
	flood     *flood
	answers   answerCounters
	waits     prometheus.Histogram
	// latest caches the rules of the meta group's newest revision.
	latest atomic.Pointer[rules]
	// rooms holds the *pb.Link in which Router.Hit builds its links.
	rooms sync.Pool
}

// New returns a Handler.
func New(c Config) *Handler {
	return &Handler{
		Config: c, pages: pages.New(), passwords: password.NewChecker(c.Admission, c.Clock.Elapsed),
		answers: newAnswerCounters(c.Registerer),
		waits:   newWaitHistogram(c.Registerer), flood: newFlood(c.Clock.Elapsed),
		rooms: sync.Pool{New: func() any { return &pb.Link{} }},
	}
}

// request is a visit. Its strings may point into a buffer that is reused once it has been answered.
type request struct {
	method string
	origin proxy.Origin
	// path is decoded, and has no leading "/". query is as it came.
	path, query string
	// escapedPath is the path as it came. It may be empty if that is how link.Path would write it.
	escapedPath                        string
	userAgent, referer, acceptLanguage string
	prefetch                           bool
	wantsJSON                          bool
	// password and token are the fields of those names in a POST.
	password, token string
	// badForm says that the body of a POST could not be read as a form.
	badForm bool
	// action is where a page's form is to be sent. If it is empty, that is the address that was asked for.
	action string
	// manage is the path of the web pages, if this port has them.
	manage string
}

// isOdd reports whether a request has a method or a body that only a link with forward_method takes.
func (r *request) isOdd() bool {
	return r.badForm || r.method != http.MethodGet && r.method != http.MethodHead && r.method != http.MethodPost
}

// needsNoMore reports whether the link under the request's whole code can be judged without a closer look at the request.
// A path with something after that code, such as "jira/..", needs one if the link forwards paths.
func (r *request) needsNoMore(l *pb.Link) bool {
	return (l.ForwardMethod || !r.isOdd()) && (!l.ForwardPath || r.path == l.Code)
}

// answer turns a request into its reply, for both ports. A link in the cache takes no shared lock and allocates nothing.
func (h *Handler) answer(ctx context.Context, r *request) reply {
	out := h.decide(ctx, r)
	h.answers.count(&out)
	return out
}

func (h *Handler) decide(ctx context.Context, r *request) reply {
	path, preview := strings.CutSuffix(link.TrimPunctuation(r.path), "+")
	if link.Reserved(path) {
		return h.reserved(r)
	}
	code := link.CodeOf(path)
	who := h.Visitors.Identify(&visitor.Request{
		Method: r.method, Addr: r.origin.Addr, UserAgent: r.userAgent, AcceptLanguage: r.acceptLanguage,
		Query: r.query, Prefetch: r.prefetch, Preview: preview,
	})
	// The usual visit is a plain redirect that this node's own replica can give, with nothing to wait for.
	arrived := h.Clock.Elapsed()
	if state := h.Metadata.Held(arrived); state != nil && code != "" && !preview {
		rules, room := h.rulesOf(state), h.rooms.Get().(*pb.Link)
		defer h.rooms.Put(room)
		if l := h.Router.Hit(arrived, rules.domain(r.origin.Host).GetHost(), code, room); l != nil && r.needsNoMore(l) {
			now := h.Clock.Now()
			if a := link.Target(l, &who, rules.blocked, now); a.Action == link.Redirect && !a.CheckPassword && !a.TakeVisit {
				return h.redirect(r, l, &who, &a, now)
			}
		}
	}
	return h.askCluster(ctx, r, code, &who)
}

// askCluster answers a visit that may have to wait: for other nodes, for a password's hash, or for a write.
func (h *Handler) askCluster(ctx context.Context, r *request, code string, who *link.Visitor) reply {
	defer prometheus.NewTimer(h.waits).ObserveDuration()
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for {
		found, err := h.find(ctx, r, code)
		if err != nil {
			return h.unsure(r)
		}
		if found.link == nil && (code != "" || strings.Contains(r.path, "/")) {
			h.flood.miss(ctx)
		}
		if out, done := h.carryOut(ctx, r, found, *who); done {
			out.stale = found.stale
			return out
		}
	}
}

// carryOut does what link.Target decides about the link that was found. It returns false if the link must be looked up
// again, because it changed before one of its max_visits could be taken.
func (h *Handler) carryOut(ctx context.Context, r *request, f found, who link.Visitor) (out reply, done bool) {
	if r.isOdd() && !f.link.GetForwardMethod() {
		return h.odd(r), true
	}
	if r.path == "" {
		return h.home(r, f.rootRedirect), true
	}
	// A "+" at the end of a forwarded path belongs to that path, as in "search/c++".
	who.Path, who.Preview = f.rest, who.Preview && f.rest == ""
	receipt := receiptKey(r, f)
	l, err := h.beforeReceipt(ctx, f.link, receipt)
	if err != nil {
		return h.unsure(r), true
	}
	now := h.Clock.Now()
	a := link.Target(l, &who, f.rules.blocked, now)
	if a.Action != link.Redirect {
		return h.show(r, f, &who, &a, now), true
	}
	if a.TakeVisit && l.NeedsRecount {
		if h.Counter.Recount(ctx, l) != nil {
			return h.unsure(r), true
		}
		return reply{}, false
	}
	if a.CheckPassword {
		if out, right := h.checkPassword(ctx, r, f.link); !right {
			return out, true
		}
	}
	if a.TakeVisit {
		switch status, repeat, err := h.takeVisitOnce(ctx, l, receipt); {
		case repeat: // The first click has been counted.
			return reply{status: a.Status, location: a.URL}, true
		case status == pb.Status_CONFLICT, status == pb.Status_EXHAUSTED && l.FallbackUrl != "":
			return reply{}, false
		case err != nil || status != pb.Status_OK:
			return h.notTaken(r, status, err), true
		}
	}
	return h.redirect(r, f.link, &who, &a, now), true
}

// show answers with the page or the problem for any action but a redirect.
func (h *Handler) show(r *request, f found, who *link.Visitor, a *link.Answer, now time.Time) reply {
	var page pages.Page
	switch a.Action {
	case link.RefusePath:
		return h.badRequest(r, api.CodeInvalidRequest, "This address cannot be forwarded: "+a.Cause.Error()+".")
	case link.AskPassword:
		page = formPage(pages.Password, r, f.link)
	case link.AskToConfirm:
		page = formPage(pages.Button, r, f.link)
	case link.ShowCard:
		h.count(r, f.link, who, a, now)
		fallthrough
	case link.ShowTarget:
		page = pages.Page{Kind: pages.Preview, Target: a.URL, Host: link.Host(a.URL)}
	default:
		return h.notLive(r, f, a.State)
	}
	if card := f.link.Card; card != nil && who.Previewer {
		page.Card = pages.Card{Title: card.Title, Description: card.Description}
		if card.Image != "" && !f.rules.blocked.Blocks(card.Image) {
			page.Card.Image = card.Image
		}
	}
	return h.page(http.StatusOK, page)
}

// redirect counts a visit and sends the visitor on.
func (h *Handler) redirect(r *request, l *pb.Link, who *link.Visitor, a *link.Answer, now time.Time) reply {
	h.count(r, l, who, a, now)
	return reply{status: a.Status, location: a.URL, maxAge: a.CacheSeconds}
}

func (h *Handler) count(r *request, l *pb.Link, who *link.Visitor, a *link.Answer, now time.Time) {
	h.Counter.Count(counts.Visit{Link: l, Now: now, Visitor: *who, Rule: int8(a.Rule), Referer: r.referer, UserAgent: r.userAgent})
}
