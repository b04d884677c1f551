package release

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

// admin calls one node with an admin's key, and fails the test on any answer that it did not expect.
type admin struct {
	t        *testing.T
	url, key string
	client   *client.Client
	// via carries every request but the client's. It is direct if it is nil.
	via *http.Transport
}

func adminOf(t *testing.T, n *harness.Node, key string) *admin {
	a := &admin{t: t, url: n.URL}
	a.useKey(key)
	return a
}

func (a *admin) useKey(key string) {
	a.key = strings.TrimSpace(key)
	a.client = must(client.New(client.Config{URLs: []string{a.url}, Key: a.key}))
	a.t.Cleanup(a.client.Close)
}

// call sends "METHOD PATH" with the node's key, and headers given as names and values.
func (a *admin) call(line, body string, status int, headers ...string) harness.Reply {
	a.t.Helper()
	reply, err := a.try(line, body, status, headers...)
	check(a.t, err)
	return reply
}

// try is call for an answer that may be another one at first.
func (a *admin) try(line, body string, status int, headers ...string) (harness.Reply, error) {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequest(method, a.url+path, strings.NewReader(body)))
	request.Header.Set("X-Api-Key", a.key)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return send(cmp.Or(a.via, direct), request, status)
}

// awaitReply waits until the answer to a GET of a path under /api/v1 is as wanted, and returns it.
func awaitReply[T any](a *admin, path string, wanted func(T) bool) (value T) {
	a.t.Helper()
	check(a.t, harness.Eventually(func() error {
		reply, err := a.try("GET /api/v1/"+path, "", http.StatusOK)
		if err != nil {
			return err
		}
		if value = as[T](reply); !wanted(value) {
			return fmt.Errorf("%s is still %s", path, reply.Body)
		}
		return nil
	}))
	return value
}

func as[T any](reply harness.Reply) (value T) {
	if err := json.Unmarshal(reply.Body, &value); err != nil {
		panic(err)
	}
	return value
}

// create returns the code of the link.
func (a *admin) create(r repeat) string {
	a.t.Helper()
	reply := a.call("POST /api/v1/links", r.Body, cmp.Or(r.Status, http.StatusCreated), "Idempotency-Key", r.IdempotencyKey)
	return parse(reply.Body).(map[string]any)["short_code"].(string)
}

func (a *admin) get(path string) any { return parse(a.call("GET "+path, "", http.StatusOK).Body) }

func (a *admin) backup() []byte {
	var file bytes.Buffer
	check(a.t, a.client.Backup(a.t.Context(), &file))
	return file.Bytes()
}

func (a *admin) backupWithVisits() []byte {
	var file bytes.Buffer
	check(a.t, a.client.BackupWithVisits(a.t.Context(), &file))
	return file.Bytes()
}

func (a *admin) restore(file []byte) {
	must(a.client.Restore(a.t.Context(), bytes.NewReader(file), int64(len(file)), func(api.RestoreProgress) {}))
}
