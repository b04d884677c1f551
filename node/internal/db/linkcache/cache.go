// Package linkcache keeps the most visited links in memory, in front of a node's stores.
package linkcache

import (
	"strings"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
)

type name struct{ domain, code string }

// Cache is shared by a node's replicas.
type Cache struct {
	links *otter.Cache[name, entry]
	views atomic.Uint64
	// misses counts lookups that went to a store. Hits are not counted, so that a hit writes to no memory that other
	// cores share.
	misses atomic.Uint64
}

// New makes a cache of about this many bytes.
func New(bytes int64) *Cache {
	return &Cache{links: otter.Must(&otter.Options[name, entry]{
		MaximumWeight: uint64(bytes),
		Weigher:       func(_ name, e entry) uint32 { return uint32(e.weight()) },
	})}
}

// Bytes is about how much the cache holds.
func (c *Cache) Bytes() uint64 { return c.links.WeightedSize() }

// Misses is how many lookups went to a store.
func (c *Cache) Misses() uint64 { return c.misses.Load() }

// Close stops the cache's goroutines.
func (c *Cache) Close() { c.links.StopAllGoroutines() }

// View is one replica's part of the cache. Each start of a replica gets a new, empty View. Its epochs count the changes
// to each slot.
type View struct {
	cache  *Cache
	id     uint64
	load   func(domain, code string) (*pb.Link, error)
	epochs [topology.Slots]atomic.Uint64
}

// View puts the cache in front of load, which returns a link that nothing else uses, or nil for one that must not be
// served from a copy.
func (c *Cache) View(load func(domain, code string) (*pb.Link, error)) *View {
	return &View{cache: c, id: c.views.Add(1), load: load}
}

// Get returns as much of a link as a visit needs, or nil. It may build the link in room, and so does not allocate when
// the link is cached. It keeps neither string.
func (v *View) Get(slot uint32, domain, code string, room *pb.Link) (*pb.Link, error) {
	// The epoch is read before the load. If the link changes during the load, the entry is then out of date as soon as
	// it is stored.
	epoch, key := v.epochs[slot].Load(), name{domain, code}
	if e, ok := v.cache.links.GetIfPresent(key); ok && e.view == v.id && e.epoch == epoch {
		return e.link(key, room), nil
	}
	v.cache.misses.Add(1)
	link, err := v.load(strings.Clone(domain), strings.Clone(code))
	if link == nil || err != nil {
		return nil, err
	}
	key, e := newEntry(link, room)
	e.view, e.epoch = v.id, epoch
	v.cache.links.Set(key, e)
	return link, nil
}

// Invalidate forgets a slot's links. Call it after the store has changed, and before publishing the applied index that
// others wait for.
func (v *View) Invalidate(slot uint32) { v.epochs[slot].Add(1) }
