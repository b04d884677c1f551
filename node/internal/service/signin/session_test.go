package signin

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/service/accounts"
	"github.com/punt/punt/node/internal/service/apikey"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

var (
	annsKey = apikey.Derive([]byte("ann"))
	secret  = bytes.Repeat([]byte{1}, 32)
	began   = time.Unix(1_700_000_000, 0)
)

// firstReleaseToken is what the first release sealed, with secret, when Ann signed in at the time began.
const firstReleaseToken = "MH9SnGT3Y56BEdR8_XPBSJP5mWq6CTk5jzk2KOuR89iJAoia3iYQlE1ofrymPnNUtXGM7jabifrFyLzv0M0mqAhFu7UYCEp94ys9i81t2IyBn1lay4MqSeL_j7muyeMHjBJRNm841FZmkK0aieRiSN1FckY6JQ"

type fixedState struct{ *meta.State }

func (s fixedState) Local() *meta.State                             { return s.State }
func (s fixedState) Leased(context.Context) (*meta.State, error)    { return s.State, nil }
func (s fixedState) Confirmed(context.Context) (*meta.State, error) { return s.State, nil }

// stoppedClock always shows the time began.
type stoppedClock struct{ clock.System }

func (stoppedClock) Now() time.Time { return began }

func sessionsAt(format uint32) (Sessions, *meta.State) {
	state := meta.Empty()
	state.Revision, state.Cluster.Format = 1, format
	state.Users["ann"] = &pb.User{Name: "ann", Role: api.RoleEditor}
	state.Keys[apikey.ID(annsKey)] = apikey.Record(annsKey, "ann", began)
	return Sessions{
		Keys: New(fixedState{state}, stoppedClock{}), Secret: func() []byte { return secret }, Now: func() time.Time { return began },
	}, state
}

func begin(t *testing.T, s Sessions) string {
	t.Helper()
	token, err := s.Begin(t.Context(), annsKey)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func TestATokenHoldsTheKeyOnlyWhileTheFirstReleaseMayReadIt(t *testing.T) {
	held, _ := sessionsAt(1)
	if content := unseal(secret, begin(t, held), began).content; string(content) != annsKey {
		t.Errorf("at format 1 a token holds %q", content)
	}
	upgraded, _ := sessionsAt(2)
	keysSecret := annsKey[strings.LastIndex(annsKey, "_")+1:]
	if content := unseal(secret, begin(t, upgraded), began).content; strings.Contains(string(content), keysSecret) {
		t.Errorf("at format 2 a token holds %q", content)
	}
}

func TestASessionLastsUntilItsTimeItsKeyOrTheSecretEnds(t *testing.T) {
	held, _ := sessionsAt(1)
	upgraded, _ := sessionsAt(2)
	tokens := map[string]string{"the first release": firstReleaseToken, "format 1": begin(t, held), "format 2": begin(t, upgraded)}
	for sealedBy, token := range tokens {
		for _, format := range []uint32{1, 2} {
			s, _ := sessionsAt(format)
			if p, err := s.Resume(t.Context(), token); err != nil || p.Name() != "ann" || p.KeyID != apikey.ID(annsKey) {
				t.Errorf("a token of %s, at format %d: got %+v, %v", sealedBy, format, p, err)
			}
		}
		for name, spoil := range map[string]func(*Sessions, *meta.State, *string){
			"its time is up": func(s *Sessions, _ *meta.State, _ *string) {
				s.Now = func() time.Time { return began.Add(SessionLength) }
			},
			"the secret is another": func(s *Sessions, _ *meta.State, _ *string) { s.Secret = func() []byte { return make([]byte, 32) } },
			"the key is revoked":    func(_ *Sessions, state *meta.State, _ *string) { clear(state.Keys) },
			"the user is deleted":   func(_ *Sessions, state *meta.State, _ *string) { state.Users["ann"].Retired = true },
			"the user is disabled":  func(_ *Sessions, state *meta.State, _ *string) { state.Users["ann"].Disabled = true },
			"the key has expired": func(_ *Sessions, state *meta.State, _ *string) {
				state.Keys[apikey.ID(annsKey)].ExpiresAt = began.UnixMicro()
			},
			"all Ann's sessions have ended": func(_ *Sessions, state *meta.State, _ *string) {
				state.SignOuts["ann"] = &pb.SignOuts{AllThrough: began.UnixMicro()}
			},
			"it is signed out": func(_ *Sessions, state *meta.State, token *string) {
				state.SignOuts["ann"] = &pb.SignOuts{Sessions: []*pb.SignOuts_Session{{Id: unseal(secret, *token, began).id}}}
			},
			"it is cut short":    func(_ *Sessions, _ *meta.State, token *string) { *token = (*token)[:len(*token)-4] },
			"it is only the key": func(_ *Sessions, _ *meta.State, token *string) { *token = annsKey },
			"there is none":      func(_ *Sessions, _ *meta.State, token *string) { *token = "" },
		} {
			s, state := sessionsAt(2)
			spoilt := token
			spoil(&s, state, &spoilt)
			if p, err := s.Resume(t.Context(), spoilt); err == nil || problem.From(err).Code != api.CodeUnauthorized {
				t.Errorf("a token of %s, when %s: got %+v, %v", sealedBy, name, p, err)
			}
		}
	}
}

func TestAKeysIDIsNoProof(t *testing.T) {
	s, _ := sessionsAt(2)
	wrong := annsKey[:len(annsKey)-1] + "x"
	if token, err := s.Begin(t.Context(), wrong); err == nil {
		t.Errorf("a key with Ann's ID and another secret got the token %q", token)
	}
}

// busyState makes each change wait for its turn, for almost as long as the meta group's client would.
type busyState struct {
	fixedState
	made *pb.Update
}

func (s *busyState) Update(ctx context.Context, decide func(*meta.State) (*pb.Update, error)) (err error) {
	if !clock.Sleep(ctx, 9*time.Second) {
		return ctx.Err()
	}
	s.made, err = decide(s.State)
	return err
}

func TestASignOutWaitsForItsTurnEvenIfTheBrowserLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, state := sessionsAt(2)
		busy := &busyState{fixedState: fixedState{state}}
		s.Accounts = accounts.New(busy, nil, nil, stoppedClock{})
		browser, leave := context.WithTimeout(t.Context(), time.Second)
		defer leave()
		if err := s.End(browser, begin(t, s)); err != nil || len(busy.made.GetPuts()) != 1 {
			t.Errorf("got %v, after the update %v", err, busy.made)
		}
	})
}
