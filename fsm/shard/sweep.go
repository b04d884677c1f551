package shard

import (
	"bytes"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
)

const (
	// sweptClaims and sweptLinks limit one Sweep.
	sweptClaims = 1024
	sweptLinks  = 256
	// sweepIntents is the number of open intents that a Sweep stays within, which leaves the rest for people's edits.
	sweepIntents = maxIntents / 2
)

// due is the work for one Sweep.
type due struct {
	claims [][]byte
	links  []*pb.Link
}

// due finds up to so many claims and links. What it passes over uses up neither limit, or a moving slot would hold up
// all the others; that is no more than the slots of the moves in progress and the open intents.
func (v view) due(c *pb.Sweep, claims, links int) (due, error) {
	var d due
	err := scan(v.reader, []byte{kindClaimExpiry}, prefixEnd(timePrefix(kindClaimExpiry, c.GetNow())), func(key, _ []byte) (bool, error) {
		if key = key[numberPrefixLength:]; v.slots.writable(topology.ClaimSlot(key)) {
			d.claims = append(d.claims, bytes.Clone(key))
		}
		return len(d.claims) < claims, nil
	})
	if err != nil || c.GetRecycleBefore() == 0 || links <= 0 {
		return d, err
	}
	err = scan(v.reader, []byte{kindExpiry}, timePrefix(kindExpiry, c.RecycleBefore), func(key, _ []byte) (bool, error) {
		n := parseName(key[numberPrefixLength:])
		if !v.slots.writable(n.slot()) {
			return true, nil
		}
		link, err := readLink(v.reader, n)
		if link != nil && link.Intent == 0 {
			d.links = append(d.links, link)
		}
		return len(d.links) < links, err
	})
	return d, err
}

// SweepDue reports whether the Sweep would do anything.
func (m *Machine) SweepDue(c *pb.Sweep) (bool, error) {
	var d due
	err := m.snapshot(func(v view) (err error) {
		d, err = v.due(c, 1, min(1, sweepIntents-m.status.Load().intents))
		return err
	})
	return len(d.claims)+len(d.links) > 0, err
}

func (w writer) sweep(c *pb.Sweep) (*pb.Result, error) {
	d, err := w.view().due(c, sweptClaims, min(sweptLinks, sweepIntents-len(w.intents)))
	if err != nil {
		return nil, err
	}
	res := &pb.Result{More: len(d.claims) == sweptClaims || len(d.links) == sweptLinks}
	for _, key := range d.claims {
		if err := w.putClaim(key, nil); err != nil {
			return nil, err
		}
	}
	for _, link := range d.links {
		res.Intent = w.index
		if err := w.intend(link, nil); err != nil {
			return nil, err
		}
	}
	return res, nil
}

func (w writer) view() view { return view{w.batch, w.slots} }
