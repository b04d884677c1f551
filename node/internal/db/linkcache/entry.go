package linkcache

import (
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
)

// These are the bytes that each thing costs beyond its text. An entry's include the cache's own bookkeeping, and an item
// is one in a rule's lists.
const (
	entryOverhead = 205
	linkOverhead  = int(unsafe.Sizeof(pb.Link{})) + 64
	ruleOverhead  = 320
	itemOverhead  = 48
)

// entry is a cached link. Most links use few of their fields, and the entry then holds those fields itself, in less than
// half of the memory.
type entry struct {
	// The entry is valid only for the view that stored it, and only while that view's epoch for the link's slot is still
	// the one from before the link was read.
	view, epoch uint64
	// whole is the link, if the fields below cannot hold it.
	whole *pb.Link

	// name is the link's domain and code, and text is its user and URL. They are apart because the cache's key and waiting
	// visits keep the name for longer than the entry, and must not keep a long URL with it.
	name, text      string
	origin, version uint64
	expiresAt       int64
	userBytes       uint32
	status          uint16
	forwardQuery    bool
}

// newEntry takes over a link, and drops the fields that have no bearing on a visit. It overwrites room.
func newEntry(l, room *pb.Link) (name, entry) {
	l.Title, l.Tags, l.ExternalId, l.Team, l.Unlisted = "", nil, "", "", false
	l.CreatedAt, l.UpdatedAt, l.VisitsFrom = 0, 0, 0
	l.ChangedBy, l.KeyId, l.Action, l.RevertedTo, l.UndoneKey = "", "", 0, 0, ""
	e := entry{
		name: l.Domain + l.Code, text: l.User + l.Url, userBytes: uint32(len(l.User)),
		origin: l.Origin, version: l.Version, expiresAt: l.ExpiresAt, status: uint16(l.RedirectStatus), forwardQuery: l.ForwardQuery,
	}
	// Any field that the entry lacks makes the link larger than the entry's version of it, even a field that is added later.
	key := name{l.Domain, l.Code}
	if proto.Size(l) != proto.Size(e.link(key, room)) {
		return key, entry{whole: l}
	}
	return e.own(key), e
}

// own returns the entry's own copy of its key.
func (e *entry) own(key name) name { return name{e.name[:len(key.domain)], e.name[len(key.domain):]} }

// link returns the entry's link, and builds it in room if need be. The link shares no memory with the key.
func (e *entry) link(key name, room *pb.Link) *pb.Link {
	if e.whole != nil {
		return e.whole
	}
	own := e.own(key)
	*room = pb.Link{
		Domain: own.domain, Code: own.code, User: e.text[:e.userBytes], Url: e.text[e.userBytes:],
		Origin: e.origin, Version: e.version, ExpiresAt: e.expiresAt, RedirectStatus: uint32(e.status), ForwardQuery: e.forwardQuery,
	}
	return room
}

// weight is about how many bytes the entry takes.
func (e *entry) weight() int {
	if e.whole == nil {
		return entryOverhead + len(e.name) + len(e.text)
	}
	bytes := entryOverhead + linkOverhead + proto.Size(e.whole)
	for _, r := range e.whole.Rules {
		items := len(r.Devices) + len(r.Systems) + len(r.Browsers) + len(r.Countries) + len(r.Languages) + len(r.Networks) + 2*len(r.Query)
		bytes += ruleOverhead + items*itemOverhead
	}
	return bytes
}
