package release

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/node"
	"github.com/punt/punt/rpc/api"
)

func TestEveryFormatOpens(t *testing.T) {
	t.Parallel()
	for format := 1; format <= store.Format; format++ {
		fixture := fmt.Sprint("testdata/format", format)
		var want expected
		check(t, json.Unmarshal([]byte(read(fixture, expectedFile)), &want))
		archive := must(zip.OpenReader(fixture + "/" + dataFile))
		dir := t.TempDir()
		check(t, os.CopyFS(dir, archive))
		check(t, archive.Close())
		adminKey := read(dir, "admin.key")

		t.Run(fmt.Sprint("data directory ", format), func(t *testing.T) {
			n := startLone(t, node.Config{DataDir: dir, Clock: clockAt(want.Now)})
			n.holds(want)
			if got := n.nextCode(); got != want.NextCode {
				t.Errorf("the next code is %s, want %s", got, want.NextCode)
			}
		})
		t.Run(fmt.Sprint("backup ", format), func(t *testing.T) {
			file := []byte(read(fixture, backupFile))
			if got := named(frames(t, file)); !covers(got, want.Frames) {
				t.Errorf("the file reads as %v", got)
			}
			// A restore keeps the cluster's own admin, which matches the fixture's if it is made at the same time.
			clock := clockAt(founded)
			n := startLone(t, node.Config{DataDir: t.TempDir(), Clock: clock, Groups: 1})
			clock.now.Store(want.Now.UnixNano())
			own := must(n.admin.Keys(t.Context())).Keys[0].ID
			must(n.admin.Restore(t.Context(), bytes.NewReader(file), int64(len(file)), func(api.RestoreProgress) {}))
			n.call("DELETE /api/v1/keys/"+own, "", http.StatusNoContent)
			n.useKey(adminKey)
			n.holds(want)
		})
	}
}

// holds checks each record of a fixture, what the API makes of it, and that it still has its effect.
func (n *lone) holds(want expected) {
	t := n.t
	got := named(frames(t, n.backup()))
	// A header describes its own file, and the settings in it are among the replies.
	for _, frame := range want.Frames[1:] {
		if !slices.ContainsFunc(got, func(g any) bool { return covers(g, frame) }) {
			t.Errorf("this is lost or changed: %v", frame)
		}
	}
	for path, reply := range want.Replies {
		if got := n.get("/api/v1/" + path); !covers(got, reply) {
			t.Errorf("%s:\n got %v\nwant %v", path, got, reply)
		}
	}

	n.relax()
	for _, r := range want.Repeats {
		if got := n.create(r); got != r.Code {
			t.Errorf("repeating %+v gives %s", r, got)
		}
	}
	for _, name := range halves {
		n.call("POST /"+name+"-edited", "password="+url.QueryEscape(password), http.StatusSeeOther, "Content-Type", "application/x-www-form-urlencoded")
		n.call("POST /api/v1/users", `{"name": "`+name+`-retired"}`, http.StatusConflict)
		for kind, status := range map[string]int{"deleted": http.StatusConflict, "expired": http.StatusConflict, "freed": http.StatusCreated} {
			n.call("POST /api/v1/links", `{"long_url": "`+target+`", "short_code": "`+name+"-"+kind+`"}`, status)
		}
		n.call("GET /"+name+"-limited", "", http.StatusFound, "User-Agent", firefox)
		n.call("GET /"+name+"-limited", "", http.StatusNotFound, "User-Agent", firefox)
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

// A field that is added to a record fails this test until the generator fills it in.
func TestTheNewestFixtureFillsEveryField(t *testing.T) {
	filled := map[protoreflect.FullName]bool{
		// No backup has these.
		"punt.fsm.Link.intent": true, "punt.fsm.Record.mark": true,
	}
	var note func(m protoreflect.Message)
	note = func(m protoreflect.Message) {
		for i, fields := 0, m.Descriptor().Fields(); i < fields.Len(); i++ {
			field := fields.Get(i)
			filled[field.FullName()] = filled[field.FullName()] || m.Has(field)
			switch {
			case field.Message() == nil || !m.Has(field):
			case field.IsList():
				for j, list := 0, m.Get(field).List(); j < list.Len(); j++ {
					note(list.Get(j).Message())
				}
			default:
				note(m.Get(field).Message())
			}
		}
	}
	for _, frame := range frames(t, []byte(read(fmt.Sprint("testdata/format", store.Format), backupFile))) {
		note(frame.ProtoReflect())
	}
	for _, name := range slices.Sorted(maps.Keys(filled)) {
		if !filled[name] {
			t.Errorf("no record has %s", name)
		}
	}
}
