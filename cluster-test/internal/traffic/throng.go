package traffic

import (
	"bytes"
	"net"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/cluster-test/internal/model"
)

// A visit to the --visits port costs both sides a fraction of what any other request does. So a long run adds many such
// visits to the usual traffic. They follow the links that the other workloads change, and are checked like any visit.

const (
	throngSize = 8
	// browser is a user agent that punt counts as a person.
	browser = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
)

// throng follows several hot links on one node, one after another, until one gets no definite answer. It leaves most
// misses to the usual traffic, since each costs a trip to a leader.
func throng(e *episode) {
	for range throngSize {
		if !e.Do(e.home, model.Op{Kind: model.Visit, Name: e.hot.likelyThere(e.random), VisitsPort: true}).Outcome.Definite() {
			return
		}
	}
}

// visitPort sends one visit to a node's --visits port, exactly once.
func (c *Client) visitPort(n *harness.Node, code string) (harness.Reply, error) {
	port, known := c.ports.Load(n.VisitsURL)
	if !known {
		port, _ = c.ports.LoadOrStore(n.VisitsURL, &fasthttp.HostClient{
			Addr: strings.TrimPrefix(n.VisitsURL, "http://"), Name: browser, MaxIdemponentCallAttempts: 1,
			RetryIfErr: func(*fasthttp.Request, int, error) (resetTimeout, retry bool) { return false, false },
			Dial:       func(address string) (net.Conn, error) { return net.DialTimeout("tcp", address, c.readTimeout) },
		})
	}
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.SetRequestURI(n.VisitsURL + "/" + code)
	request.Header.Set("Accept", "application/json")
	if err := port.(*fasthttp.HostClient).DoTimeout(request, response, c.readTimeout); err != nil {
		return harness.Reply{}, err
	}
	header := http.Header{"Location": {string(response.Header.Peek("Location"))}}
	return harness.Reply{Status: response.StatusCode(), Header: header, Body: bytes.Clone(response.Body())}, nil
}
