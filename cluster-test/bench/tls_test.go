package bench

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/punt/punt/cluster-test/internal/harness"
)

// BenchmarkHandshakes opens a new TLS connection for each visit, with no session to resume. A handshake costs a client more
// than it costs a server, so one core of clients cannot keep one core of server busy. The visits are therefore divided by
// the server's own CPU time.
func BenchmarkHandshakes(b *testing.B) {
	need(b, "nginx", "taskset")
	const host = "short.example"
	certificate, key, roots := selfSigned(b, host)
	// Both servers get the same key exchange, which is the best one that they share.
	client := &tls.Config{RootCAs: roots, ServerName: host, CurvePreferences: []tls.CurveID{tls.X25519}}
	n := harness.Start(b, harness.Options{Nodes: 1, TLS: client, Configure: func(n *harness.Node) {
		oneCore(n)
		n.URL, n.Args = "https://"+n.Address(), []string{"--tls-cert", certificate, "--tls-key", key}
	}}).Node(0)
	pin(b, n)
	urls := realURLs(b)
	codes := fill(b, n, len(urls), func(i int) string { return urls[i] })
	nginx, pid := startNginx(b, codes, urls, fmt.Sprintf("ssl; ssl_protocols TLSv1.3; ssl_certificate %s; ssl_certificate_key %s", certificate, key))

	// A server sends a session ticket only to a client that can keep one, as a browser can.
	client = client.Clone()
	client.ClientSessionCache = forgetful{}
	visit := func(address string, pid int) func() float64 {
		return func() float64 {
			var visits atomic.Int64
			var visitors errgroup.Group
			before, end := usageOfProcess(b, pid), time.Now().Add(*roundTime)
			for range 64 {
				visitors.Go(func() (err error) {
					for err == nil && time.Now().Before(end) {
						err = visitOnce(address, client, codes[int(visits.Add(1))%len(codes)])
					}
					return err
				})
			}
			check(b, visitors.Wait())
			return float64(visits.Load()) / (usageOfProcess(b, pid).cpuSeconds - before.cpuSeconds)
		}
	}
	compare(b, "Visits on new TLS connections", "for a second of the server's CPU",
		contender{"nginx map", without(n, visit(nginx, pid))},
		contender{"punt --visits", visit(strings.TrimPrefix(n.VisitsURL, "http://"), n.Pid())},
		contender{"punt --http", visit(n.Address(), n.Pid())})
}

// forgetful is a cache of TLS sessions that keeps none.
type forgetful struct{}

func (forgetful) Get(string) (*tls.ClientSessionState, bool) { return nil, false }
func (forgetful) Put(string, *tls.ClientSessionState)        {}

func visitOnce(address string, config *tls.Config, code string) error {
	conn, err := tls.Dial("tcp", address, config)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := fmt.Fprintf(conn, "GET /%s HTTP/1.1\r\nHost: %s\r\nUser-Agent: %s\r\n\r\n", code, config.ServerName, browser); err != nil {
		return err
	}
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusFound {
		return fmt.Errorf("/%s gave %s", code, reply.Status)
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return err
}

// selfSigned writes a certificate with a P-256 key, as an ACME authority would issue, and returns the two files' paths.
func selfSigned(b *testing.B, host string) (certificateFile, keyFile string, roots *x509.CertPool) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(b, err)
	template := &x509.Certificate{DNSNames: []string{host}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(b, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(b, err)
	certificateFile, keyFile, roots = filepath.Join(b.TempDir(), "cert.pem"), filepath.Join(b.TempDir(), "key.pem"), x509.NewCertPool()
	encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	roots.AppendCertsFromPEM(encoded)
	check(b, os.WriteFile(certificateFile, encoded, 0o600))
	check(b, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return certificateFile, keyFile, roots
}
