package web

import (
	"html/template"
	"maps"
	"slices"
	"strings"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/rpc/api"
)

// This file holds the fields of a link's form for its fallback, forwarding, button and card, and for the UTM parameters of
// its target.

// utmNames are the parameters by which a site's analytics tell campaigns apart.
var utmNames = []string{"utm_source", "utm_medium", "utm_campaign", "utm_term", "utm_content"}

// withLinkOptions adds those fields to a link's others.
func withLinkOptions(l *api.Link, fields map[string]string) map[string]string {
	maps.Copy(fields, map[string]string{
		"fallback_url": l.FallbackURL, "forward_path": flagText(l.ForwardPath), "forward_method": flagText(l.ForwardMethod),
		"confirm": flagText(l.Confirm), "card.title": "", "card.description": "", "card.image": "",
	})
	if card := l.Card; card != nil {
		fields["card.title"], fields["card.description"], fields["card.image"] = oneLine(card.Title), oneLine(card.Description), card.Image
	}
	for _, name := range utmNames {
		fields[name] = oneLine(link.Parameter(l.LongURL, name))
	}
	return fields
}

// oneLine returns text as a one-line field holds it. The field would drop line breaks, and so look edited.
func oneLine(text string) string {
	return strings.ToValidUTF8(strings.NewReplacer("\r", "", "\n", " ").Replace(text), "\ufffd")
}

// patchLinkOptions reads those fields. A UTM parameter that was edited is written into the target.
func patchLinkOptions(f *form, change *api.LinkPatch) {
	change.FallbackURL, change.Confirm = patch(f, "fallback_url", f.text), patch(f, "confirm", f.flag)
	change.ForwardPath, change.ForwardMethod = patch(f, "forward_path", f.flag), patch(f, "forward_method", f.flag)
	card := api.CardPatch{Title: patch(f, "card.title", f.text), Description: patch(f, "card.description", f.text), Image: patch(f, "card.image", f.text)}
	if card != (api.CardPatch{}) {
		change.Card = api.Some(card)
	}
	if target := f.text("long_url"); target != "" && slices.ContainsFunc(utmNames, f.edited) {
		for _, name := range utmNames {
			if f.edited(name) {
				target = link.WithParameter(target, name, f.text(name))
			}
		}
		change.LongURL = api.Some(target)
	}
}

// Uses reports whether any field whose name has a prefix is filled in, so that its folded section must show.
func (f *form) Uses(prefix string) bool {
	return slices.ContainsFunc(labels, func(field choice) bool { return strings.HasPrefix(field.Value, prefix) && f.flag(field.Value) })
}

// allowCardImage lets a link's page load the picture of its card, which is on another host.
func (c *call) allowCardImage(l *api.Link) {
	if l.Card != nil && l.Card.Image != "" {
		c.w.Header().Set("Content-Security-Policy", strings.Replace(policy, "img-src 'self'", "img-src 'self' https: http:", 1))
	}
}

// targetURL lets a page link to a target with a scheme such as tel, which a link has only if an admin has allowed it.
func targetURL(target string) any {
	if _, err := link.NormalizeScheme(link.Scheme(target)); err != nil {
		return target // The template judges it.
	}
	return template.URL(target)
}
