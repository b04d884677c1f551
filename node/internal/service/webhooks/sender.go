package webhooks

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/service/targets"
	"github.com/punt/punt/rpc/api"
)

const (
	// sendTimeout bounds one request, from its dial to the end of its reply.
	sendTimeout = 15 * time.Second
	// maxReplyBytes bounds a reply's headers, and also how much of its body is read and thrown away.
	maxReplyBytes = 64 << 10
	idleTimeout   = 30 * time.Second
)

// sender posts batches of events to one webhook.
type sender struct {
	hook *pb.Webhook
	// A bare transport follows no redirect, and this one uses no proxy.
	transport *http.Transport
}

func newSender(hook *pb.Webhook, guard targets.Guard) sender {
	return sender{hook, &http.Transport{
		DialContext: guard.DialContext, TLSHandshakeTimeout: sendTimeout, IdleConnTimeout: idleTimeout,
		MaxResponseHeaderBytes: maxReplyBytes, DisableCompression: true,
	}}
}

// refusal is the status of a reply that is not a success.
type refusal int

func (r refusal) Error() string {
	if r/100 == 3 {
		return fmt.Sprintf("the receiver answered %d, and redirects are not followed; give the webhook the final URL", int(r))
	}
	return fmt.Sprintf("the receiver answered %d %s", int(r), http.StatusText(int(r)))
}

// send returns nil if the receiver has accepted the events. Its errors hold no text that the receiver chose.
func (s sender) send(ctx context.Context, events []api.Event, now time.Time) error {
	body, mediaType, err := encode(events, s.hook.Format)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.hook.Url, bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL cannot be requested")
	}
	id, timestamp := messageID(s.hook, events), strconv.FormatInt(now.Unix(), 10)
	request.Header = http.Header{
		"Content-Type": {mediaType}, "User-Agent": {"punt-webhook"},
		"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {signature(s.hook.Secret, id, timestamp, body)},
		// With this empty entry, net/http repeats a request that met a connection which the receiver had just closed.
		"Idempotency-Key": nil,
	}
	reply, err := s.transport.RoundTrip(request)
	if err != nil {
		return describe(err)
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, maxReplyBytes) // The body is read only so that the connection can be used again.
	if reply.StatusCode/100 != 2 {
		return refusal(reply.StatusCode)
	}
	return nil
}

func encode(events []api.Event, format string) (_ []byte, mediaType string, err error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	// Event.MarshalJSON doubles the work of encoding, and only an event whose link has no content needs it.
	type whole api.Event
	values := make([]any, len(events))
	for i := range events {
		if values[i] = &events[i]; events[i].Link != nil && events[i].Link.LongURL != "" {
			values[i] = (*whole)(&events[i])
		}
	}
	if format == api.WebhookJSON {
		err = encoder.Encode(map[string]any{"events": values})
		return body.Bytes(), "application/json", err
	}
	for _, value := range values {
		err = errors.Join(err, encoder.Encode(value))
	}
	return body.Bytes(), api.RecordsType, err
}

// messageID is the same for two requests only if they carry the same events, so a receiver may drop a request whose ID it
// has seen. A repeat can carry more events than the first attempt did.
func messageID(hook *pb.Webhook, events []api.Event) string {
	hash := sha256.New()
	fmt.Fprintln(hash, hook.Id)
	for _, event := range events {
		fmt.Fprintln(hash, event.ID)
	}
	return fmt.Sprintf("msg_%.16x", hash.Sum(nil))
}

// describe says why a request failed, in words of its own. The error's text may quote the receiver's reply, which punt
// never shows.
func describe(err error) error {
	var (
		lookup      *net.DNSError
		certificate *tls.CertificateVerificationError
		network     net.Error
		operation   *net.OpError
	)
	switch {
	case errors.Is(err, targets.ErrPrivate):
		return errors.New("the URL leads to a private, loopback or link-local address; to allow it, list it in --webhook-allow on every node")
	case errors.As(err, &lookup):
		return errors.New("the URL's host could not be looked up")
	case errors.As(err, &certificate):
		return errors.New("the receiver's certificate has expired, is for another name, or is not trusted")
	case errors.As(err, &operation) && operation.Op == "dial":
		return errors.New("the receiver did not accept a connection")
	case errors.As(err, &network) && network.Timeout():
		return fmt.Errorf("the receiver did not answer within %v", sendTimeout)
	}
	return errors.New("the receiver hung up, or did not answer in HTTP; check the URL's scheme and port")
}
