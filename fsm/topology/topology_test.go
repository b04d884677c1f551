package topology

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Stored data depends on these values. If one changes, links are lost.
func TestGolden(t *testing.T) {
	got := []uint32{
		LinkSlot("", ""), LinkSlot("", "a"), LinkSlot("a", ""), LinkSlot("", "3xK9pQz"), LinkSlot("go.example", "docs/Über"),
		ClaimSlot(nil), ClaimSlot([]byte("Key")), ClaimSlot([]byte("key")),
	}
	if want := []uint32{607, 363, 3329, 1051, 1169, 3922, 1274, 1159}; !slices.Equal(got, want) {
		t.Errorf("slots are %v, want %v", got, want)
	}
	rings := fmt.Sprint(Ring([]uint32{1, 2, 3}), Ring([]uint32{2, 5, 9, 40, 41}))
	if got, want := fmt.Sprintf("%.8x", sha256.Sum256([]byte(rings))), "9674d32a2d6744c4"; got != want {
		t.Errorf("the rings' digest is %s, want %s", got, want)
	}
}

func TestLinkSlotFoldsOnlyASCIICase(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		code := rapid.StringMatching(`[ -~]*`).Draw(t, "code")
		if LinkSlot("go.example", strings.ToLower(code)) != LinkSlot("GO.example", strings.ToUpper(code)) {
			t.Fatal("case changed the slot")
		}
	})
	for _, pair := range [][2]string{{"é", "É"}, {"@", "`"}, {"[", "{"}} {
		if LinkSlot("", pair[0]) == LinkSlot("", pair[1]) {
			t.Errorf("%q were folded together", pair)
		}
	}
}

func TestLinkSlotDoesNotAllocate(t *testing.T) {
	code := strings.Repeat("Ab", 64)
	var slot uint32
	if n := testing.AllocsPerRun(100, func() { slot = LinkSlot("go.example", code) }); n != 0 {
		t.Errorf("%v allocations for slot %d", n, slot)
	}
}

func TestCountingCodesFillSlotsEvenly(t *testing.T) {
	const each = 100
	var counts [Slots]int
	for i := range Slots * each {
		counts[LinkSlot("", strconv.Itoa(i))]++
	}
	if least, most := slices.Min(counts[:]), slices.Max(counts[:]); least < each/2 || most > each*3/2 {
		t.Errorf("slots hold from %d to %d codes, want about %d", least, most, each)
	}
}

func TestAddingAGroupMovesSlotsOnlyToIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		groups := rapid.SliceOfNDistinct(rapid.Uint32Range(1, 1000), 2, 12, rapid.ID).Draw(t, "groups")
		before, after := Ring(groups[1:]), Ring(groups)
		for slot, owner := range after {
			if !slices.Contains(groups, owner) || owner != before[slot] && owner != groups[0] {
				t.Fatalf("slot %d went from group %d to %d", slot, before[slot], owner)
			}
		}
		if !slices.Equal(after, Ring(slices.Sorted(slices.Values(groups)))) {
			t.Fatal("the order of the groups matters")
		}
	})
}

func TestRingIsEven(t *testing.T) {
	var groups []uint32
	for id := uint32(1); id <= 16; id++ {
		groups = append(groups, id)
		shares := make([]int, id)
		for _, owner := range Ring(groups) {
			shares[owner-1]++
		}
		if fair := Slots / len(groups); slices.Min(shares) < fair*91/100 || slices.Max(shares) > fair*109/100 {
			t.Errorf("%d groups own %v slots", id, shares)
		}
	}
}
