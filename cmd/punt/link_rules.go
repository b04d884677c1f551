package main

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/spf13/pflag"

	"github.com/punt/punt/rpc/api"
)

// ruleFlags is the part of linkFlags for a link's rules, fallback, forwarding, button and card.
func ruleFlags(flags *pflag.FlagSet, p *api.LinkPatch) {
	patchFlag(flags, &p.Rules, "rules", "other targets for some visitors: a list in `JSON`, or @FILE", parseRules)
	patchFlag(flags, &p.FallbackURL, "fallback-url", "send visitors to this `URL` while the link is expired, used up or yet to start", parseText)
	switchFlag(flags, &p.ForwardPath, "forward-path", "pass what follows the code on to the target, in place of %s or at the end of its path")
	switchFlag(flags, &p.ForwardMethod, "forward-method", "give a 307 or 308 to any method, such as POST or PUT")
	switchFlag(flags, &p.Confirm, "confirm", "show every visitor a button first, which stops mail scanners")
	cardFlag := func(field *api.Optional[string], name, usage string) {
		flags.Func(name, usage, func(text string) error {
			p.Card.Set, *field = true, api.Some(text)
			return nil
		})
	}
	cardFlag(&p.Card.Value.Title, "card-title", "the `TITLE` that chat apps show for the link")
	cardFlag(&p.Card.Value.Description, "card-description", "the `TEXT` that they show under it")
	cardFlag(&p.Card.Value.Image, "card-image", "the `URL` of the picture that they show")
}

// parseRules refuses a name that it does not know, since a rule that lost a misspelt condition would take everybody.
func parseRules(text string) (rules []api.Rule, err error) {
	if text, err = textOrFile(text); err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(text), &rules, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf(`give a list such as [{"if": {"os": ["ios"]}, "long_url": "https://example.com/"}]: %w`, err)
	}
	return rules, nil
}
