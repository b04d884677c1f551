package linkcache

import (
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
)

// These are the bytes that each thing costs beyond its text. An entry's include the cache's own bookkeeping, and an item
// is one in a rule's lists.
const (
	entryOverhead = 190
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

	// text is the link's domain, code, user and URL, in one piece of memory that the cache's key shares.
	text            string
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
		text: l.Domain + l.Code + l.User + l.Url, userBytes: uint32(len(l.User)),
		origin: l.Origin, version: l.Version, expiresAt: l.ExpiresAt, status: uint16(l.RedirectStatus), forwardQuery: l.ForwardQuery,
	}
	// Any field that the entry lacks makes the link larger than the entry's version of it, even a field that is added later.
	key := name{l.Domain, l.Code}
	if proto.Size(l) != proto.Size(e.link(key, room)) {
		return key, entry{whole: l}
	}
	return e.name(key), e
}

// name returns the entry's own copy of its key.
func (e *entry) name(key name) name {
	return name{e.text[:len(key.domain)], e.text[len(key.domain):][:len(key.code)]}
}

// link returns the entry's link, and builds it in room if need be. The link shares no memory with the key.
func (e *entry) link(key name, room *pb.Link) *pb.Link {
	if e.whole != nil {
		return e.whole
	}
	own, rest := e.name(key), e.text[len(key.domain)+len(key.code):]
	*room = pb.Link{
		Domain: own.domain, Code: own.code, User: rest[:e.userBytes], Url: rest[e.userBytes:],
		Origin: e.origin, Version: e.version, ExpiresAt: e.expiresAt, RedirectStatus: uint32(e.status), ForwardQuery: e.forwardQuery,
	}
	return room
}

// weight is about how many bytes the entry takes.
func (e *entry) weight() int {
	if e.whole == nil {
		return entryOverhead + len(e.text)
	}
	bytes := entryOverhead + linkOverhead + proto.Size(e.whole)
	for _, r := range e.whole.Rules {
		items := len(r.Devices) + len(r.Systems) + len(r.Browsers) + len(r.Countries) + len(r.Languages) + len(r.Networks) + 2*len(r.Query)
		bytes += ruleOverhead + items*itemOverhead
	}
	return bytes
}
