package linkcache

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/punt/punt/fsm/pb"
)

// source holds one target for every code.
type source struct {
	url          string
	loads        int
	afterReading func()
}

func (s *source) load(domain, code string) (*pb.Link, error) {
	s.loads++
	link := &pb.Link{Domain: domain, Code: code, Url: s.url}
	if s.afterReading != nil {
		s.afterReading()
	}
	return link, nil
}

func expect(t *testing.T, v *View, want string) {
	t.Helper()
	if link, err := v.Get(1, "", "a", &pb.Link{}); link.GetUrl() != want || err != nil {
		t.Fatalf("got %v, %v; want %s", link, err, want)
	}
}

func TestNothingOutdatedIsServed(t *testing.T) {
	cache, s := New(1<<20), &source{url: "first"}
	defer cache.Close()
	view := cache.View(s.load)
	expect(t, view, "first")
	room := &pb.Link{}
	if allocations := testing.AllocsPerRun(1000, func() { _, _ = view.Get(1, "", "a", room) }); s.loads != 1 || allocations > 0 {
		t.Errorf("hits took %d loads and %v allocations each", s.loads, allocations)
	}

	s.url = "second"
	view.Invalidate(1)
	s.afterReading = func() {
		s.url, s.afterReading = "changed during the fill", nil
		view.Invalidate(1)
	}
	expect(t, view, "second")
	expect(t, view, "changed during the fill")

	s.url = "after a restart"
	view = cache.View(s.load)
	view.Invalidate(1)
	view.Invalidate(1)
	expect(t, view, "after a restart")
}

func TestSizeIsBounded(t *testing.T) {
	const size = 1 << 20
	cache, s := New(size), &source{url: strings.Repeat("x", 1000)}
	defer cache.Close()
	view := cache.View(s.load)
	for i := range 10_000 {
		_, _ = view.Get(0, "", fmt.Sprint(i), &pb.Link{})
	}
	cache.links.CleanUp()
	if held := cache.Bytes(); held > size || held < size/2 {
		t.Errorf("holds %d bytes of %d", held, size)
	}
}

func TestACachedLinkKeepsEveryFieldThatAVisitNeeds(t *testing.T) {
	needless := []protoreflect.Name{
		"title", "tags", "external_id", "team", "unlisted", "created_at", "updated_at", "visits_from",
		"changed_by", "key_id", "action", "reverted_to", "undone_key",
	}
	cache := New(1 << 20)
	defer cache.Close()
	fields := (&pb.Link{}).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		want := &pb.Link{Domain: "d.example", Code: "code", User: "user", Url: "https://e.example/"}
		stored := proto.CloneOf(want)
		setSample(stored.ProtoReflect(), field)
		if !slices.Contains(needless, field.Name()) {
			want = proto.CloneOf(stored)
		}
		view := cache.View(func(string, string) (*pb.Link, error) { return proto.CloneOf(stored), nil })
		for _, from := range []string{"the store", "the cache"} {
			if got, _ := view.Get(1, stored.Domain, stored.Code, &pb.Link{Confirm: true}); !proto.Equal(got, want) {
				t.Errorf("with %s, %s gave {%v}; want {%v}", field.Name(), from, got, want)
			}
		}
	}
	if misses := cache.Misses(); misses != uint64(fields.Len()) {
		t.Errorf("%d links missed %d times", fields.Len(), misses)
	}
}

func setSample(m protoreflect.Message, field protoreflect.FieldDescriptor) {
	if field.IsList() {
		list := m.Mutable(field).List()
		list.Append(list.NewElement())
		return
	}
	value := m.NewField(field)
	if sample, ok := map[protoreflect.Kind]any{
		protoreflect.StringKind: "sample", protoreflect.BoolKind: true, protoreflect.EnumKind: protoreflect.EnumNumber(1),
		protoreflect.Int64Kind: int64(1 << 60), protoreflect.Uint64Kind: uint64(1 << 60), protoreflect.Fixed64Kind: uint64(1 << 60),
		protoreflect.Uint32Kind: uint32(308),
	}[field.Kind()]; ok {
		value = protoreflect.ValueOf(sample)
	}
	m.Set(field, value)
}

func TestTheCacheTakesAboutTheMemoryThatItReports(t *testing.T) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for _, confirm := range []bool{false, true} {
		before, cache := heap(), New(1<<30)
		view := cache.View(func(_, code string) (*pb.Link, error) {
			return &pb.Link{Code: code, Url: strings.Repeat("x", 100), Confirm: confirm}, nil
		})
		for i := range 50_000 {
			_, _ = view.Get(0, "", fmt.Sprint(i), &pb.Link{})
		}
		cache.links.CleanUp()
		if ratio := (heap() - before) / float64(cache.Bytes()); ratio < 0.85 || ratio > 1.1 {
			t.Errorf("with confirm %t, the cache takes %.2f times what it reports", confirm, ratio)
		}
		cache.Close()
	}
}
