// Package events is the feed: every change to a link, every visit and the audit log, as one sequence that a reader
// follows with a cursor. It merges the streams of the groups' journals by time, looks up each event's link, and leaves
// out what the reader may not see. A refusal is an *api.Problem.
package events

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/punt/punt/fsm/journal"
	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/db/streams"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/audit"
	"github.com/punt/punt/node/internal/service/links"
	"github.com/punt/punt/rpc/api"
)

// pollInterval is how often a waiting reader looks for new events.
const pollInterval = 200 * time.Millisecond

// Streams is a streams.Reader.
type Streams interface {
	List(ctx context.Context) ([]streams.Stream, *meta.State, error)
	Read(ctx context.Context, s streams.Stream, from uint64, limit int) ([]streams.Entry, error)
	Seek(ctx context.Context, s streams.Stream, since int64) (uint64, error)
}

// Links is the links service.
type Links interface {
	Find(ctx context.Context, wanted []*pb.Wanted) ([]*pb.Listed, error)
	Show(ctx context.Context, caller links.Caller, found []*pb.Listed) ([]*api.Link, error)
}

// Formats is the cluster service.
type Formats interface {
	RequireFormat(ctx context.Context, format uint32) error
}

// Config is what a Feed stands on.
type Config struct {
	Streams Streams
	Links   Links
	Formats Formats
	// Refresh returns a principal with the rights that they have now, or refuses one whose key has been revoked.
	Refresh func(context.Context, access.Principal) (access.Principal, error)
	Clock   clock.Clock
}

// Feed is safe for concurrent use.
type Feed struct {
	Config
	// life ends at Close.
	life  context.Context
	close context.CancelFunc

	recent atomic.Pointer[Heads]
	polls  singleflight.Group
}

// New returns a Feed, which must be closed.
func New(c Config) *Feed {
	f := &Feed{Config: c}
	f.life, f.close = context.WithCancel(context.Background())
	return f
}

// Close has the waiting readers return what they have, so that they do not hold up a shutdown. Later readers do not wait.
func (f *Feed) Close() {
	f.close()
	_, _, _ = f.polls.Do("", func() (any, error) { return Heads{}, f.life.Err() }) // This waits for a poll in progress.
}

// Events returns a page of the events that the caller may see.
func (f *Feed) Events(ctx context.Context, caller links.Caller, q api.EventQuery) (*api.EventPage, error) {
	r, heads, err := f.begin(ctx, caller, q)
	if err != nil {
		return nil, err
	}
	return r.page(ctx, heads, q)
}

// begin checks that the caller may ask for the query's types, and starts the work on their page.
func (f *Feed) begin(ctx context.Context, caller links.Caller, q api.EventQuery) (*reading, Heads, error) {
	if err := cmp.Or(caller.Require(access.ReadLinks, access.Own), CheckTypes("type", q.Types)); err != nil {
		return nil, Heads{}, err
	}
	r := f.newReading(caller, q)
	if len(q.Types) > 0 && r.types.hasAny(audit.Types()) {
		if err := caller.Require(access.ReadAuditLog, access.All); err != nil {
			return nil, Heads{}, err
		}
	}
	heads, err := f.Heads(ctx)
	return r, heads, err
}

// ForWebhook returns a page of the events that a webhook gets. Where Events would say that the cursor has expired, it
// goes on from the oldest events that are left, and returns how many entries were lost.
func (f *Feed) ForWebhook(ctx context.Context, hook *pb.Webhook, q api.EventQuery) (_ *api.EventPage, skipped uint64, _ error) {
	q.Types = hook.Types
	r := f.newReading(links.Caller{Base: hook.Base}, q)
	r.hook = hook
	heads, err := f.RecentHeads(ctx)
	if err != nil {
		return nil, 0, err
	}
	page, err := r.page(ctx, heads, q)
	return page, r.skipped, err
}

// page reads from the query's cursor, and waits if that gives nothing.
func (r *reading) page(ctx context.Context, heads Heads, q api.EventQuery) (_ *api.EventPage, err error) {
	deadline := time.Now().Add(q.Wait)
	if r.at, err = r.start(ctx, heads, q.Cursor); err != nil {
		return nil, err
	}
	if err = r.fill(ctx, heads); err == nil && r.isIdle() && q.Wait > 0 {
		err = r.wait(ctx, deadline)
	}
	if err != nil {
		return nil, err
	}
	return &api.EventPage{Events: r.events, Next: r.at.String(), More: r.more}, nil
}

func (r *reading) isIdle() bool { return len(r.events) == 0 && !r.more }

func (r *reading) start(ctx context.Context, heads Heads, text string) (cursor, error) {
	switch text {
	case api.CursorNow:
		return heads.end(), nil
	case "":
		return r.oldest(ctx, heads)
	}
	c, err := parseCursor(text)
	if err == nil && c.cluster != heads.cluster {
		err = expired("is from another cluster, such as the one that this cluster was restored from")
	}
	return c, err
}

// oldest returns the cursor of the oldest event. A stream of visits reaches back further than the feed does, so
// each stream is searched for the first entry that is recent enough.
func (r *reading) oldest(ctx context.Context, heads Heads) (cursor, error) {
	c, since := heads.end(), r.Clock.Now().Add(-journal.ChangesKept).UnixMicro()
	for _, s := range heads.streams {
		if r.needs(s) {
			first, err := r.Streams.Seek(ctx, s, since)
			if err != nil {
				return c, err
			}
			c.positions[nameOf(s)] = position{next: first, loose: true}
		}
	}
	return c, nil
}

func expired(why string) error {
	return api.FieldProblem(api.CodeCursorExpired, "cursor", "%s; start again with no cursor for the oldest events, or with %q", why, api.CursorNow)
}

// wait polls until the page has an event, its work is used up, the deadline passes or the feed is closed.
func (r *reading) wait(ctx context.Context, deadline time.Time) error {
	done, err := admission.Turn(ctx, admission.Waits)
	if err != nil {
		return err
	}
	defer done()
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()
	for r.isIdle() && clock.Sleep(waiting, clock.UntilBeat(time.Now(), pollInterval)) {
		heads, err := r.RecentHeads(waiting)
		if waiting.Err() != nil || r.life.Err() != nil {
			break
		}
		if err == nil && r.hook == nil {
			// The wait can outlast the caller's key or role.
			r.caller.Principal, err = r.Refresh(ctx, r.caller.Principal)
		}
		if err == nil {
			err = r.fill(ctx, heads)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
