package events

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/db/streams"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/linkconv"
)

// eventBytes is about the size of an event's JSON, but for the text of its link.
const eventBytes = 1 << 10

// version names one version of a link. The number 0 stands for the link as it is now.
type version struct {
	domain, code   string
	origin, number uint64
}

func (v version) present() version { return version{v.domain, v.code, v.origin, 0} }

func (e entry) isAudit() bool { return e.stream.id == topology.Meta }

func (e entry) typeName() string {
	if e.Event == nil {
		return api.EventLinkVisited
	}
	return e.Event.Type
}

func (e entry) version() version {
	if e.Event == nil {
		return version{e.Visit.Domain, e.Visit.Code, e.Visit.Origin, 0}
	}
	return version{e.Event.Domain, e.Event.Code, e.Event.Origin, e.Event.Version}
}

// needs reports whether a stream can hold events that the reader gets.
func (r *reading) needs(s streams.Stream) bool {
	return r.types.needs(s) && (s.ID != topology.Meta || r.seesAuditLog())
}

func (r *reading) seesAuditLog() bool {
	if r.hook != nil {
		return r.hook.Tag == ""
	}
	return r.caller.Can(access.ReadAuditLog, access.All)
}

// mayRead reports whether the reader may see an entry about a link. It goes by the link's present record. That is nil if
// the link has been erased or its code has been freed, and then a change goes by whose the link was at the time.
func (r *reading) mayRead(e entry, now *pb.Link) bool {
	switch {
	case e.Event == nil && now == nil:
		return false
	case r.hook != nil:
		return true
	case now != nil:
		return r.caller.Can(access.ReadLinks, access.Link(now))
	}
	return r.caller.Can(access.ReadLinks, access.User(e.Event.Owner))
}

// hasTag reports whether the reader takes any tag, or one of these versions of a link has the reader's.
func (r *reading) hasTag(versions ...*pb.Listed) bool {
	tag := r.hook.GetTag()
	return tag == "" || slices.ContainsFunc(versions, func(v *pb.Listed) bool { return slices.Contains(v.GetLink().GetTags(), tag) })
}

// take examines entries in order until the page is full, and adds those that the reader gets.
func (r *reading) take(ctx context.Context, entries []entry) error {
	found, err := r.findLinks(ctx, entries)
	if err != nil {
		return err
	}
	// Each version of a link is converted for the API only once, after the loop. Places holds the indexes of the events
	// that then get it.
	var contents []*pb.Listed
	places := map[*pb.Listed][]int{}
	for _, e := range entries {
		if r.isFull() {
			break
		}
		r.at.positions[e.stream], r.examined = r.order.past(e.Entry), r.examined+1
		v := e.version()
		now, then := found[v.present()], found[v]
		if !r.types[e.typeName()] || !e.isAudit() && (!r.mayRead(e, now.GetLink()) || !r.hasTag(now, then)) {
			continue
		}
		event := describe(r.at.cluster, e)
		if then.GetLink().GetUrl() != "" {
			if places[then] == nil {
				contents = append(contents, then)
			}
			places[then] = append(places[then], len(r.events))
		} else if !e.isAudit() {
			event.Link = &api.Link{ID: link.ID(v.origin), ShortCode: v.code, Domain: v.domain, Version: max(v.number, then.GetLink().GetVersion())}
		}
		r.events, r.bytes = append(r.events, event), r.bytes+eventBytes+proto.Size(then)+proto.Size(e.Event)
		r.fates = append(r.fates, fateOf(now.GetLink()))
	}
	if err := admission.Reply(ctx, r.bytes); err != nil || len(contents) == 0 {
		return err
	}
	shown, err := r.Links.Show(ctx, r.caller, contents)
	for i, l := range shown {
		for _, place := range places[contents[i]] {
			r.events[place].Link = l
		}
	}
	return err
}

// findLinks looks up the present record of each link that the entries are about, and then those of their versions which
// are older. A version that is gone has no value in the result.
func (r *reading) findLinks(ctx context.Context, entries []entry) (map[version]*pb.Listed, error) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.isAudit() || !r.types[e.typeName()] })
	found := map[version]*pb.Listed{}
	var missing []version
	for _, e := range entries {
		missing = append(missing, e.version().present())
	}
	if err := r.find(ctx, missing, found); err != nil {
		return nil, err
	}
	missing = nil
	for _, e := range entries {
		v := e.version()
		switch now := found[v.present()]; {
		case now == nil || v.number == 0 || !r.mayRead(e, now.Link):
		case now.Link.Version == v.number:
			found[v] = now
		default:
			missing = append(missing, v)
		}
	}
	return found, r.find(ctx, missing, found)
}

// find adds versions to found, and asks for each only once.
func (r *reading) find(ctx context.Context, versions []version, found map[version]*pb.Listed) error {
	var wanted []*pb.Wanted
	for _, v := range versions {
		if _, asked := found[v]; !asked {
			found[v] = nil
			wanted = append(wanted, &pb.Wanted{Domain: v.domain, Code: v.code, Origin: v.origin, Version: v.number})
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	listed, err := r.Links.Find(ctx, wanted)
	for i, l := range listed {
		w := wanted[i]
		found[version{w.Domain, w.Code, w.Origin, w.Version}] = l
	}
	return err
}

// describe returns an entry as an event, without its link. The ID has a part of the cluster's, so that a receiver does
// not take the events of a restored cluster for ones that it has had.
func describe(cluster string, e entry) api.Event {
	event := api.Event{
		ID:   fmt.Sprintf("%.8s-%c%d-%d", cluster, "cv"[e.stream.kind], e.stream.id, e.Number),
		Type: e.typeName(), Time: time.UnixMicro(timeOf(e.Entry)).UTC(),
		User: e.Event.GetUser(), KeyID: e.Event.GetKeyId(), Name: e.Event.GetName(),
	}
	if e.Event == nil {
		event.Visit = new(linkconv.VisitOf(e.Visit))
	} else if len(e.Event.Changes) > 0 {
		event.Changes = map[string]string{}
		for _, change := range e.Event.Changes {
			event.Changes[change.Field] = change.Value
		}
	}
	return event
}
