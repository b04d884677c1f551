package links

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/db/failure"
	"github.com/punt/punt/node/internal/db/route"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

// hangUp is a script whose client goes away as soon as a link's first claim is stored. Like the real router, it sends
// nothing for a context that has ended.
type hangUp struct {
	*script
	leave context.CancelFunc
}

func (h hangUp) Write(ctx context.Context, command *pb.Command) (*pb.Result, error) {
	if ctx.Err() != nil {
		return nil, failure.ErrUnavailable
	}
	if !bytes.HasSuffix(command.GetSwapClaim().GetClaim().GetRequest(), []byte("batch")) {
		defer h.leave()
	}
	return h.script.Write(ctx, command)
}

func (h hangUp) WriteAll(ctx context.Context, commands []*pb.Command) (outcomes []route.Outcome) {
	for _, command := range commands {
		result, err := h.Write(ctx, command)
		outcomes = append(outcomes, route.Outcome{Result: result, Err: err})
	}
	return outcomes
}

func TestAClaimIsFinishedAfterItsClientHasGone(t *testing.T) {
	plain := api.NewLink{LongURL: "https://e.example/", ShortCode: "chosen"}
	reused := plain
	reused.Reuse = true
	for name, c := range map[string]struct {
		request api.NewLink
		key     string
		batch   bool
	}{
		"a key": {plain, "key", false}, "reuse": {reused, "", false}, "both": {reused, "key", false},
		"a batch with a key": {plain, "key", true}, "a batch with reuse": {reused, "", true},
	} {
		s, service := newScript()
		ctx, leave := context.WithCancel(t.Context())
		service.router = hangUp{s, leave}
		send := func() (err error) {
			if c.batch {
				_, err = service.CreateBatch(ctx, editor, []api.NewLink{c.request}, c.key)
			} else {
				_, _, err = service.Create(ctx, editor, c.request, c.key)
			}
			return err
		}
		if err := send(); s.links["chosen"] == nil {
			t.Errorf("%s: there is no link, and the error is %v", name, err)
		}
		for _, claim := range s.claims {
			// A batch's own claim names no link, and is never marked.
			if claim.Link != nil && !claim.Done {
				t.Errorf("%s: the claim {%v} is unfinished", name, claim)
			}
		}

		clear(s.links)
		clear(s.claims)
		if err := send(); len(s.links)+len(s.claims) > 0 {
			t.Errorf("%s: a client that had gone beforehand got %v, and left %v and %v", name, err, s.links, s.claims)
		}
		service.Close()
	}
}

// A restore leaves such a claim when a backup has caught the claim but not its link.
func TestAReopenedClaimCreatesItsOwnLink(t *testing.T) {
	for _, reuse := range []bool{false, true} {
		s, service := newScript()
		request := api.NewLink{LongURL: "https://e.example/", Reuse: reuse}
		first, _, err := service.Create(t.Context(), editor, request, "key")
		if err != nil {
			t.Fatal(err)
		}
		clear(s.links)
		for _, claim := range s.claims {
			claim.Done = claim.Link.Url == ""
		}
		again, _, err := service.Create(t.Context(), editor, request, "key")
		if err != nil || again.ShortCode != first.ShortCode || s.links[first.ShortCode] == nil {
			t.Errorf("with reuse %t, the repeat of %s got %+v, %v", reuse, first.ShortCode, again, err)
		}
		service.Close()
	}
}

func TestAnUnfinishedClaimDoesNotBringBackAReleasedLink(t *testing.T) {
	s, service := newScript()
	defer service.Close()
	s.state.Cluster = &pb.Cluster{Format: 2}
	request := api.NewLink{LongURL: "https://e.example/", ShortCode: "chosen"}
	s.fates = append(s.fates, applied, applied, notApplied) // The claim is never marked done.
	if _, _, err := service.Create(t.Context(), editor, request, "key"); err != nil {
		t.Fatal(err)
	}
	c, err := service.begin(t.Context(), editor)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.delete(t.Context(), "", "chosen", true, nil); err != nil || s.links["chosen"] != nil {
		t.Fatalf("the release gave %v, and left {%v}", err, s.links["chosen"])
	}
	_, _, err = service.Create(t.Context(), editor, request, "key")
	if err == nil || problem.From(err).Code != api.CodeNotFound || s.links["chosen"] != nil {
		t.Errorf("the repeat gave %v, and left {%v}", err, s.links["chosen"])
	}
}

func TestAnUnfinishedReuseDoesNotGiveAReleasedLinkItsIDAgain(t *testing.T) {
	for name, age := range map[string]time.Duration{"while the release has its note": 0, "after the note has expired": keyLifetime} {
		t.Run(name, func(t *testing.T) {
			s, service := newScript()
			defer service.Close()
			s.state.Cluster = &pb.Cluster{Format: 2}
			request := api.NewLink{LongURL: "https://e.example/", ShortCode: "chosen", Reuse: true}
			s.fates = append(s.fates, applied, applied, notApplied) // The claim is never marked done.
			if _, _, err := service.Create(t.Context(), editor, request, ""); err != nil {
				t.Fatal(err)
			}
			released := s.links["chosen"].Origin
			c, err := service.begin(t.Context(), editor)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := c.delete(t.Context(), "", "chosen", true, nil); err != nil {
				t.Fatal(err)
			}
			for key, claim := range s.claims {
				if claim.Link != nil {
					claim.Link.CreatedAt -= age.Microseconds()
				} else if age > 0 {
					delete(s.claims, key)
				}
			}
			_, fresh, err := service.Create(t.Context(), editor, request, "")
			if err != nil || !fresh || s.links["chosen"].GetOrigin() == released {
				t.Errorf("the second request gave %v and %v, and left {%v}", fresh, err, s.links["chosen"])
			}
		})
	}
}
