package admission

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/punt/punt/node/internal/control/placement"
)

func newTestPool(capacity, share int) *pool {
	return newPool(limits{shortage: "testing", capacity: capacity, share: share, wait: MaxWait}, func() float64 { return 1 }, func() {})
}

func TestUsersTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newTestPool(1, 1)
		_ = p.acquire(t.Context(), "greedy", whole(1))
		var served []string
		var waiting sync.WaitGroup
		for _, user := range []string{"greedy", "greedy", "greedy", "ann", "ann", "bob"} {
			waiting.Go(func() {
				if p.acquire(t.Context(), user, whole(1)) == nil {
					served = append(served, user)
					p.release(user, 1)
				}
			})
			synctest.Wait()
		}
		p.release("greedy", 1)
		waiting.Wait()
		if want := []string{"greedy", "ann", "bob", "greedy", "ann", "greedy"}; !slices.Equal(served, want) {
			t.Errorf("served %v, want %v", served, want)
		}
	})
}

func TestEveryWaitEndsInARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newTestPool(2, 1)
		_ = p.acquire(t.Context(), "greedy", whole(1))
		refused := make(chan error, MaxWaiting+1)
		leaving, leave := context.WithCancel(t.Context())
		go func() { refused <- p.acquire(leaving, "greedy", whole(1)) }()
		synctest.Wait()
		for range MaxWaiting {
			go func() { refused <- p.acquire(t.Context(), "greedy", whole(1)) }()
		}
		for _, step := range []struct {
			what    string
			act     func()
			refused int
		}{
			{"the queue is full", func() {}, 1},
			{"a caller has gone", leave, 2},
			{"the wait is over", func() { time.Sleep(MaxWait) }, MaxWaiting + 1},
		} {
			step.act()
			if synctest.Wait(); len(refused) != step.refused {
				t.Fatalf("once %s, %d are refused, want %d", step.what, len(refused), step.refused)
			}
		}
		for range len(refused) {
			if err := <-refused; !errors.Is(err, ErrOverloaded) {
				t.Errorf("got %v", err)
			}
		}
		if p.acquire(leaving, "ann", whole(1)) == nil || p.acquire(t.Context(), "ann", whole(1)) != nil {
			t.Error("another user must be admitted, unless they have gone")
		}
	})
}

func TestTheTimeScaleStretchesAWaitAndNeverShortensIt(t *testing.T) {
	for scale, want := range map[float64]time.Duration{0: 2 * time.Second, 0.1: 2 * time.Second, 1: 2 * time.Second, 4: 8 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			ctx, _ := New(Config{TimeScale: func() float64 { return scale }}).Begin(t.Context(), "ann")
			start := time.Now()
			var err error
			for err == nil {
				_, err = Turn(ctx, Compute)
			}
			if waited := time.Since(start); waited != want || !errors.Is(err, ErrOverloaded) {
				t.Errorf("at a scale of %v, got %q after %v, want a refusal after %v", scale, err, waited, want)
			}
		})
	}
}

func TestAPoolKeepsItsLimitsAndLeavesNoRoomUnused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const capacity, share = 10, 6
		p := newTestPool(capacity, share)
		type claim struct {
			user   string
			amount int
			waiter *waiter
		}
		granted := func(c claim) bool {
			return c.waiter == nil || !slices.Contains(p.users[c.user].waiters, c.waiter)
		}
		var claims []claim
		end := func(i int) {
			if c := claims[i]; c.waiter == nil || !p.withdraw(c.user, c.waiter) {
				p.release(c.user, c.amount)
			}
			claims = slices.Delete(claims, i, i+1)
		}
		for range 60 {
			if len(claims) > 0 && rapid.IntRange(0, 2).Draw(t, "action") == 0 {
				end(rapid.IntRange(0, len(claims)-1).Draw(t, "claim"))
			} else {
				c := claim{user: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "user"), amount: rapid.IntRange(1, share).Draw(t, "amount")}
				c.waiter, _ = p.enter(c.user, whole(c.amount))
				claims = append(claims, c)
			}
			used, held, first, queued := 0, map[string]int{}, map[string]int{}, map[string]int{}
			for _, c := range claims {
				if granted(c) {
					used, held[c.user] = used+c.amount, held[c.user]+c.amount
				} else if queued[c.user] += maxParts; first[c.user] == 0 {
					first[c.user] = c.amount
				}
				if used > capacity || held[c.user] > share {
					t.Fatalf("%d are held: %v", used, held)
				}
			}
			for user, a := range p.users {
				if a.queued != queued[user] {
					t.Fatalf("%s's queue counts %d parts, and holds %d", user, a.queued, queued[user])
				}
			}
			for user, amount := range first {
				if used+amount <= capacity && held[user]+amount <= share {
					t.Fatalf("%s waits for %d, although only %v are held", user, amount, held)
				}
			}
		}
		for len(claims) > 0 {
			end(0)
		}
		if p.used != 0 || len(p.users) != 0 || len(p.line) != 0 {
			t.Fatalf("an idle pool has %d used, %d users and %d in line", p.used, len(p.users), len(p.line))
		}
	})
}

func TestBodiesAndRepliesTakeMemoryAndTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, spent := New(Config{}), 0
		begin := func(user string) (context.Context, func()) {
			ctx, end := node.Begin(t.Context(), "address of "+user)
			if !strings.HasPrefix(user, "stranger") {
				Identify(ctx, user, func(tokens int) { spent += tokens })
			}
			return ctx, end
		}
		upload := func(ctx context.Context, size int, announced int64) error {
			_, err := io.Copy(io.Discard, Meter(ctx, io.NopCloser(strings.NewReader(strings.Repeat("x", size))), announced))
			return err
		}
		want := func(what string, err error, admitted bool) {
			t.Helper()
			if admitted && err != nil || !admitted && !errors.Is(err, ErrOverloaded) {
				t.Errorf("%s: %v", what, err)
			}
		}
		const large = 100 << 10
		first, endFirst := begin("greedy")
		want("a body that takes a whole share", upload(first, 10*bytesPerToken+1, 1<<40), true)
		if spent != 10 {
			t.Errorf("it cost %d tokens, want 10", spent)
		}
		second, _ := begin("greedy")
		want("a small body of the same user", upload(second, 100, 100), true)
		want("a large one", upload(second, large, large), false)
		want("a large one of unknown length", upload(second, large, -1), false)
		want("a large reply", Reply(second, large), false)
		restore, _ := begin("greedy")
		Stream(restore, 0)
		want("a body that goes to disk", upload(restore, large, large), true)
		other, _ := begin("ann")
		want("another user's reply", Reply(other, large), true)
		endFirst()
		want("a large reply once the first request has ended", Reply(second, large), true)

		stranger, _ := begin("stranger 1")
		want("a stranger's body", upload(stranger, 1, memoryShare), true)
		stranger, _ = begin("stranger 2")
		want("another stranger's", upload(stranger, large, large), false)
	})
}

func TestAListOverEveryGroupCountsAsOneRequest(t *testing.T) {
	if maxParts < placement.MaxGroups {
		t.Errorf("%d parts count as one request, but a list can have %d", maxParts, placement.MaxGroups)
	}
}
