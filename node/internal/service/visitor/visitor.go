// Package visitor works out who sent a request for a short URL: a person or a bot, with what software, in which country
// and language. Both the choice of a target and counting go by the result.
package visitor

import (
	"net/http"
	"net/netip"
	"sync/atomic"

	"github.com/punt/punt/fsm/link"
)

// Request is what a visitor is worked out from.
type Request struct {
	Method string
	Addr   netip.Addr
	// UserAgent and AcceptLanguage are those headers as they came, and Query is the short URL's.
	UserAgent, AcceptLanguage, Query string
	// Prefetch says that a browser is fetching the link before anybody has clicked it.
	Prefetch bool
	// Preview says that the code was followed by "+".
	Preview bool
}

// Identifier is safe for concurrent use, and has nothing to close.
type Identifier struct {
	agents *agentCache
	// geoIP is the path of the database, and read is what that file looked like when it was last read.
	geoIP string
	read  fileState
	// countries holds nil without a database.
	countries atomic.Pointer[countries]
}

// New returns an Identifier that finds countries in the MMDB file at the path geoIP, unless that is "".
func New(geoIP string) (*Identifier, error) {
	id := &Identifier{agents: newAgentCache(), geoIP: geoIP}
	if geoIP != "" {
		if err := id.load(); err != nil {
			return nil, err
		}
	}
	return id, nil
}

// Identify's result shares the request's strings. It allocates only for a user agent or a network that it has not seen
// lately.
func (id *Identifier) Identify(r *Request) link.Visitor {
	sender := id.agents.classify(r.UserAgent)
	v := link.Visitor{
		Agent: sender.agent, UserAgent: r.UserAgent, Language: firstChoice(r.AcceptLanguage), Addr: r.Addr,
		Query: r.Query, Preview: r.Preview, Submitted: r.Method != http.MethodGet && r.Method != http.MethodHead,
	}
	// Whoever sends a form is a person, whatever their software.
	v.Bot = !v.Submitted && (sender.bot || r.Method == http.MethodHead || r.Prefetch)
	v.Previewer = v.Bot && sender.previewer
	if countries := id.countries.Load(); countries != nil {
		v.Country = countries.find(r.Addr)
	}
	return v
}
