package visit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unsafe"

	"github.com/valyala/fasthttp"

	"github.com/punt/punt/node/internal/front/httpserver"
	"github.com/punt/punt/node/internal/front/proxy"
	"github.com/punt/punt/rpc/api"
)

// maxHead bounds a request's line and headers on the --visits port. Each connection holds a buffer of this size.
const maxHead = 16 << 10

// maxBody bounds a body on the --visits port. A link with forward_method takes one that is larger than a form. It is read
// and dropped, because a connection that was closed with bytes unread could lose the reply.
const maxBody = 1 << 20

// PortConfig describes the --visits port.
type PortConfig struct {
	Listener net.Listener
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Ready and ReadyForAll answer /-/ready and /-/ready?all.
	Ready, ReadyForAll func() bool
	// Patience is how long a client may take over a request or a reply. Zero stands for the default.
	Patience time.Duration
	// IdleTimeout is how long an idle connection is kept. Zero stands for the default.
	IdleTimeout time.Duration
}

// Port is the --visits port, which serves only visits and the probes.
type Port struct {
	handler  *Handler
	config   PortConfig
	listener net.Listener
	server   *fasthttp.Server
	served   chan struct{}
}

// Listen serves a port until Shutdown.
func (h *Handler) Listen(c PortConfig) *Port {
	patience := cmp.Or(c.Patience, httpserver.DefaultTimeout)
	p := &Port{handler: h, config: c, listener: httpserver.Guard(c.Listener, httpserver.DefaultMaxConns, patience), served: make(chan struct{})}
	if c.TLS != nil {
		p.listener = tls.NewListener(p.listener, c.TLS)
	}
	p.server = &fasthttp.Server{
		Handler: p.serve, ReadBufferSize: maxHead, MaxRequestBodySize: maxForm, StreamRequestBody: true,
		ReadTimeout: patience, IdleTimeout: cmp.Or(c.IdleTimeout, httpserver.DefaultIdleTimeout),
		NoDefaultServerHeader: true, NoDefaultContentType: true, DisablePreParseMultipartForm: true,
		CloseOnShutdown: true, Logger: silence{},
	}
	go func() {
		defer close(p.served)
		_ = p.server.Serve(p.listener) // It ends when the listener is closed.
	}()
	return p
}

// Shutdown stops accepting, and lets the requests in progress finish until ctx ends.
func (p *Port) Shutdown(ctx context.Context) error {
	err := p.server.ShutdownWithContext(ctx)
	_ = p.listener.Close() // The server has not, if it was yet to start.
	<-p.served
	return err
}

// silence drops what fasthttp would log, which is only malformed requests and broken connections. Anybody
// could fill the log with those.
type silence struct{}

func (silence) Printf(string, ...any) {}

func (p *Port) serve(c *fasthttp.RequestCtx) {
	httpserver.BeginRequest(c.Conn())
	defer httpserver.EndRequest(c.Conn())
	h, in := p.handler, &c.Request.Header
	uri := view(in.RequestURI())
	if !strings.HasPrefix(uri, "/") {
		uri = view(c.URI().RequestURI())
	}
	path, query, _ := strings.Cut(uri[1:], "?")
	visit := request{method: view(in.Method()), escapedPath: path, query: query}
	var forwarded bool
	for name, value := range in.All() {
		visit.note(view(name), view(value))
		forwarded = forwarded || strings.HasPrefix(view(name), "X-Forwarded-")
	}
	visit.origin = p.origin(c, forwarded)
	var out reply
	var err error
	switch visit.path, err = url.PathUnescape(path); {
	case c.Request.IsBodyStream() && !readBody(c, &visit):
		out = h.badRequest(&visit, api.CodeInvalidRequest, "The body is too large, or did not arrive.")
		c.SetConnectionClose()
	case err != nil:
		out = h.badRequest(&visit, api.CodeInvalidRequest, "The address has a % that starts no escape.")
	case path == "-/live", path == "-/ready" && p.ready(c):
		out = reply{status: http.StatusOK, mediaType: "text/plain; charset=utf-8", body: []byte("ok\n")}
	case path == "-/ready":
		out = h.unsure(&visit)
	default:
		out = h.answer(context.Background(), &visit)
	}
	p.write(&c.Response, &out)
}

// readBody reads a body to its end, and notes the fields of a form. It returns false if it could not.
func readBody(c *fasthttp.RequestCtx, visit *request) bool {
	if c.Request.Header.ContentLength() > maxBody {
		return false
	}
	body := &io.LimitedReader{R: c.RequestBodyStream(), N: maxBody + 1}
	form, err := io.ReadAll(io.LimitReader(body, maxForm))
	if err != nil {
		return false
	}
	// A stream of chunks must not be read again once it has ended.
	var more int64
	if len(form) == maxForm {
		more, err = io.Copy(io.Discard, body)
	}
	if c.IsPost() && bytes.HasPrefix(c.Request.Header.ContentType(), []byte("application/x-www-form-urlencoded")) {
		var fields fasthttp.Args
		fields.ParseBytes(form)
		visit.password, visit.token, visit.badForm = string(fields.Peek("password")), string(fields.Peek("token")), more > 0
	}
	return err == nil && body.N > 0
}

func (p *Port) ready(c *fasthttp.RequestCtx) bool {
	return p.config.Ready() && (!c.QueryArgs().Has("all") || p.config.ReadyForAll())
}

// origin looks for a proxy's headers only if forwarded says that the request has some.
func (p *Port) origin(c *fasthttp.RequestCtx, forwarded bool) proxy.Origin {
	direct := proxy.Origin{Host: view(c.Request.Host())}
	if remote, ok := c.RemoteAddr().(*net.TCPAddr); ok {
		direct.Addr = remote.AddrPort().Addr()
	}
	return p.handler.Proxies.Resolve(direct, func(name string) (lines []string) {
		if !forwarded {
			return nil
		}
		for _, line := range c.Request.Header.PeekAll(name) {
			lines = append(lines, view(line))
		}
		return lines
	})
}

func (p *Port) write(to *fasthttp.Response, out *reply) {
	to.SetStatusCode(out.status)
	if out.location != "" {
		to.Header.SetCanonical([]byte("Location"), unsafe.Slice(unsafe.StringData(out.location), len(out.location)))
	}
	to.Header.SetBytesV("Cache-Control", out.cacheControl(make([]byte, 0, 32)))
	to.Header.Set("X-Robots-Tag", "noindex")
	p.handler.rareHeaders(out, to.Header.Set)
	to.SetBodyRaw(out.body)
}

// view reads bytes as a string without a copy. It is good only until the request has been answered.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
