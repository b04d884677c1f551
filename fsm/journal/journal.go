// Package journal keeps a group's record of what has happened: a stream of changes and a stream of visits, in the order
// in which the group applied them. The feed of events and the reports read it. Both state machines write it, so it reads
// no clock either.
//
// A stream only grows at its end and is trimmed at its start, so a number in it stands for one event or visit for good.
// Streams do not move with slots. A group that is removed hands its streams on to another, which keeps them apart.
package journal

import (
	"errors"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/visits"
)

// Own is the ID under which a group stores the streams that it writes.
const Own = 0

// Restored is the lowest ID of the streams of visits that came from a backup.
const Restored = 1 << 31

// New visits join the last block while it has fewer than smallBlock, and they all lie within blockSpan. A block for
// every few visits would take many times the room. The span bounds how long a visit outlives its retention.
const (
	smallBlock = 256
	blockSpan  = visits.Hour
)

// Writer writes to the journal in one store. Its zero value is ready, and only the goroutine that applies the log may
// use it.
type Writer struct {
	// changes is the record of the group's stream of changes from a batch's first event until Flush, and otherwise nil.
	// It saves each create a read and a write.
	changes *pb.Stream
}

// AddEvent adds an event to the group's stream of changes.
func (w *Writer) AddEvent(b *pebble.Batch, event *pb.Event) (err error) {
	if w.changes == nil {
		if w.changes, err = readStream(b, pb.Stream_CHANGES, Own); err != nil {
			return err
		}
	}
	return put(b, w.changes, &pb.Item{Start: w.changes.Next, Event: event})
}

// Flush must be called before a batch is committed.
func (w *Writer) Flush(b *pebble.Batch) error {
	changes := w.changes
	if w.changes = nil; changes == nil {
		return nil
	}
	return putStream(b, changes)
}

// NextVisit returns the number that the group's next visit will get.
func NextVisit(r pebble.Reader) (uint64, error) {
	s, err := readStream(r, pb.Stream_VISITS, Own)
	return s.Next, err
}

// AddVisits adds one or more visits to the group's stream, and returns the number of the first.
func (w *Writer) AddVisits(b *pebble.Batch, added []visits.Visit) (first uint64, err error) {
	s, err := readStream(b, pb.Stream_VISITS, Own)
	if err != nil {
		return 0, err
	}
	first = s.Next
	item := &pb.Item{Start: first, Earliest: added[0].Time, Latest: added[0].Time}
	for _, v := range added {
		item.Earliest, item.Latest = min(item.Earliest, v.Time), max(item.Latest, v.Time)
	}
	last, err := lastBlockToJoin(b, s, item)
	if err != nil {
		return 0, err
	}
	if last != nil {
		earlier, err := visits.Unpack(last.Block)
		if err != nil {
			return 0, err
		}
		item.Start, item.Earliest, item.Latest = last.Start, min(item.Earliest, last.Earliest), max(item.Latest, last.Latest)
		s.Bytes -= uint64(last.Bytes)
		added = append(earlier, added...)
	}
	item.Count, item.Block = uint32(len(added)), visits.Pack(added)
	if err := put(b, s, item); err != nil {
		return 0, err
	}
	return first, putStream(b, s)
}

// lastBlockToJoin returns a stream's last item if visits with the times of next should join it, and otherwise nil.
func lastBlockToJoin(r pebble.Reader, s *pb.Stream, next *pb.Item) (*pb.Item, error) {
	scan, err := newScanner(r, s)
	if err != nil {
		return nil, err
	}
	defer scan.close()
	if !scan.summaries.Last() {
		return nil, scan.summaries.Error()
	}
	last, err := summaryAt(scan.summaries)
	if err != nil || last.Count >= smallBlock || max(last.Latest, next.Latest)-min(last.Earliest, next.Earliest) > blockSpan {
		return nil, err
	}
	return last, scan.loadBlock(last, nil)
}

// Blocks packs visits into the items of a stream, from the number start on. No item's times lie further apart than
// blockSpan.
func Blocks(start uint64, all []visits.Visit) (items []*pb.Item) {
	for len(all) > 0 {
		item := &pb.Item{Start: start, Earliest: all[0].Time, Latest: all[0].Time}
		for _, v := range all {
			if max(item.Latest, v.Time)-min(item.Earliest, v.Time) > blockSpan {
				break
			}
			item.Count, item.Earliest, item.Latest = item.Count+1, min(item.Earliest, v.Time), max(item.Latest, v.Time)
		}
		item.Block = visits.Pack(all[:item.Count])
		items, start, all = append(items, item), start+uint64(item.Count), all[item.Count:]
	}
	return items
}

// Inherit applies a pb.Inherit.
func (w *Writer) Inherit(b *pebble.Batch, c *pb.Inherit) (pb.Status, error) {
	from := c.GetStream()
	if from.GetId() == Own || from.Kind != pb.Stream_CHANGES && from.Kind != pb.Stream_VISITS {
		return pb.Status_INVALID, nil
	}
	for _, item := range c.Items {
		if !wellFormed(from.Kind, item) {
			return pb.Status_INVALID, nil
		}
	}
	s, err := readStream(b, from.Kind, from.Id)
	if err != nil {
		return 0, err
	}
	if err := skipTo(b, s, from.First); err != nil {
		return 0, err
	}
	s.TrimmedAt = max(s.TrimmedAt, from.TrimmedAt)
	for _, item := range c.Items {
		if item.Start < s.Next {
			continue
		}
		if err := skipTo(b, s, item.Start); err != nil {
			return 0, err
		}
		if err := put(b, s, item); err != nil {
			return 0, err
		}
	}
	return pb.Status_OK, putStream(b, s)
}

// skipTo makes an inherited stream start again at a number, if it ends before that. Its last keeper has then trimmed
// past the end of this copy. Readers rely on a stream having no gaps, so the items that were copied earlier go too.
func skipTo(b *pebble.Batch, s *pb.Stream, number uint64) error {
	if s.Next >= number {
		return nil
	}
	var removing error
	err := eachSummary(b, s, func(item *pb.Item) bool {
		removing = remove(b, s, item)
		return removing == nil
	})
	s.First, s.Next = number, number
	return errors.Join(err, removing)
}

func wellFormed(kind pb.Stream_Kind, item *pb.Item) bool {
	if item.Start > math.MaxInt64 {
		return false // The numbers that follow it could wrap round to 0.
	}
	if kind == pb.Stream_CHANGES {
		return item.Event != nil
	}
	held, err := visits.Unpack(item.Block)
	return err == nil && item.Event == nil && len(held) > 0 && len(held) == int(item.Count)
}
