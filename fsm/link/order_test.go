package link

import (
	"slices"
	"strconv"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/punt/punt/fsm/pb"
)

// TestPagesHoldEachLinkOnceInOrder lets each group stop wherever it likes, as one does that has examined enough.
func TestPagesHoldEachLinkOnceInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var all, seen []*pb.Link
		for i := range rapid.IntRange(0, 40).Draw(t, "links") {
			all = append(all, &pb.Link{
				CreatedAt: rapid.Int64Range(1, 4).Draw(t, "time"), Domain: rapid.SampledFrom([]string{"", "d"}).Draw(t, "domain"),
				Code: strconv.Itoa(i), Origin: rapid.Uint64Range(0, 2).Draw(t, "group"), Deleted: rapid.Bool().Draw(t, "filtered out"),
			})
		}
		slices.SortFunc(all, func(a, b *pb.Link) int { return compare(a, b) })
		limit := rapid.IntRange(1, 6).Draw(t, "limit")
		for after, more := (*pb.Position)(nil), true; more; more = after != nil {
			var answers []*pb.Answer
			for group := range uint64(3) {
				rest := slices.DeleteFunc(slices.Clone(all), func(l *pb.Link) bool {
					return l.Origin != group || after != nil && compare(l, after) <= 0
				})
				answers = append(answers, answerOf(rest, rapid.IntRange(1, 8).Draw(t, "examined")))
			}
			var page []*pb.Listed
			if page, after = MergeLists(answers, limit); len(page) > limit {
				t.Fatalf("a page has %d links", len(page))
			}
			for _, l := range page {
				seen = append(seen, l.Link)
			}
		}
		if want := slices.DeleteFunc(all, (*pb.Link).GetDeleted); !slices.Equal(seen, want) {
			t.Fatalf("the pages held %v, want %v", seen, want)
		}
	})
}

func answerOf(links []*pb.Link, examined int) *pb.Answer {
	answer := &pb.Answer{}
	if examined < len(links) {
		links = links[:examined]
		last := links[examined-1]
		answer.Reached = &pb.Position{CreatedAt: last.CreatedAt, Domain: last.Domain, Code: last.Code}
	}
	for _, l := range links {
		if !l.Deleted {
			answer.Links = append(answer.Links, &pb.Listed{Link: l})
		}
	}
	return answer
}

func FuzzCursor(f *testing.F) {
	valid, _ := Cursor(&pb.Position{CreatedAt: 1_700_000_000_000_000, Domain: "d.example", Code: "team/größe"})
	if position, err := ParseCursor(valid); position.GetCode() != "team/größe" {
		f.Fatalf("a cursor came back as %v, %v", position, err)
	}
	for _, seed := range []string{valid, valid[:9], valid + "IAE", "", "!"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		position, err := ParseCursor(text)
		if err != nil {
			return
		}
		written, _ := Cursor(position)
		if again, err := ParseCursor(written); !proto.Equal(again, position) || position.CreatedAt <= 0 || position.Code == "" {
			t.Errorf("%q was read as %v, and then as %v: %v", text, position, again, err)
		}
	})
}
