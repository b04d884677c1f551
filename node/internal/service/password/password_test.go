package password

import (
	"errors"
	"maps"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/service/problem"
)

func TestOnlyTheWholePasswordMatchesHoweverItsAccentsAreWritten(t *testing.T) {
	padding := strings.Repeat("x", maxBytes-2)
	hash, err := Hash(t.Context(), padding+"e\u0301")
	if err = errors.Join(err, CheckHash(hash)); err != nil {
		t.Fatal(err)
	}
	for guess, want := range map[string]bool{padding + "\u00e9": true, padding + "\u00e9 and more": false, padding + "e": false} {
		if got, err := matches(hash, guess); got != want || err != nil {
			t.Errorf("%q: got %v, %v", guess, got, err)
		}
	}
	for _, bad := range []string{"", "plain", hash[:59], hash + "x", strings.Replace(hash, "$10$", "$31$", 1)} {
		if CheckHash(bad) == nil {
			t.Errorf("%q passes for a hash", bad)
		}
	}
}

func TestHashingIsRefusedWhenNoTurnComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, _ := admission.New(admission.Config{}).Begin(t.Context(), "ann")
		_, err := admission.Do(ctx, admission.Hashes, func() (string, error) { return Hash(ctx, "secret") })
		if !errors.Is(err, admission.ErrOverloaded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestOnlyWrongGuessesAreLimitedHoweverManyComeAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		checker := NewChecker(admission.New(admission.Config{}), func() time.Duration { return time.Since(start) })
		hash, _ := bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost)
		other, _ := bcrypt.GenerateFromPassword([]byte("other"), bcrypt.MinCost)
		send := func(from string, hash []byte, password string, want map[string]int) {
			t.Helper()
			outcomes := make(chan string)
			for range 30 {
				go func() {
					right, err := checker.Check(t.Context(), netip.MustParseAddr(from), string(hash), password)
					if err != nil {
						outcomes <- problem.From(err).Code
					} else {
						outcomes <- strconv.FormatBool(right)
					}
				}()
			}
			got := map[string]int{}
			for range 30 {
				got[<-outcomes]++
			}
			if !maps.Equal(got, want) {
				t.Errorf("%q from %s: got %v, want %v", password, from, got, want)
			}
		}
		send("192.0.2.1", hash, "right", map[string]int{"true": 30})
		send("192.0.2.1", hash, "wrong", map[string]int{"false": guessBurst, "rate_limited": 30 - guessBurst})
		send("192.0.2.1", hash, "right", map[string]int{"rate_limited": 30})
		send("192.0.2.2", hash, "right", map[string]int{"true": 30})
		time.Sleep(guessSeconds * time.Second * 3 / 2)
		send("192.0.2.1", other, "right", map[string]int{"false": 1, "rate_limited": 29})
	})
}
