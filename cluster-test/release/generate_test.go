package release

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/node"
	"github.com/punt/punt/rpc/api"
)

var write = flag.Bool("write", false, "write the fixture of the current format, in place of any that is there")

const (
	password = "open sesame"
	firefox  = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
	plain    = `{"long_url": "` + target + `"}`

	created, ok, gone = http.StatusCreated, http.StatusOK, http.StatusNoContent
)

var founded = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

// Every kind of record is written twice. One is in the stores, and the other is only in the logs, as after a power cut.
var halves = []string{"stored", "logged"}

// TestWriteFixture is `make fixture`.
func TestWriteFixture(t *testing.T) {
	if !*write {
		t.Skip("`make fixture` runs it")
	}
	g := newGenerator(t)
	g.start()
	g.makePast()
	g.writeHalf(halves[0])
	check(t, harness.Eventually(func() error {
		scrape := string(g.call("GET /-/metrics", "", http.StatusOK).Body)
		if slices.Contains(find(t, scrape, `^punt_replica_snapshot_index\S* (.*)`), "0") {
			return errors.New("a replica has no snapshot")
		}
		return nil
	}))
	g.workOutside(halves[0])
	dir, stored := g.config.DataDir, t.TempDir()
	check(t, os.CopyFS(stored, os.DirFS(dir)))

	// The second half falls on the next day, so that the logs have a change of salts.
	g.clock.pass(15 * time.Minute)
	g.config.SnapshotEvery = 1 << 30
	g.start()
	g.call("PATCH /api/v1/settings", `{"code_length": null, "redirect_status": null, "default_ttl": null}`, http.StatusOK)
	g.relax()
	g.writeHalf(halves[1])
	file, want := g.backupWithVisits(), &g.want
	want.Now, want.Frames = g.clock.Now().UTC(), named(frames(t, file))
	want.Replies, want.Local = g.replies(), g.localReplies()
	g.workOutside(halves[1])

	cutBeforeRelease(t, dir)
	for _, path := range []string{"groups/0/store", "groups/1/store"} {
		check(t, os.RemoveAll(filepath.Join(dir, path)))
		check(t, os.CopyFS(filepath.Join(dir, path), os.DirFS(filepath.Join(stored, path))))
	}
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	check(t, archive.AddFS(os.DirFS(dir)))
	check(t, archive.Close())
	g.start()
	check(t, g.Close())
	want.Unexported = named(unexported(t, dir))
	g.start()
	g.relax()
	want.NextCode = g.nextCode()

	out := fmt.Sprint("testdata/format", store.Format)
	check(t, os.MkdirAll(out, 0o755))
	for name, contents := range map[string][]byte{
		dataFile: zipped.Bytes(), backupFile: file, expectedFile: append(layOut(must(json.Marshal(want)), "\n"), '\n'),
	} {
		check(t, os.WriteFile(filepath.Join(out, name), contents, 0o644))
	}
}

// generator is the node that writes a fixture, through all its restarts.
type generator struct {
	*lone
	config node.Config
	clock  *stillClock
	logs   *logWatcher
	// guest is the peer address of the nodes that join for a moment.
	guest   string
	outside *outside
	want    expected
}

func newGenerator(t *testing.T) *generator {
	g := &generator{lone: &lone{admin: &admin{t: t}}, clock: clockAt(founded), logs: &logWatcher{}, guest: freeAddress(t)}
	g.outside, g.want.Secrets = startOutside(t, g.clock, g.logs), map[string]string{}
	g.config = node.Config{
		DataDir: t.TempDir(), Clock: g.clock, Groups: 1, BaseURL: "https://go.example.com", SnapshotEvery: 4,
		WebhookAllow: loopback, Dial: dialOnly(g.guest), OpenLog: g.logs.open,
	}
	return g
}

func (g *generator) start() { g.lone = startLone(g.t, g.config) }

