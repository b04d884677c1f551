package linkstest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/punt/punt/rpc/api"
)

// Reply is what a node answered.
type Reply struct {
	Status  int
	Header  http.Header
	Body    string
	t       *testing.T
	request string
}

func (r Reply) String() string {
	_, text, isPage := strings.Cut(r.Body, "</style>")
	if !isPage {
		text = r.Body
	}
	return fmt.Sprintf("%s\ngot %d %.600s\n%.800s", r.request, r.Status, fmt.Sprint(r.Header), text)
}

// Want checks the status, and that the body has each of these texts.
func (r Reply) Want(status int, texts ...string) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Errorf("want %d from %v", status, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Body, text) {
			r.t.Errorf("want %q from %v", text, r)
		}
	}
	return r
}

// WantHeader checks a header, which must be absent if the value is "".
func (r Reply) WantHeader(name, value string) Reply {
	r.t.Helper()
	if r.Header.Get(name) != value {
		r.t.Errorf("want %s: %.200q from %v", name, value, r)
	}
	return r
}

// Without checks that a text is in neither the headers nor the body.
func (r Reply) Without(text string) Reply {
	r.t.Helper()
	if strings.Contains(fmt.Sprint(r.Header)+r.Body, text) {
		r.t.Errorf("want no %q from %v", text, r)
	}
	return r
}

// LeadsTo checks that the reply is an ordinary redirect.
func (r Reply) LeadsTo(target string) Reply {
	r.t.Helper()
	return r.Want(http.StatusFound).WantHeader("Location", target)
}

// Link reads the body as a link.
func (r Reply) Link() api.Link {
	r.t.Helper()
	return Decode[api.Link](r)
}

// Decode reads the body as JSON.
func Decode[T any](r Reply) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), &value); err != nil {
		r.t.Fatalf("%v in %v", err, r)
	}
	return value
}
