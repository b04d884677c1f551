package shard

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/fsm/visits"
)

// benchLink is the i-th of a set with 100 users, a tag on every tenth link, and 100-byte URLs that barely compress.
func benchLink(i int) *pb.Link {
	random := rand.New(rand.NewPCG(uint64(i), 1))
	text := func(n int) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = byte(random.Uint32())
		}
		return base64.RawURLEncoding.EncodeToString(b)[:n]
	}
	link := &pb.Link{
		Code: text(7), Url: "https://" + text(92), User: fmt.Sprint("user", random.IntN(100)),
		CreatedAt: noon + int64(i)*1_000_003, Version: 1, Origin: random.Uint64() | 1, RedirectStatus: 302,
	}
	if i%10 == 0 {
		link.Tags = []string{fmt.Sprint("tag", random.IntN(100))}
	}
	return link
}

// inEntries applies n commands, a thousand to an entry.
func inEntries(r *replica, n int, command func(i int) proto.Message) {
	for start := 0; start < n; start += 1000 {
		var commands []proto.Message
		for i := start; i < min(n, start+1000); i++ {
			commands = append(commands, command(i))
		}
		r.do(commands...)
		r.log = nil
	}
}

// BenchmarkMillionLinks reads and writes one group that has a million links on disk and the cache that a node has by default. One in five has
// visits, by Zipf's law, at some time in the last two hours.
func BenchmarkMillionLinks(b *testing.B) {
	const links, withVisits = 1_000_000, 200_000
	cache := pebble.NewCache(192 << 20)
	defer cache.Unref()
	r := openReplica(b, b.TempDir(), store.Options{Cache: cache})
	r.must(pb.Status_OK, &pb.Seed{Slots: allSlots()})
	inEntries(r, links, func(i int) proto.Message { return &pb.Create{Link: benchLink(i)} })
	var size uint64
	check(b, r.store.Read(func(db *pebble.DB) (err error) {
		if err = db.Flush(); err == nil {
			size, err = db.EstimateDiskUsage([]byte{0}, []byte{0xff})
		}
		return err
	}))
	now, sequence := noon+30*visits.Minute, uint64(0)
	count := func(i int) proto.Message {
		sequence++
		return addCounts(sequence, visited(benchLink(i%links), uint64(withVisits/(i+1)+1), now-int64(i%120)*visits.Minute))
	}
	inEntries(r, withVisits, count)

	for _, c := range []struct {
		name  string
		query proto.Message
	}{
		{"list", &pb.List{Limit: 50}},
		{"list-user", &pb.List{Limit: 50, User: "user7"}},
		{"list-tag", &pb.List{Limit: 50, Tag: "tag7"}},
		{"list-user-tag", &pb.List{Limit: 50, User: "user7", Tag: "tag7"}},
		{"search", &pb.List{Limit: 50, Search: "abc"}},
		{"top-all", &pb.Top{Limit: 50}},
		{"top-hour", &pb.Top{Limit: 50, Window: pb.Top_HOUR, Now: now}},
		{"top-day", &pb.Top{Limit: 50, Window: pb.Top_DAY, Now: now}},
		{"top-hour-user", &pb.Top{Limit: 50, Window: pb.Top_HOUR, Now: now, User: "user7"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				answer, err := r.Query(wrap(&pb.Query{}, c.query))
				if len(answer.GetLinks()) == 0 {
					b.Fatalf("no links, and error %v", err)
				}
			}
			b.ReportMetric(float64(size)/links, "disk-B/link")
		})
	}
	next := links
	b.Run("create", func(b *testing.B) {
		inEntries(r, b.N, func(int) proto.Message { next++; return &pb.Create{Link: benchLink(next)} })
	})
	b.Run("add-counts", func(b *testing.B) { inEntries(r, b.N, count) })
}
