package sso

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/base/limit"
	"github.com/punt/punt/rpc/api"
)

// Anybody can open the sign-in page or call back, so these bound what a node asks of the provider for them.
const (
	requestTimeout = 5 * time.Second
	// checkTimeout is how long the sign-in page waits for the provider. People with a key must not wait for long.
	checkTimeout = time.Second

	discoveriesPerSecond, discoveriesBurst = 1, 10
	answersPerSecond, answersBurst         = 5, 50
	maxAddresses                           = 10_000
	maxFinishing                           = 64
)

// Client talks to whichever provider the settings name. It is safe for concurrent use, and must be closed.
type Client struct {
	clock clock.Clock
	http  *http.Client

	byAddress *limit.Buckets[netip.Addr]
	// discoveries has one bucket, and finishing holds a token for each call of Finish that waits for the provider.
	discoveries *limit.Buckets[struct{}]
	finishing   chan struct{}

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	last *discovery
}

// discovery is one reading of a provider's configuration. Its results may be read once done is closed.
type discovery struct {
	issuer   string
	done     chan struct{}
	provider *oidc.Provider
	err      error
}

// New returns a client.
func New(clock clock.Clock) *Client {
	c := &Client{
		clock: clock, http: newHTTPClient(), finishing: make(chan struct{}, maxFinishing),
		byAddress: limit.New[netip.Addr](maxAddresses, clock.Elapsed), discoveries: limit.New[struct{}](1, clock.Elapsed),
	}
	c.ctx, c.stop = context.WithCancel(oidc.ClientContext(context.Background(), c.http))
	return c
}

// Close ends the requests in progress.
func (c *Client) Close() {
	c.stop()
	c.running.Wait()
	c.http.CloseIdleConnections()
}

// Check returns what would stop a sign-in from beginning now, or nil.
func (c *Client) Check(ctx context.Context, settings *pb.Settings) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, err := c.discover(ctx, settings)
	return err
}

// discover reads the provider's configuration. It asks afresh whenever its limit allows, since a browser that is sent to
// a provider which is down gets no explanation.
func (c *Client) discover(ctx context.Context, settings *pb.Settings) (*oidc.Provider, error) {
	if settings.OidcIssuer == "" || settings.OidcClientId == "" {
		return nil, api.NewProblem(api.CodeNotFound, "single sign-on is not set up; an admin must set oidc_issuer and oidc_client_id")
	}
	d := c.latest(settings.OidcIssuer)
	select {
	case <-d.done:
		return d.provider, d.err
	case <-ctx.Done():
		return nil, unreachable(d.issuer, ctx.Err())
	}
}

// latest returns the issuer's discovery that is in progress, or else starts one. If the limit on discoveries allows none
// now, it returns the last one that finished.
func (c *Client) latest(issuer string) *discovery {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.last; last != nil && last.issuer == issuer {
		select {
		case <-last.done:
		default:
			return last
		}
		if c.discoveries.Take(struct{}{}, limit.Rate{PerSecond: discoveriesPerSecond, Burst: discoveriesBurst}) > 0 {
			return last
		}
	}
	d := &discovery{issuer: issuer, done: make(chan struct{})}
	c.last = d
	c.running.Go(func() {
		defer close(d.done)
		provider, err := oidc.NewProvider(c.ctx, issuer)
		if err == nil && checkURL(provider.Endpoint().AuthURL) != nil {
			err = fault("its authorization endpoint is not an https URL")
		}
		if d.provider = provider; err != nil {
			d.err = unreachable(issuer, err)
		}
	})
	return d
}

// unreachable explains a failure to talk to the provider. Anybody may see the explanation, and the libraries' errors quote
// whole replies, so it uses only words of its own.
func unreachable(issuer string, err error) error {
	cause := "its reply is not that of an OpenID Connect provider"
	if known, ok := errors.AsType[fault](err); ok {
		cause = string(known)
	} else if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		cause = fmt.Sprintf("it calls itself %.200q, and oidc_issuer must be exactly that", mismatch.Discovered)
	} else if errors.Is(err, context.DeadlineExceeded) {
		cause = "it does not answer in time"
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		cause = fmt.Sprintf("it cannot be reached (%.200v)", failed.Err)
	}
	return api.NewProblem(api.CodeUnavailable, "the identity provider at %s is not available: %s. API keys still work", issuer, cause)
}
