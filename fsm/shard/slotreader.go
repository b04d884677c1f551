package shard

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
)

// slotReader reads many links of one slot, with their counts. In the order of their keys, that takes a fraction of the
// time of a Get for each. It sees the store as it was when it was opened.
type slotReader struct{ links, counts *pebble.Iterator }

// readSlot calls read with a reader of a slot, and closes the reader afterwards.
func readSlot(r pebble.Reader, slot uint32, read func(slotReader) error) error {
	open := func(kind byte) (*pebble.Iterator, error) {
		prefix := slotPrefix(kind, slot)
		// A link is nearly always there, but its counts are missing until its first visit.
		return r.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: prefixEnd(prefix), UseL6Filters: kind == kindCounts})
	}
	links, err := open(kindLink)
	if err != nil {
		return err
	}
	counts, err := open(kindCounts)
	if err != nil {
		return errors.Join(err, links.Close())
	}
	return errors.Join(read(slotReader{links, counts}), links.Close(), counts.Close())
}

// link is like readLink.
func (s slotReader) link(n Name) (*pb.Link, error) {
	link := &pb.Link{}
	if found, err := seek(s.links, n.key(kindLink), link); !found {
		return nil, err
	}
	link.Domain, link.Code = n.Domain, n.Code
	return link, nil
}

// record is like readRecord.
func (s slotReader) record(n Name) (rec record, err error) {
	if rec.link, err = s.link(n); hasContent(rec.link) {
		rec.counts, err = s.countsOf(n)
	}
	return rec, err
}

// countsOf is like readCounts.
func (s slotReader) countsOf(n Name) (*pb.Counts, error) {
	counts := &pb.Counts{}
	if found, err := seek(s.counts, n.key(kindCounts), counts); !found {
		return nil, err
	}
	return counts, nil
}

func seek(it *pebble.Iterator, key []byte, into proto.Message) (found bool, err error) {
	// The store's prefixes are whole keys, so this finds no other key, and it uses the Bloom filters.
	if !it.SeekPrefixGE(key) {
		return false, it.Error()
	}
	if err := proto.Unmarshal(it.Value(), into); err != nil {
		return false, fmt.Errorf("reading a record of slot %d: %w", slotOf(key), err)
	}
	return true, nil
}
