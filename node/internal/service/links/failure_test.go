package links

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/punt/punt/fsm/base62"
	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/db/failure"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/node/internal/service/targets"
	"github.com/punt/punt/rpc/api"
)

var editor = Caller{Principal: access.Principal{User: &pb.User{Name: "editor", Role: api.RoleEditor}}}

type fate int

const (
	applied fate = iota
	notApplied
	requestLost
	replyLost
)

// script is a cluster in memory that fails at exactly the steps that a test chooses, which a real one cannot be made to.
type script struct {
	Router
	state  *meta.State
	links  map[string]*pb.Link
	claims map[string]*pb.Claim
	// fates are those of the next writes.
	fates   []fate
	down    map[uint32]bool
	verdict error
}

func newScript() (*script, *Service) {
	s := &script{state: meta.Empty(), links: map[string]*pb.Link{}, claims: map[string]*pb.Claim{}}
	s.state.Settings = &pb.Settings{CodeLength: 7, RedirectStatus: 302}
	return s, New(Config{Router: s, Metadata: s, Targets: s, Now: time.Now, Registerer: prometheus.NewRegistry()})
}

func (s *script) Local() *meta.State                          { return s.state }
func (s *script) Leased(context.Context) (*meta.State, error) { return s.state, nil }
func (s *script) Writable(slot uint32) bool                   { return !s.down[slot] }
func (s *script) Check(context.Context, string) error         { return s.verdict }

func (s *script) TakeBlock(_ context.Context, _ int, size uint64) (*pb.Block, error) {
	return &pb.Block{End: size}, nil
}

func (s *script) Read(_ context.Context, q *pb.Query) (*pb.Answer, error) {
	return &pb.Answer{Link: s.links[q.GetGetLink().GetCode()], Claim: s.claims[string(q.GetGetClaim().GetKey())]}, nil
}

func (s *script) Write(_ context.Context, command *pb.Command) (*pb.Result, error) {
	next := applied
	if len(s.fates) > 0 {
		next, s.fates = s.fates[0], s.fates[1:]
	}
	switch next {
	case applied:
		return &pb.Result{Status: s.apply(proto.CloneOf(command))}, nil
	case notApplied:
		return nil, failure.ErrUnavailable
	case replyLost:
		s.apply(proto.CloneOf(command))
	}
	return nil, failure.ErrUnknown
}

func (s *script) apply(command *pb.Command) pb.Status {
	if swap := command.GetSwapClaim(); swap != nil {
		if s.claims[string(swap.Key)].GetToken() != swap.Token {
			return pb.Status_CONFLICT
		}
		s.claims[string(swap.Key)] = swap.Claim
	} else if release := command.GetChange(); release != nil {
		delete(s.links, release.Code)
	} else if claim := command.GetCreate().Claim; claim != nil && s.claims[string(claim.Key)] != nil {
		return pb.Status_CONFLICT
	} else if l := command.GetCreate().Link; s.links[l.Code] == nil {
		if s.links[l.Code] = l; claim != nil {
			claim.Link, s.claims[string(claim.Key)] = l, claim
		}
	} else if s.links[l.Code].Origin != l.Origin {
		return pb.Status_TAKEN
	}
	return pb.Status_OK
}

// atFormat2 gives the script two groups, and the format in which a create may carry its claim.
func (s *script) atFormat2() {
	s.state.Cluster = &pb.Cluster{Format: 2, Groups: []*pb.Group{{}, {Id: 1}, {Id: 2}}, Slots: slices.Repeat([]uint32{1, 2}, topology.Slots/2)}
}

func (s *script) generated(counter int) string {
	return base62.New(s.state.CodeKey).Code(7, uint64(counter))
}

func TestRepeatsMakeOneLinkWhereverAttemptsBreakOff(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, service := newScript()
		defer service.Close()
		if rapid.Bool().Draw(t, "format 2") {
			s.atFormat2()
		}
		for _, counter := range rapid.SliceOfN(rapid.IntRange(0, 5), 0, 4).Draw(t, "codes that were imported") {
			s.links[s.generated(counter)] = &pb.Link{Origin: 1}
		}
		s.fates = rapid.SliceOfN(rapid.SampledFrom([]fate{applied, notApplied, requestLost, replyLost}), 0, 12).Draw(t, "fates")
		key, others := rapid.SampledFrom([]string{"", "key"}).Draw(t, "key"), len(s.links)
		request := api.NewLink{
			LongURL: "https://e.example/", ShortCode: rapid.SampledFrom([]string{"", "chosen"}).Draw(t, "code"),
			Reuse: key == "" || rapid.Bool().Draw(t, "reuse"),
		}
		for answers := 0; answers < 3; {
			before := len(s.links)
			l, _, err := service.Create(context.Background(), editor, request, key)
			switch p := problem.From(err); {
			case p == nil && len(s.links) == others+1 && s.links[l.ShortCode].GetUrl() == request.LongURL:
				answers++
			case p != nil && (p.Code == api.CodeOutcomeUnknown || p.Code == api.CodeUnavailable && len(s.links) == before):
			default:
				t.Fatalf("got %+v, %v, with the links %v", l, err, s.links)
			}
		}
	})
}

