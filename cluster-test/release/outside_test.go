package release

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/punt/punt/fsm/pb"
)

// outside is the servers, all on loopback, that the node which writes a fixture talks to.
type outside struct {
	// url is an identity provider's issuer, and has a webhook's receiver at /hook.
	url string
	// directory is that of a certificate authority.
	directory string
}

// startOutside also starts an S3 server with the bucket "backups". A directory would put its path into the fixture.
func startOutside(t *testing.T, clock *stillClock, logs *logWatcher) *outside {
	program, err := exec.LookPath("gofakes3")
	check(t, err)
	s3 := freeAddress(t)
	background(t, exec.Command(program, "-backend", "memory", "-initialbucket", "backups", "-quiet", "-host", s3))
	await(t, direct, "http://"+s3, http.StatusOK)

	web := httptest.NewServer(providerAndReceiver(clock))
	authority := httptest.NewTLSServer(certificateAuthority(t, clock, logs))
	t.Cleanup(web.Close)
	t.Cleanup(authority.Close)
	trust := filepath.Join(t.TempDir(), "authority.pem")
	check(t, os.WriteFile(trust, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Certificate().Raw}), 0o644))
	for name, value := range map[string]string{
		"SSL_CERT_FILE": trust, "AWS_ENDPOINT_URL_S3": "http://" + s3, "AWS_REGION": "us-east-1",
		"AWS_ACCESS_KEY_ID": "fixture", "AWS_SECRET_ACCESS_KEY": "fixture", "AWS_SESSION_TOKEN": "",
	} {
		t.Setenv(name, value)
	}
	return &outside{url: web.URL, directory: authority.URL + "/directory"}
}

func freeAddress(t *testing.T) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	check(t, listener.Close())
	return listener.Addr().String()
}

// answer writes JSON, in which BASE stands for the server's own URL.
func answer(w http.ResponseWriter, r *http.Request, status int, format string, args ...any) {
	base := "http://" + r.Host
	if r.TLS != nil {
		base = "https://" + r.Host
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, strings.ReplaceAll(format, "BASE", base), args...)
}

// providerAndReceiver signs whatever claims it is given as a code, and accepts any event but an edit.
func providerAndReceiver(clock *stillClock) http.Handler {
	key, encode, mux := must(rsa.GenerateKey(rand.Reader, 2048)), base64.RawURLEncoding.EncodeToString, http.NewServeMux()
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		answer(w, r, ok, `{"issuer": "BASE", "authorization_endpoint": "BASE/authorize", "token_endpoint": "BASE/token", "jwks_uri": "BASE/keys"}`)
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, r *http.Request) {
		answer(w, r, ok, `{"keys": [{"kty": "RSA", "e": "AQAB", "n": %q}]}`, encode(key.N.Bytes()))
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		claims := parse([]byte(r.FormValue("code"))).(map[string]any)
		claims["iss"], claims["aud"], claims["exp"] = "http://"+r.Host, "punt", clock.Now().Add(time.Hour).Unix()
		signed := encode([]byte(`{"alg": "RS256"}`)) + "." + encode(must(json.Marshal(claims)))
		sum := sha256.Sum256([]byte(signed))
		answer(w, r, ok, `{"access_token": "unused", "id_token": "%s.%s"}`, signed, encode(must(key.Sign(rand.Reader, sum[:], crypto.SHA256))))
	})
	mux.HandleFunc("/hook", func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err != nil || bytes.Contains(body, []byte("link.edited")) {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	return mux
}

// certificateAuthority is as much of ACME as one order needs. It checks nothing, and its certificates follow the fixture's
// clock. A host whose name starts with "waiting." gets a challenge, which then meets a rate limit.
func certificateAuthority(t *testing.T, clock *stillClock, logs *logWatcher) http.Handler {
	key, mux := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), http.NewServeMux()
	payload := func(r *http.Request, into any) {
		var signed struct{ Payload string }
		must(0, json.NewDecoder(r.Body).Decode(&signed))
		must(0, json.Unmarshal(must(base64.RawURLEncoding.DecodeString(signed.Payload)), into))
	}
	mux.HandleFunc("/directory", func(w http.ResponseWriter, r *http.Request) {
		answer(w, r, ok, `{"newNonce": "BASE/directory", "newAccount": "BASE/account", "newOrder": "BASE/order"}`)
	})
	mux.HandleFunc("/account", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "https://"+r.Host+"/account")
		answer(w, r, ok, `{"status": "valid"}`)
	})
	mux.HandleFunc("/order", func(w http.ResponseWriter, r *http.Request) {
		var order struct{ Identifiers []struct{ Value string } }
		payload(r, &order)
		host := order.Identifiers[0].Value
		w.Header().Set("Location", "https://"+r.Host+"/order/"+host)
		answer(w, r, created, `{"status": "pending", "authorizations": ["BASE/authorization/%s"]}`, host)
	})
	mux.HandleFunc("/authorization/{host}", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.PathValue("host"), "waiting.") {
			answer(w, r, ok, `{"status": "pending", "challenges": [{"type": "tls-alpn-01", "status": "pending", "url": "BASE/challenge", "token": "token"}]}`)
		} else {
			answer(w, r, ok, `{"status": "valid"}`)
		}
	})
	mux.HandleFunc("/challenge", func(w http.ResponseWriter, r *http.Request) {
		// The work lasts until the node has shown that it still holds its duty.
		logs.forget()
		if err := logs.wait("a duty's beat", func(c *pb.Command) bool {
			return len(c.GetUpdate().GetPuts()) > 0 && c.GetUpdate().Puts[0].GetLocalDuty().GetBeat() > 0
		}); err != nil {
			t.Error(err)
		}
		w.Header().Set("Retry-After", "86400")
		answer(w, r, http.StatusTooManyRequests, `{"type": "urn:ietf:params:acme:error:rateLimited", "detail": "come back tomorrow"}`)
	})
	mux.HandleFunc("/order/{host}", func(w http.ResponseWriter, r *http.Request) {
		answer(w, r, ok, `{"status": "ready", "finalize": "BASE/finalize"}`)
	})
	mux.HandleFunc("/finalize", func(w http.ResponseWriter, r *http.Request) {
		var finalize struct{ CSR string }
		payload(r, &finalize)
		request := must(x509.ParseCertificateRequest(must(base64.RawURLEncoding.DecodeString(finalize.CSR))))
		leaf := &x509.Certificate{DNSNames: request.DNSNames, NotBefore: clock.Now(), NotAfter: clock.Now().Add(90 * day)}
		// The certificate's URL holds the certificate, so the authority needs to remember nothing.
		der := must(x509.CreateCertificate(rand.Reader, leaf, leaf, request.PublicKey, key))
		answer(w, r, ok, `{"status": "valid", "certificate": "BASE/certificate/%s"}`, base64.RawURLEncoding.EncodeToString(der))
	})
	mux.HandleFunc("/certificate/{der}", func(w http.ResponseWriter, r *http.Request) {
		must(0, pem.Encode(w, &pem.Block{Type: "CERTIFICATE", Bytes: must(base64.RawURLEncoding.DecodeString(r.PathValue("der")))}))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Replay-Nonce", rand.Text())
		mux.ServeHTTP(w, r)
	})
}
