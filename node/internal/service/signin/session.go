package signin

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/accounts"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/node/internal/service/sso"
	"github.com/punt/punt/rpc/api"
)

const (
	// SessionLength is how long a session lasts if a key began it.
	SessionLength = accounts.LongestSession
	// signOutTimeout is how long signing out waits for the cluster. It is longer than any change waits for its turn. A
	// node that is stopping cannot cut a sign-out short, so this must stay well below the 25 s that it has to stop.
	signOutTimeout = 15 * time.Second
)

// Sessions turns a sign-in into a token for a cookie, and the token back into a principal. A token is a session and its
// end time, sealed with the cluster's secret, so it works on every node. The API does not accept one in place of a key.
type Sessions struct {
	Keys     *Service
	Accounts *accounts.Service
	Provider *sso.Client
	// Secret returns 32 secret bytes that are the same on every node.
	Secret func() []byte
	Now    func() time.Time
}

// session is what a token holds, as JSON. Each request looks up its key or its user, so the session ends when they do.
type session struct {
	// KeyID names the key that was used to sign in.
	KeyID string `json:"key_id,omitempty"`
	// User and Subject say who signed in through the provider.
	User    string `json:"user,omitempty"`
	Subject string `json:"subject,omitempty"`
	// BeganAt is in Unix microseconds.
	BeganAt int64 `json:"began_at"`
}

// Begin checks a key and returns the token of a new session. It needs no quorum, so that an operator can still reach the
// page that shows what is wrong with the cluster.
func (s Sessions) Begin(ctx context.Context, key string) (token string, err error) {
	p, err := s.Keys.AuthenticateWithoutQuorum(ctx, key)
	if err == nil {
		err = p.RequireScope(access.SignIn)
	}
	if err != nil {
		return "", err
	}
	if s.Keys.meta.Local().Format() == 1 {
		return seal(s.Secret(), format1Session(key), s.Now().Add(SessionLength))
	}
	return s.begin(p.Name(), session{KeyID: p.KeyID}, SessionLength)
}

func (s Sessions) begin(user string, content session, length time.Duration) (token string, err error) {
	// The node that last ended all the user's sessions may have a clock that is ahead of this one's.
	content.BeganAt = max(s.Now().UnixMicro(), s.Keys.meta.Local().SignOuts[user].GetAllThrough()+1)
	text, err := json.Marshal(content)
	if err != nil {
		return "", err
	}
	return seal(s.Secret(), text, s.Now().Add(length))
}

// Resume is Authenticate for a session's token.
func (s Sessions) Resume(ctx context.Context, token string) (access.Principal, error) {
	c, err := s.open(token)
	if err != nil {
		return access.Principal{}, err
	}
	return s.Keys.authenticate(ctx, c)
}

// ResumeWithoutQuorum is AuthenticateWithoutQuorum for a session's token.
func (s Sessions) ResumeWithoutQuorum(ctx context.Context, token string) (access.Principal, error) {
	c, err := s.open(token)
	if err != nil {
		return access.Principal{}, err
	}
	return s.Keys.authenticateWithoutQuorum(ctx, c)
}

// End makes every node refuse a session's token. It spends no rate token, so that anybody can always sign out.
func (s Sessions) End(ctx context.Context, token string) error {
	// A browser that leaves the page must not cut the sign-out short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), signOutTimeout)
	defer cancel()
	c, err := s.open(token)
	var p access.Principal
	if err == nil {
		p, err = s.Keys.find(ctx, c)
	}
	if err == nil {
		return s.Accounts.SignOut(ctx, p)
	}
	if problem.From(err).Code == api.CodeUnauthorized {
		return nil // It has ended already.
	}
	return err
}

func (s Sessions) open(token string) (credential, error) {
	opened := unseal(s.Secret(), token, s.Now())
	var content session
	c, isKey := readFormat1Session(opened.content)
	if !isKey {
		if json.Unmarshal(opened.content, &content) != nil {
			return credential{}, errSessionEnded()
		}
		c = credential{keyID: content.KeyID, user: content.User}
	}
	c.session = access.Session{
		ID: opened.id, Subject: content.Subject,
		BeganAt: cmp.Or(content.BeganAt, opened.end.Add(-SessionLength).UnixMicro()), EndsAt: opened.end.UnixMicro(),
	}
	return c, nil
}
