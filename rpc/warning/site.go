package warning

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/rpc/api"
)

// Site is the records that decide where a cluster sends visitors who find no link.
type Site struct {
	// Address is the URL at which the caller reaches the cluster. It stands for base_url while that is unset.
	Address  string
	Settings api.Settings
	Domains  []api.Domain
}

// AddDomain warns of the harm in registering a domain.
func (s Site) AddDomain(domain api.Domain) []string {
	host, err := link.NormalizeHost(domain.Host)
	if err != nil || host == link.Host(s.Settings.BaseURL) || s.domain(host) != nil {
		return nil // The API refuses it.
	}
	var warnings []string
	if host == link.Host(s.Address) {
		warnings = append(warnings, fmt.Sprintf("The default domain's links are served on %[1]s. Once %[1]s is a domain of its own, "+
			"all of them answer 404 there, until the domain is deleted again. To name the default domain, set base_url instead.", host))
	}
	next := s
	domain.Host = host
	next.Domains = append(slices.Clone(s.Domains), domain)
	return append(warnings, s.faultsAddedBy(next)...)
}

// EditDomain warns of the harm in changing a domain's redirects.
func (s Site) EditDomain(rawHost string, patch api.DomainPatch) []string {
	next := s
	next.Domains = slices.Clone(s.Domains)
	host, _ := link.NormalizeHost(rawHost) // What is not a host matches no domain.
	if d := next.domain(host); d != nil {
		d.RootRedirect, d.NotFoundRedirect = patch.RootRedirect.Or(d.RootRedirect), patch.NotFoundRedirect.Or(d.NotFoundRedirect)
	}
	return s.faultsAddedBy(next)
}

// EditSettings warns of the harm in changing the settings.
func (s Site) EditSettings(patch api.SettingsPatch) []string {
	next, old := s, s.Settings
	next.Settings.BaseURL = patch.BaseURL.Or(old.BaseURL)
	next.Settings.RootRedirect = patch.RootRedirect.Or(old.RootRedirect)
	next.Settings.NotFoundRedirect = patch.NotFoundRedirect.Or(old.NotFoundRedirect)
	kept := hostsWithout(patch.BlockedHosts.Or(old.BlockedHosts), patch.RemoveBlockedHosts)
	next.Settings.BlockedHosts = append(kept, hostsWithout(patch.AddBlockedHosts, nil)...)
	warnings := slices.Concat(s.faultsAddedBy(next), openSignIn(old, patch), fewerVisits(old, patch))

	// Whoever sends a list that only drops hosts means to drop them. A list that also adds a host may come from somebody who
	// has not seen the old one.
	dropped := hostsWithout(old.BlockedHosts, patch.BlockedHosts.Value)
	if len(dropped) > 0 && len(hostsWithout(patch.BlockedHosts.Value, old.BlockedHosts)) > 0 {
		warnings = append(warnings, fmt.Sprintf("The new list replaces the old one, and so unblocks %s. "+
			"`punt settings add blocked_hosts HOST` blocks a host and keeps the others.", strings.Join(dropped, ", ")))
	}
	return warnings
}

// hostsWithout returns the valid hosts of a list, normalized, but for those that are in another.
func hostsWithout(list, other []string) []string {
	skipped := map[string]bool{}
	for _, raw := range other {
		host, _ := link.NormalizeBlocked(raw)
		skipped[host] = true
	}
	var hosts []string
	for _, raw := range list {
		if host, err := link.NormalizeBlocked(raw); err == nil && !skipped[host] {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (s Site) domain(host string) *api.Domain {
	if at := slices.IndexFunc(s.Domains, func(d api.Domain) bool { return d.Host == host }); at >= 0 {
		return &s.Domains[at]
	}
	return nil
}

// faultsAddedBy leaves out the faults that the site has already, so that an unrelated change gets no warning.
func (s Site) faultsAddedBy(next Site) []string {
	known := s.faults()
	return slices.DeleteFunc(next.faults(), func(fault string) bool { return slices.Contains(known, fault) })
}

// faults describes each root or not-found redirect that leads to a blocked host, and each loop that they form.
func (s Site) faults() []string {
	var faults []string
	blocked := link.NewBlocklist(s.Settings.BlockedHosts)
	next := map[string]string{}
	for _, d := range append([]api.Domain{s.defaultDomain()}, s.Domains...) {
		for _, raw := range []string{d.RootRedirect, d.NotFoundRedirect} {
			target, err := link.NormalizeURL(raw)
			if err != nil {
				continue
			}
			next[target] = s.after(target)
			if blocked.Blocks(target) {
				faults = append(faults, fmt.Sprintf("Visitors of %s who find no link are sent to %s, although its host is blocked.", d.Host, target))
			}
		}
	}
	for start := range next {
		// Only the walk from a loop's least URL completes it, so each loop is described once.
		loop := []string{start}
		for at := next[start]; at > start && len(loop) <= len(next); at = next[at] {
			loop = append(loop, at)
		}
		if next[loop[len(loop)-1]] == start {
			faults = append(faults, fmt.Sprintf("The redirects form a loop, unless a link answers at one of its addresses: %s → %s.",
				strings.Join(loop, " → "), start))
		}
	}
	slices.Sort(faults)
	return slices.Compact(faults)
}

// defaultDomain has, in place of a host, what its short URLs have between the scheme and the code.
func (s Site) defaultDomain() api.Domain {
	base, _ := link.NormalizeURL(cmp.Or(s.Settings.BaseURL, s.Address)) // No URL is on a domain whose base is not valid.
	authority, path := link.Split(base)
	return api.Domain{
		Host: authority + strings.TrimRight(path, "/"), RootRedirect: s.Settings.RootRedirect, NotFoundRedirect: s.Settings.NotFoundRedirect,
	}
}

// locate returns the domain that answers a normalized URL, or nil for another site's, and the path within the domain.
func (s Site) locate(url string) (_ *api.Domain, path string) {
	authority, rest := link.Split(url)
	rest = rest[:strings.IndexAny(rest+"?", "?#")]
	if d := s.domain(link.Host(url)); d != nil {
		return d, rest[1:]
	}
	d := s.defaultDomain()
	if path, within := strings.CutPrefix(authority+rest, d.Host+"/"); within {
		return &d, path
	}
	return nil, ""
}

// after returns where the cluster sends a visitor of a normalized URL who finds no link there, or "" for nowhere.
func (s Site) after(url string) string {
	d, path := s.locate(url)
	if d == nil || link.Reserved(path) {
		return ""
	}
	if path == "" {
		target, _ := link.NormalizeURL(d.RootRedirect)
		return target
	}
	target, _ := link.NormalizeURL(d.NotFoundRedirect)
	if to, toPath := s.locate(target); to != nil && to.Host == d.Host && toPath == path {
		return "" // A node answers 404 where the not-found redirect would lead to itself.
	}
	return target
}
