package shard

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/fsm/visits"
)

// record is all that is stored under a name. Either part may be nil, and a tombstone has counts only in the trash.
type record struct {
	link   *pb.Link
	counts *pb.Counts
}

// exists reports whether l is a link, and so neither nil nor a tombstone. It may have expired.
func exists(l *pb.Link) bool { return l != nil && !l.Deleted }

// keepsCounts reports whether visits are added to l, which may be nil. A link in the trash takes the visits that arrive
// late, since a revert may bring it back.
func keepsCounts(l *pb.Link) bool { return hasContent(l) }

func readLink(r pebble.Reader, n Name) (*pb.Link, error) {
	if !n.valid() {
		return nil, nil
	}
	link := &pb.Link{}
	if found, err := store.Get(r, n.key(kindLink), link); !found {
		return nil, err
	}
	link.Domain, link.Code = n.Domain, n.Code
	return link, nil
}

func readCounts(r pebble.Reader, n Name) (*pb.Counts, error) {
	counts := &pb.Counts{}
	if found, err := store.Get(r, n.key(kindCounts), counts); !found {
		return nil, err
	}
	return counts, nil
}

func readRecord(r pebble.Reader, n Name) (rec record, err error) {
	if rec.link, err = readLink(r, n); hasContent(rec.link) {
		rec.counts, err = readCounts(r, n)
	}
	return rec, err
}

// putLink writes only the link. It is for changes that affect no index or total; all others go through replace.
func (w writer) putLink(n Name, link *pb.Link) error {
	link.Domain, link.Code = "", ""
	err := store.Put(w.batch, n.key(kindLink), link)
	link.Domain, link.Code = n.Domain, n.Code
	return err
}

// replace stores the record next in place of old, and updates the indexes and totals to match.
func (w writer) replace(n Name, old, next record) error {
	var err error
	if next.link != nil {
		err = w.putLink(n, next.link)
	} else {
		err = w.batch.Delete(n.key(kindLink), nil)
	}
	if err != nil {
		return err
	}
	if !hasContent(next.link) {
		next.counts = nil
	}
	switch next.counts {
	case old.counts:
	case nil:
		err = w.batch.Delete(n.key(kindCounts), nil)
	default:
		err = store.Put(w.batch, n.key(kindCounts), next.counts)
	}
	if err != nil {
		return err
	}
	w.totals.add(old.link, amountOf(old).negated())
	w.totals.add(next.link, amountOf(next))
	return w.reindex(indexKeys(old), indexKeys(next))
}

// create applies a pb.Create. A code that already holds a link of the same origin means a repeat of the request, which
// succeeds and changes nothing. A repeat that brings a claim meets its own claim first, and gets CONFLICT.
func (w writer) create(c *pb.Create) (*pb.Result, error) {
	n := nameOf(c.Link)
	if !n.valid() || c.Link.Origin == 0 {
		return result(pb.Status_INVALID)
	}
	withClaim := c.Claim != nil && w.format >= 2
	if withClaim {
		if status, err := w.mayClaim(c.Claim); status != pb.Status_OK || err != nil {
			return &pb.Result{Status: status}, err
		}
	}
	if taken, err := store.Has(w.batch, n.key(kindLink)); err != nil {
		return nil, err
	} else if taken {
		old, err := readLink(w.batch, n)
		if err != nil || old.Origin != c.Link.Origin {
			return &pb.Result{Status: pb.Status_TAKEN}, err
		}
		return result(pb.Status_OK)
	}
	if c.AnyCase && w.format >= 2 {
		if rivals, err := inAnyCase(w.batch, n, 1); err != nil || len(rivals) > 0 {
			return &pb.Result{Status: pb.Status_TAKEN}, err
		}
	}
	if withClaim {
		c.Claim.Link = c.Link
		if err := w.replaceClaim(c.Claim.Key, nil, c.Claim); err != nil {
			return nil, err
		}
	}
	rec := record{link: c.Link}
	rec.link.Intent = 0
	if c.Counts != nil {
		rec.counts = &pb.Counts{}
		visits.Add(rec.counts, c.Counts)
	}
	if rec.link.MaxVisits > 0 {
		rec.link.UsedVisits = max(rec.link.UsedVisits, rec.counts.GetTotal())
	}
	if !c.Restored {
		if err := w.announce(nil, rec.link, w.cause(rec.link.ChangedBy, rec.link.KeyId)); err != nil {
			return nil, err
		}
	}
	return &pb.Result{}, w.replace(n, record{}, rec)
}

// use applies a pb.Use, which takes one of a link's max_visits.
func (w writer) use(c *pb.Use) (*pb.Result, error) {
	link, err := readLink(w.batch, nameOf(c))
	switch {
	case err != nil:
		return nil, err
	case !exists(link) || link.Version != c.Version || link.Origin != c.Origin || link.MaxVisits == 0:
		return result(pb.Status_CONFLICT)
	case c.Recount && w.format >= 2:
		counts, err := readCounts(w.batch, nameOf(c))
		if err != nil {
			return nil, err
		}
		link.UsedVisits, link.NeedsRecount = max(link.UsedVisits, w.visitsSoFar(record{link, counts})), false
		return &pb.Result{}, w.putLink(nameOf(c), link)
	case link.UsedVisits >= link.MaxVisits:
		return result(pb.Status_EXHAUSTED)
	}
	link.UsedVisits++
	return &pb.Result{}, w.putLink(nameOf(c), link)
}

// visitsSoFar returns how many visits by people to a link the group knows of, folded or not.
func (w writer) visitsSoFar(rec record) uint64 {
	return w.backlog.addTo(rec.link, &pb.Counts{Total: rec.counts.GetTotal()}).Total
}