// writeHalf writes every kind of record that needs no restart, with this name in each.
func (g *generator) writeHalf(name string) {
	g.want.Repeats = append(g.want.Repeats, g.populate(name, g.clock.tick)...)
	s := script{g.admin, name, g.clock.tick}
	g.writeAccounts(s)
	g.writeLinks(s)
	g.writeWebhook(s)
	if name == halves[0] {
		g.crowd()
	}
	g.fold(s)
	g.removeGroupAndNode(s)
	if name == halves[1] {
		must(g.client.AddGroup(g.t.Context()))
		g.settle()
		s.do("PATCH /api/v1/webhooks/"+g.want.Secrets["late webhook"], `{"paused": true}`, http.StatusOK)
	}
	s.do("POST /api/v1/cluster/groups/1/leader", `{"node": "fixture"}`, gone)
	s.do("POST /api/v1/cluster/verify", "", ok)
	g.leaveUnfolded(s)
	s.do("PATCH /api/v1/settings", `{"code_length": 8, "redirect_status": 307, "default_ttl": "400d", "recycle_after": "30d",
		"stale_redirects": true, "anonymous_create": true, "blocked_hosts": ["blocked.example", "example.com/blocked"], "check_targets": true,
		"root_redirect": "https://example.com/root", "not_found_redirect": "https://example.com/lost",
		"trash_retention": "45d", "visit_retention": "60d", "visit_storage": "1GiB", "directory": true, "ignore_case": true, "scheme": "https",
		"files": {"robots.txt": "# NAME"}, "cors_origins": ["https://NAME.example"]}`, http.StatusOK)
	// A node stores the keys' uses some seconds late, and would otherwise do so after the replies have been read.
	used := g.key + g.want.Secrets[name+" member's key"] + g.want.Secrets[name+" expiring key"]
	awaitReply(g.admin, "keys", func(list api.KeyList) bool {
		return !slices.ContainsFunc(list.Keys, func(key api.Key) bool {
			return strings.Contains(used, key.ID) && (key.LastUsedAt == nil || g.clock.Now().Sub(*key.LastUsedAt) > time.Hour)
		})
	})
}

// layOut puts each field of a JSON object on a line, and so each item of a field. That keeps a record to one line.
func layOut(value json.RawMessage, newline string) []byte {
	var lines []string
	var items []json.RawMessage
	var fields map[string]json.RawMessage
	switch inner := newline + "\t"; {
	case len(newline) > 2:
	case json.Unmarshal(value, &items) == nil:
		for _, item := range items {
			lines = append(lines, inner+string(layOut(item, inner)))
		}
	case json.Unmarshal(value, &fields) == nil:
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			lines = append(lines, fmt.Sprintf("%s%q: %s", inner, name, layOut(fields[name], inner)))
		}
	}
	if lines == nil {
		return value
	}
	return fmt.Appendf(nil, "%c%s%s%c", value[0], strings.Join(lines, ","), newline, value[len(value)-1])
}

// script sends the requests of one half. It puts the half's name in place of NAME, and calls tick before each request.
type script struct {
	*admin
	name string
	tick func()
}

func (s script) do(line, body string, status int, headers ...string) harness.Reply {
	s.t.Helper()
	s.tick()
	return s.call(strings.ReplaceAll(line, "NAME", s.name), strings.ReplaceAll(body, "NAME", s.name), status, headers...)
}

// relax turns off the two settings of a fixture that would have a node call each target, and hide each 404.
func (a *admin) relax() {
	a.call("PATCH /api/v1/settings", `{"check_targets": false, "not_found_redirect": null}`, http.StatusOK)
}

// nextCode depends on the cluster's key and counter. It is of the length that populate used, which no other check takes.
func (a *admin) nextCode() string {
	return a.create(repeat{Body: `{"long_url": "` + target + `", "code_length": 7}`})
}

// populate writes every kind of record of format 1, with this name in each, and returns the creates that left claims.
// It calls tick before each request.
func (a *admin) populate(name string, tick func()) []repeat {
	do := script{a, name, tick}.do
	do("POST /api/v1/domains", `{"host": "NAME.example", "root_redirect": "https://example.com/a", "not_found_redirect": "https://example.com/b"}`, created)
	do("POST /api/v1/domains", `{"host": "gone.example"}`, created)
	do("DELETE /api/v1/domains/gone.example", "", gone)
	do("POST /api/v1/users", `{"name": "NAME", "role": "creator", "rate": 2.5, "namespaces": ["NAME"], "domains": ["NAME.example"]}`, created)
	do("POST /api/v1/keys", `{"user": "NAME"}`, created)
	do("POST /api/v1/users", `{"name": "NAME-retired"}`, created)
	do("POST /api/v1/keys", `{"user": "NAME-retired"}`, created)
	do("DELETE /api/v1/users/NAME-retired", "", gone)

	do("POST /api/v1/links", `{"long_url": "https://example.com/ü?a=1#b", "short_code": "NAME/café", "domain": "NAME.example",
		"user": "NAME", "title": "Café ☕", "tags": ["NAME", "all"], "redirect_status": 308, "forward_query": true,
		"cache_seconds": 60, "starts_at": "2026-06-01T00:00:00Z", "expires_at": "2037-01-01T00:00:00Z"}`, created)
	for _, kind := range []string{"edited", "deleted", "freed", "visited"} {
		do("POST /api/v1/links", `{"long_url": "`+target+`", "short_code": "NAME-`+kind+`"}`, created)
	}
	do("PATCH /api/v1/links/NAME-edited", `{"long_url": "https://example.com/edited", "password": "`+password+`"}`, ok)
	do("DELETE /api/v1/links/NAME-deleted", "", gone)
	do("DELETE /api/v1/links/NAME-freed?release=true", "", gone)
	do("POST /api/v1/links", `{"long_url": "`+target+`", "short_code": "NAME-expired", "ttl": "1s"}`, created)
	do("POST /api/v1/links", `{"long_url": "`+target+`", "short_code": "NAME-limited", "max_visits": 2}`, created)
	imported := do("POST /api/v1/import", `{"long_url": "`+target+`", "key": "NAME", "created_at": "1971-02-05T09:18:00Z", "visits": 40, "bots": 2}`, ok)
	if as[api.ImportReply](imported).Added != 1 {
		a.t.Fatalf("the import added nothing: %s", imported.Body)
	}
	repeats := []repeat{{IdempotencyKey: name, Body: plain}, {Body: `{"long_url": "` + target + name + `", "reuse": true}`}}
	for i, again := range []int{created, ok} {
		repeats[i].Code, repeats[i].Status = a.create(repeats[i]), again
	}

	do("GET /NAME-limited", "", http.StatusFound, "User-Agent", firefox)
	do("GET /NAME-visited", "", http.StatusFound, "User-Agent", "Googlebot/2.1")
	do("GET /NAME-visited", "", http.StatusFound, "User-Agent", firefox, "Referer", "https://news.example/", "X-Forwarded-For", "10.1.2.3")
	a.awaitVisits(name+"-limited", 1)
	a.awaitVisits(name+"-visited", 1)
	return repeats
}

