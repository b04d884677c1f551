package release

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"testing"

	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/node"
)

// released is the newest format that a release has written. A format gets its fixture when it is released, since until
// then it may change. Only store.Format may be without one.
const released = 2

func TestEveryFormatOpens(t *testing.T) {
	t.Parallel()
	if fixtures := must(filepath.Glob("testdata/format*")); len(fixtures) != released || store.Format > released+1 {
		t.Fatalf("format %d is the last released, and %d the newest, but the fixtures are %v", released, store.Format, fixtures)
	}
	for format := 1; format <= released; format++ {
		fixture, want := readFixture(t, format)
		run := func(name string, test func(t *testing.T, dir string, clock *stillClock)) {
			t.Run(fmt.Sprint(name, " ", format), func(t *testing.T) {
				t.Parallel()
				test(t, unzip(t, fixture), clockAt(want.Now))
			})
		}
		run("data directory", func(t *testing.T, dir string, clock *stillClock) {
			n := startLone(t, node.Config{DataDir: dir, Clock: clock, WebhookAllow: loopback})
			n.gives(want.Local)
			n.holds(want)
			if got := n.nextCode(); got != want.NextCode {
				t.Errorf("the next code is %s, want %s", got, want.NextCode)
			}
			if format >= 2 {
				n.obeysLocalRecords(want)
				n.obeysFormat2(want)
				n.ages(clock, want)
			}
		})
		run("backup", func(t *testing.T, dir string, clock *stillClock) {
			file := []byte(read(fixture, backupFile))
			if got := named(frames(t, file)); !covers(got, want.Frames) {
				t.Errorf("the file reads as %v", got)
			}
			// A restore keeps the cluster's own admin, which matches the fixture's if it is made at the same time.
			clock.now.Store(founded.UnixNano())
			n := startLone(t, node.Config{DataDir: t.TempDir(), Clock: clock, Groups: 1})
			clock.now.Store(want.Now.UnixNano())
			own := must(n.client.Keys(t.Context())).Keys[0].ID
			n.restore(file)
			n.call("DELETE /api/v1/keys/"+own, "", http.StatusNoContent)
			n.useKey(read(dir, "admin.key"))
			n.holds(want)
			if format >= 2 {
				n.obeysFormat2(want)
				n.ages(clock, want)
			}
		})
		if format >= 2 {
			run("unexported records", func(t *testing.T, dir string, clock *stillClock) {
				check(t, startLone(t, node.Config{DataDir: dir, Clock: clock}).Close())
				keeps(t, named(unexported(t, dir)), want.Unexported)
			})
			run("certificates", servesCertificates)
		}
	}
}

// keeps checks that each wanted record is among those that were read.
func keeps(t *testing.T, got, want []any) {
	for _, record := range want {
		if !slices.ContainsFunc(got, func(g any) bool { return covers(g, record) }) {
			t.Errorf("this is lost or changed: %v", record)
		}
	}
}

// gives checks the API's answer for each path.
func (a *admin) gives(replies map[string]any) {
	for path, reply := range replies {
		if got := a.get("/api/v1/" + path); !covers(got, reply) {
			a.t.Errorf("%s:\n got %v\nwant %v", path, got, reply)
		}
	}
}

// holds checks each record of a fixture, what the API makes of it, and that it still has its effect.
func (a *admin) holds(want expected) {
	t := a.t
	// A header describes its own file, and the settings in it are among the replies.
	keeps(t, named(frames(t, a.backup())), want.Frames[1:])
	a.gives(want.Replies)

	a.relax()
	for _, r := range want.Repeats {
		if got := a.create(r); got != r.Code {
			t.Errorf("repeating %+v gives %s", r, got)
		}
	}
	for _, name := range halves {
		a.call("POST /"+name+"-edited", "password="+url.QueryEscape(password), http.StatusSeeOther, "Content-Type", "application/x-www-form-urlencoded")
		a.call("POST /api/v1/users", `{"name": "`+name+`-retired"}`, http.StatusConflict)
		for kind, status := range map[string]int{"deleted": http.StatusConflict, "expired": http.StatusConflict, "freed": http.StatusCreated} {
			a.call("POST /api/v1/links", `{"long_url": "`+target+`", "short_code": "`+name+"-"+kind+`"}`, status)
		}
		a.call("GET /"+name+"-limited", "", http.StatusFound, "User-Agent", firefox)
		a.call("GET /"+name+"-limited", "", http.StatusNotFound, "User-Agent", firefox)
	}
}

// covers reports whether two JSON values are equal, but for fields that only the first has: a later release may add some.
func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if !covers(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := got.([]any)
		return slices.EqualFunc(items, want, covers)
	}
	return got == want
}
