package admission

import (
	"context"
	"io"
)

const (
	// copies is how many times its own size a body or a reply takes, while it is decoded, checked and encoded again.
	copies = 6
	// freeBytes is the memory that a request may take without asking, so that an ordinary create never waits for any.
	freeBytes = 48 << 10
	// bytesPerToken is how much of a body costs one rate token.
	bytesPerToken = 16 << 10
	// strangers is the user whose share of memory all unidentified callers have together, since addresses are cheap.
	strangers = "(no key)"
)

// reservation is the memory of one request.
type reservation struct {
	// body and reply are the most that the request has needed for each.
	body, reply int
	// held is what it has taken from the pool, under the name holder.
	held   int
	holder string
	// stream is set by Stream, and streamCopies then stands in for copies.
	stream       bool
	streamCopies int
}

// grow raises one of the request's two needs, and takes what is missing from the pool. A request never takes more than
// a user's share, since it could not be admitted otherwise. The caller holds r.mu.
func (r *request) grow(ctx context.Context, need *int, to int) error {
	if to <= *need {
		return nil
	}
	total := r.body + r.reply - *need + to
	if missing := min(total, memoryShare) - r.held; total > freeBytes && missing > 0 {
		if r.held == 0 {
			if r.holder = r.user; r.spend == nil {
				r.holder = strangers
			}
		}
		if err := r.node.pools[memory].acquire(ctx, r.holder, whole(missing)); err != nil {
			return err
		}
		r.held += missing
	}
	*need = to
	return nil
}

func (r *request) releaseMemory() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held > 0 {
		r.node.pools[memory].release(r.holder, r.held)
	}
	r.reservation = reservation{}
}

// Reply takes the memory to make a reply from so many bytes of records, and keeps it until the request ends. A request
// that streams calls it for each page, and holds enough for its largest.
func Reply(ctx context.Context, size int) error { return Hold(ctx, size*copies) }

// Hold is Reply for a request that knows how many bytes its work takes.
func Hold(ctx context.Context, bytes int) error {
	r := requestOf(ctx)
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.grow(ctx, &r.reply, bytes)
}

// Stream says that the request's body is a file that is not decoded all at once. It takes only so many times its size,
// which is 0 if it goes to disk, and its bytes cost no tokens. Call Stream before reading the body.
func Stream(ctx context.Context, copies int) {
	if r := requestOf(ctx); r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.stream, r.streamCopies = true, copies
	}
}

// Meter returns a request's body, made to take memory and tokens as it is read. The first Read takes the memory for the
// whole length, so a refusal comes before the upload. If the length is unknown (-1), each Read takes some more.
func Meter(ctx context.Context, body io.ReadCloser, length int64) io.ReadCloser {
	r := requestOf(ctx)
	if r == nil {
		return body
	}
	return &meteredBody{ReadCloser: body, ctx: ctx, request: r, length: int(min(length, memoryShare))}
}

type meteredBody struct {
	io.ReadCloser
	ctx          context.Context
	request      *request
	length, read int
}

func (b *meteredBody) Read(into []byte) (int, error) {
	stream, err := b.reserve()
	if err != nil {
		return 0, err
	}
	n, err := b.ReadCloser.Read(into)
	if b.read += n; !stream {
		Charge(b.ctx, float64(n)/bytesPerToken)
	}
	return n, err
}

func (b *meteredBody) reserve() (stream bool, _ error) {
	r := b.request
	r.mu.Lock()
	defer r.mu.Unlock()
	factor := copies
	if r.stream {
		factor = r.streamCopies
	}
	return r.stream, r.grow(b.ctx, &r.body, max(b.length, b.read)*factor)
}