// crowd gives a link more referrers than it keeps, so that one displaces another.
func (a *admin) crowd() {
	const referrers = 51
	code := a.create(repeat{Body: plain})
	for i := range referrers {
		a.call("GET /"+code, "", http.StatusFound, "User-Agent", firefox, "Referer", fmt.Sprintf("https://r%d.example/", i))
	}
	a.awaitVisits(code, referrers)
}

// awaitVisits asks the series, since a link with max_visits shows a visit before its counts have it.
func (a *admin) awaitVisits(code string, visits float64) {
	check(a.t, harness.Eventually(func() error {
		if stats := a.get("/api/v1/stats/" + code).(map[string]any); stats["last_hour"] != visits {
			return fmt.Errorf("want %v visits in %v", visits, stats)
		}
		return nil
	}))
}

// replies reads every record that a backup holds, and through every index.
func (g *generator) replies() map[string]any {
	replies := g.getAll("links?limit=1000", "links?deleted=true", "users", "keys", "domains", "teams", "settings", "tags", "visits?limit=1000")
	for _, key := range replies["keys"].(map[string]any)["keys"].([]any) {
		delete(key.(map[string]any), "readable") // A restored key is not.
	}
	for _, by := range []string{"link", "tag", "hour", "day", "referrer", "device", "os", "browser", "country", "rule"} {
		maps.Copy(replies, g.getAll("report?by="+by))
	}
	indexed := []string{"links?tag=all", "top?window=hour&limit=100", "top?window=day&limit=100", "top?window=all&limit=100"}
	minutes := "?step=minute&from=" + g.clock.Now().Add(-30*time.Minute).UTC().Format(time.RFC3339)
	for _, name := range halves {
		maps.Copy(replies, g.getAll("history/"+name+"-history", "history/"+name+"-trashed", "stats/"+name+"-visited"+minutes, "stats/"+name+"-counted"))
		indexed = append(indexed, "links?user="+name, "links?domain="+name+".example", "links?team="+name, "links?external_id="+name,
			"links?deleted=true&team="+name, "links?deleted=true&user="+name+"-member")
	}
	for path, reply := range g.getAll(indexed...) {
		replies[path] = shorten(reply)
	}
	return replies
}

// localReplies reads what no backup holds.
func (g *generator) localReplies() map[string]any {
	replies := g.getAll("webhooks", "keys", "events?type=link.visited&limit=5",
		"events?limit=1000&type=link.created,link.edited,link.deleted,user.*,key.*,team.*,domain.*,webhook.*,settings.edited")
	for path, reply := range replies {
		replies[path] = shorten(reply)
	}
	return replies
}

func (a *admin) getAll(paths ...string) map[string]any {
	replies := map[string]any{}
	for _, path := range paths {
		replies[path] = a.get("/api/v1/" + path)
	}
	return replies
}

// shorten leaves only a few fields of each link in a reply, for a link that other replies have in full.
func shorten(reply any) any {
	switch value := reply.(type) {
	case []any:
		for _, item := range value {
			shorten(item)
		}
	case map[string]any:
		_, isLink := value["long_url"]
		for name, field := range value {
			if shorten(field); isLink && !slices.Contains([]string{"id", "short_code", "version", "long_url", "visits"}, name) {
				delete(value, name)
			}
		}
	}
	return reply
}