func TestACreateWithAKeyTakesOneWriteInTheGroupOfItsClaim(t *testing.T) {
	for i := range 20 {
		s, service := newScript()
		s.atFormat2()
		s.fates = []fate{applied, notApplied}
		l, _, err := service.Create(t.Context(), editor, api.NewLink{LongURL: "https://e.example/"}, fmt.Sprint("key", i))
		if err != nil || len(s.fates) != 1 || len(s.claims) != 1 {
			t.Fatalf("got %v after %d writes, with the claims %v", err, 2-len(s.fates), s.claims)
		}
		for _, claim := range s.claims {
			if groups := s.state.Cluster.Slots; !claim.Done || groups[topology.ClaimSlot(claim.Key)] != groups[topology.LinkSlot("", l.ShortCode)] {
				t.Errorf("the claim {%v} is unfinished, or in another group than %s", claim, l.ShortCode)
			}
		}
		service.Close()
	}
}

func TestACreateWithAKeyPassesOverSlotsThatAreMoving(t *testing.T) {
	s, service := newScript()
	defer service.Close()
	s.atFormat2()
	s.down = map[uint32]bool{}
	for counter := range 8 {
		s.down[topology.LinkSlot("", s.generated(counter))] = true
	}
	if l, _, err := service.Create(t.Context(), editor, api.NewLink{LongURL: "https://e.example/"}, "key"); err != nil || s.down[topology.LinkSlot("", l.ShortCode)] {
		t.Errorf("got %+v, %v", l, err)
	}
}

func TestALostReplyIsNotFollowedByASecondCode(t *testing.T) {
	s, service := newScript()
	defer service.Close()
	s.fates = []fate{replyLost}
	if _, _, err := service.Create(t.Context(), editor, api.NewLink{LongURL: "https://e.example/"}, ""); err == nil || problem.From(err).Status != 504 || len(s.links) != 1 {
		t.Errorf("got %v, with the links %v", err, s.links)
	}
}

func TestGeneratedCodesPassOverThoseThatCannotBeUsed(t *testing.T) {
	s, service := newScript()
	defer service.Close()
	s.links[s.generated(0)] = &pb.Link{Origin: 1, Deleted: true}
	s.down = map[uint32]bool{topology.LinkSlot("", s.generated(1)): true}
	s.state.Users["other"] = &pb.User{Namespaces: []string{s.generated(2)}}
	if l, _, err := service.Create(t.Context(), editor, api.NewLink{LongURL: "https://e.example/"}, ""); err != nil || l.ShortCode != s.generated(3) {
		t.Errorf("got %+v, %v; want the code %s", l, err, s.generated(3))
	}
}

func TestTargetsAreCheckedOnlyUnderTheSetting(t *testing.T) {
	s, service := newScript()
	defer service.Close()
	gone := errors.New("answers 404")
	for _, c := range []struct {
		on      bool
		verdict error
		status  int
	}{{false, gone, 0}, {true, nil, 0}, {true, gone, 400}, {true, targets.ErrBusy, 503}} {
		s.state.Settings.CheckTargets, s.verdict = c.on, c.verdict
		status := 0
		if _, _, err := service.Create(t.Context(), editor, api.NewLink{LongURL: "https://e.example/"}, ""); err != nil {
			status = problem.From(err).Status
		}
		if status != c.status {
			t.Errorf("%+v gave %d", c, status)
		}
	}
}

// Claims outlive upgrades. With another key or fingerprint, a repeat would make a second link or be refused.
func TestStoredClaimsKeepTheirMeaning(t *testing.T) {
	c, when := &call{caller: editor}, new(time.Unix(1e9, 0).UTC())
	ticket, err := c.ticketFor(t.Context(), "key", "link", []api.NewLink{{
		LongURL: "https://e.example/?a&b", ShortCode: "c", CodeLength: 8, Namespace: "n", Domain: "d", User: "u", Title: "t", Tags: []string{"x"},
		RedirectStatus: 301, ExpiresAt: when, TTL: "1h", StartsAt: when, MaxVisits: 1, CacheSeconds: 2, ForwardQuery: true, Reuse: true,
	}})
	const want = "e307bd5ed45f964c104f8184de8b439d 831edc44d8365c4761b31f223d137879363381216c498c264749826c9809cb3f6c696e6b"
	if got := fmt.Sprintf("%x %x", ticket.key, ticket.request); got != want {
		t.Errorf("got %s, %v", got, err)
	}
}
