package base62

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A cluster's counters carry on across upgrades, so another permutation would give codes out twice.
func TestThePermutationNeverChanges(t *testing.T) {
	p := New([]byte("golden"))
	var codes []string
	for length := MinLength; length <= MaxLength; length++ {
		codes = append(codes, p.Code(length, 0), p.Code(length, Size(length)-1))
	}
	const want = "UImhMI lNaw35 eY5L6Ng WzKPIVf qVp2Yx4q nCiqySJj Q8AG261Fy FBE1v53Q2 mMP5MaXMXz Ca4lEt9HLc"
	if got := strings.Join(codes, " "); got != want {
		t.Errorf("the first and last codes are %q, want %q", got, want)
	}
}

func TestSize(t *testing.T) {
	for length, want := range map[int]uint64{-1: 0, 5: 0, 6: 56_800_235_584, 7: 3_521_614_606_208, 10: 839_299_365_868_340_224, 11: 0} {
		if got := Size(length); got != want {
			t.Errorf("Size(%d) = %d, want %d", length, got, want)
		}
	}
}

// The real sizes are too large to go through, but the construction is the same for any.
func TestEveryValueIsReachedOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, size := New(rapid.SliceOf(rapid.Byte()).Draw(t, "key")), rapid.Uint64Range(1, base*base).Draw(t, "size")
		reached := make([]bool, size)
		for n := range size {
			to := p.permute(size, n)
			if reached[to] {
				t.Fatalf("%d is reached twice", to)
			}
			reached[to] = true
		}
	})
}

func TestACodeIsItsPermutedCounterInBase62(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, length := New(rapid.SliceOf(rapid.Byte()).Draw(t, "key")), rapid.IntRange(MinLength, MaxLength).Draw(t, "length")
		counter := rapid.Uint64Range(0, Size(length)-1).Draw(t, "counter")
		code, value := p.Code(length, counter), uint64(0)
		for _, digit := range code {
			value = value*62 + uint64(strings.IndexRune(alphabet, digit))
		}
		if len(code) != length || value != p.permute(Size(length), counter) {
			t.Fatalf("the code %q reads as %d", code, value)
		}
	})
}

func TestCodesRevealNeitherOrderNorVolume(t *testing.T) {
	const length, each = 7, 200
	p, other := New([]byte("one")), New([]byte("other"))
	var seen [length][128]int
	rises, previous := 0, ""
	for counter := range each * base {
		code := p.Code(length, counter)
		if code == other.Code(length, counter) {
			t.Errorf("two keys give %q for %d", code, counter)
		}
		for place, digit := range code {
			seen[place][digit]++
		}
		if code > previous {
			rises++
		}
		previous = code
	}
	if share := float64(rises) / float64(each*base); share < 0.48 || share > 0.52 {
		t.Errorf("%.2f of the codes sort after the one before", share)
	}
	for place := range seen {
		for _, digit := range alphabet {
			if n := seen[place][digit]; n < each*2/3 || n > each*4/3 {
				t.Errorf("%c is at place %d in %d codes, want about %d", digit, place, n, each)
			}
		}
	}
}
