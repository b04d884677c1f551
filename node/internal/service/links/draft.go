package links

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/base62"
	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/linkconv"
)

// draft is a link that has passed every rule, and is yet to be written.
type draft struct {
	// link has no origin yet, and no code unless the caller chose one.
	link *pb.Link
	// A generated code is prefix, which is a namespace with its "/" or empty, followed by length characters.
	prefix string
	length int
	// counts are the visits that an imported link brings along.
	counts *pb.Counts
	// reuse is nil unless equal requests are to share one link. It is then the key of the claim that they share.
	reuse []byte
}

// named returns a copy of the draft's link, with this code and a new origin.
func (d *draft) named(code string) *pb.Link {
	l := proto.CloneOf(d.link)
	l.Code, l.Origin = code, random()
	return l
}

func (c *call) blankDraft() *draft {
	l := &pb.Link{CreatedAt: c.now.UnixMicro(), Version: 1}
	c.sign(l, pb.Link_CREATED)
	return &draft{link: l, length: int(c.settings.CodeLength)}
}

// draftOf applies the rules to a request for a link.
func (c *call) draftOf(ctx context.Context, request api.NewLink) (*draft, error) {
	plain := api.NewLink{LongURL: request.LongURL, ExpiresAt: request.ExpiresAt, TTL: request.TTL}
	if c.caller.Anonymous() && !reflect.DeepEqual(request, plain) {
		return nil, api.NewProblem(api.CodeForbidden, "without a key, give only long_url and either expires_at or ttl")
	}
	expiry, err := c.expiry(request)
	if err != nil {
		return nil, err
	}
	d := c.blankDraft()
	patch := linkconv.PatchOfRequest(request)
	patch.ExpiresAt = given(expiry)
	if err := c.set(ctx, d.link, patch); err != nil {
		return nil, err
	}
	if err := c.setName(d, request); err != nil {
		return nil, err
	}
	if err := c.checkOutside(ctx, d.link, nil); err != nil {
		return nil, err
	}
	if d.link.PasswordHash, err = c.hash(ctx, request.Password); err != nil {
		return nil, err
	}
	if request.Reuse {
		request.LongURL = d.link.Url
		sum, err := c.fingerprint(ctx, []api.NewLink{request})
		if err != nil {
			return nil, err
		}
		d.reuse = c.claimKey("reuse", string(sum))
	}
	return d, nil
}

// expiry returns when a new link expires, or nil for never.
func (c *call) expiry(request api.NewLink) (*time.Time, error) {
	switch {
	case request.TTL != "" && request.ExpiresAt != nil:
		return nil, problem.Invalid("ttl", "stands for expires_at; give only one of them")
	case request.TTL == "never" && !c.caller.Anonymous():
		return nil, nil
	case request.TTL != "":
		ttl, err := link.ParseDuration(request.TTL)
		if err != nil {
			return nil, problem.Invalid("ttl", "%v", err)
		}
		return new(c.now.Add(ttl)), nil
	case request.ExpiresAt != nil && !request.ExpiresAt.After(c.now) && !c.caller.AllowExpired:
		return nil, problem.Invalid("expires_at", "is in the past; it is now %s", c.now.UTC().Format(time.RFC3339))
	case request.ExpiresAt == nil && c.settings.DefaultTtl > 0:
		// A link that starts later gets its whole time.
		start := c.now
		if request.StartsAt != nil && request.StartsAt.After(start) {
			start = *request.StartsAt
		}
		return new(start.Add(time.Duration(c.settings.DefaultTtl) * time.Second)), nil
	}
	return request.ExpiresAt, nil
}

// setName sets a draft's domain, and either its code or how to generate one.
func (c *call) setName(d *draft, request api.NewLink) (err error) {
	if d.link.Domain, err = c.newDomain(request.Domain); err != nil {
		return err
	}
	if request.CodeLength != 0 && base62.Size(request.CodeLength) == 0 {
		return problem.Invalid("code_length", "must be from %d to %d", base62.MinLength, base62.MaxLength)
	}
	d.length = cmp.Or(request.CodeLength, d.length)
	if request.Namespace != "" {
		namespace, err := link.NormalizeNamespace(request.Namespace)
		if err != nil {
			return api.FieldProblem(api.CodeInvalidCode, "namespace", "%v", err)
		}
		if err := c.mayUse("namespace", namespace); err != nil {
			return err
		}
		d.prefix = namespace + "/"
	}
	if request.ShortCode != "" {
		d.link.Code, err = c.chosenCode(d.link.Domain, d.prefix+request.ShortCode)
		return cmp.Or(err, c.checkForwarding(d.link))
	}
	if len(d.prefix)+base62.MaxLength > link.MaxCodeBytes {
		return api.FieldProblem(api.CodeInvalidCode, "namespace", "leaves no room for a generated code within %d bytes", link.MaxCodeBytes)
	}
	return nil
}
