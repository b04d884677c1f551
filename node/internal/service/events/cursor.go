package events

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/db/streams"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

// maxCursorBytes leaves room for the streams of some hundreds of groups, present and removed.
const maxCursorBytes = 16 << 10

// cursor is a reader's place in every stream. A stream that it lacks was empty when the cursor was made, so the reader
// is at that stream's number 0.
type cursor struct {
	// cluster is the ID of the cluster whose streams these are.
	cluster   string
	positions map[streamName]position
}

type streamName struct {
	id   uint32
	kind pb.Stream_Kind
}

func nameOf(s streams.Stream) streamName { return streamName{s.ID, s.Kind} }

type position struct {
	// next is the number of the first entry that the reader has not had. A reader who goes from the newest to the
	// oldest has had this entry and those after it, and has the ones before it left.
	next uint64
	// loose is set while a reader who started at the oldest event has not come to this stream yet. What is trimmed
	// meanwhile was never promised to them, so it does not expire their cursor.
	loose bool
}

// The text of a cursor is the base64 of a checksum, the cluster's ID with its length, and two numbers for each stream.
// The checksum shows a cursor that was cut short, which would otherwise start some streams again.

func (c cursor) String() string {
	data := append([]byte{byte(len(c.cluster))}, c.cluster...)
	for _, name := range slices.SortedFunc(maps.Keys(c.positions), func(a, b streamName) int {
		return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.kind, b.kind))
	}) {
		at, head := c.positions[name], uint64(name.id)<<2|uint64(name.kind)<<1
		if at.loose {
			head |= 1
		}
		data = binary.AppendUvarint(binary.AppendUvarint(data, head), at.next)
	}
	// The leading 1 keeps the text from starting with "-", which a command line would take for a flag.
	return "1" + base64.RawURLEncoding.EncodeToString(append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data)), data...))
}

func parseCursor(text string) (cursor, error) {
	invalid := problem.Invalid("cursor", `is not one that the feed gave out; pass the whole of a page's next, or %q`, api.CursorNow)
	if text == "" || text[0] != '1' || len(text) > maxCursorBytes {
		return cursor{}, invalid
	}
	data, err := base64.RawURLEncoding.DecodeString(text[1:])
	if err != nil || len(data) <= crc32.Size || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[crc32.Size:]) {
		return cursor{}, invalid
	}
	length, data := int(data[crc32.Size]), data[crc32.Size+1:]
	if length > len(data) {
		return cursor{}, invalid
	}
	c := cursor{cluster: string(data[:length]), positions: map[streamName]position{}}
	for data = data[length:]; len(data) > 0; {
		var numbers [2]uint64
		for i := range numbers {
			if numbers[i], length = binary.Uvarint(data); length <= 0 {
				return cursor{}, invalid
			}
			data = data[length:]
		}
		head := numbers[0]
		c.positions[streamName{uint32(head >> 2), pb.Stream_Kind(head >> 1 & 1)}] = position{next: numbers[1], loose: head&1 != 0}
	}
	return c, nil
}
