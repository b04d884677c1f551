package links

import (
	"context"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/db/route"
)

// Most links have a generated code and are asked for only once. One command, a direct create, makes such a link. If the
// request has an idempotency key, the code is chosen in the group that holds the key's claim, and the same command stores
// the finished claim. A direct create that meets a taken code or an earlier claim changes nothing, and leaves the request
// to fulfil.

// drawsPerGroup bounds the search for a code in one group, as a multiple of the number of groups. The search then fails
// once in some thousands of times.
const drawsPerGroup = 8

// directCreate returns the command that makes a draft's link, or nil if there is none. The draft and the ticket may be nil.
func (c *call) directCreate(ctx context.Context, d *draft, t *ticket) (*pb.Command, error) {
	if d == nil || d.link.Code != "" || d.reuse != nil || t != nil && c.state.Format() < 2 {
		return nil, nil
	}
	if t == nil {
		l, err := c.candidate(ctx, d)
		if err != nil {
			return nil, err
		}
		return c.createCommand(l, nil, nil), nil
	}
	groups := c.state.Cluster.Slots
	for range drawsPerGroup * (len(c.state.Cluster.Groups) - 1) {
		code, err := c.codes.Next(ctx, c.state.CodeKey, d.length)
		if err != nil {
			return nil, notWritten(err)
		}
		code = d.prefix + code
		slot := topology.LinkSlot(d.link.Domain, code)
		if groups[slot] == groups[topology.ClaimSlot(t.key)] && c.router.Writable(slot) && c.mayGenerate(d.link.Domain, code) {
			claim := c.proposalFor(t)
			claim.Token, claim.Done = random(), true
			return c.createCommand(d.named(code), nil, claim), nil
		}
	}
	return nil, nil
}

// directLink returns the link that a direct create has made. It returns neither a link nor an error if the command
// changed nothing.
func directLink(command *pb.Command, outcome route.Outcome) (*pb.Link, error) {
	switch status := outcome.Result.GetStatus(); {
	case outcome.Err != nil:
		return nil, outcome.Err
	case status == pb.Status_OK:
		return command.GetCreate().Link, nil
	case status == pb.Status_TAKEN, status == pb.Status_CONFLICT:
		return nil, nil
	default:
		return nil, unexpected(status)
	}
}

// createDirectly tries a direct create, and answers as directLink does.
func (c *call) createDirectly(ctx context.Context, d *draft, t *ticket) (*pb.Link, error) {
	command, err := c.directCreate(ctx, d, t)
	if command == nil {
		return nil, err
	}
	result, err := c.router.Write(ctx, command)
	return directLink(command, route.Outcome{Result: result, Err: err})
}

// createAllDirectly is createDirectly for a batch.
func (c *call) createAllDirectly(ctx context.Context, drafts []*draft, tickets []*ticket) ([]*pb.Link, []error) {
	links, errs := make([]*pb.Link, len(drafts)), make([]error, len(drafts))
	var commands []*pb.Command
	var positions []int
	// Once the node has failed to get codes, the rest of the batch does not wait for it to fail again.
	var noCodes error
	for i, d := range drafts {
		if noCodes != nil && d != nil && d.link.Code == "" {
			errs[i] = noCodes
		} else if command, err := c.directCreate(ctx, d, tickets[i]); err != nil {
			errs[i], noCodes = err, err
		} else if command != nil {
			commands, positions = append(commands, command), append(positions, i)
		}
	}
	for i, outcome := range c.router.WriteAll(ctx, commands) {
		links[positions[i]], errs[positions[i]] = directLink(commands[i], outcome)
	}
	return links, errs
}
