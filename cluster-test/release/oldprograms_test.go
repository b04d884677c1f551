package release

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
)

// newCluster returns a node of this release that is a cluster by itself, at format 2.
func newCluster(t *testing.T) (*harness.Cluster, *harness.Node) {
	c := harness.Start(t, harness.Options{Nodes: 1, Groups: 1})
	check(t, c.AtFormat(2))
	return c, c.Node(0)
}

func TestOldGoClient(t *testing.T) {
	slow(t)
	program := harness.BuildOnFirstRelease(t, "testdata/oldclient/main.go")
	_, n := newCluster(t)
	empty, other := newCluster(t)
	if out := output(t, n.Run(program, other.URL, empty.Key)); out != "done" {
		t.Errorf("the program printed %q", out)
	}
}

func TestOldCommands(t *testing.T) {
	slow(t)
	old, dir := harness.FirstPunt(t), t.TempDir()
	punt := func(n *harness.Node, line string) string {
		t.Helper()
		cmd := n.Run(old, strings.Fields(line)...)
		cmd.Dir = dir
		return output(t, cmd)
	}
	c, n := newCluster(t)
	check(t, os.WriteFile(filepath.Join(dir, "in.csv"), []byte("short_code,long_url,visits\nimported,"+target+",40\n"), 0o600))
	for _, step := range []struct{ line, prints string }{
		{"status --wait 60s", "n0"},
		{"node list", "n0"},
		{"user create press --role creator --namespace news", "press"},
		{"user edit press --role editor", "editor"},
		{"user get press", "editor"},
		{"user create leaver", "leaver"},
		{"user delete leaver", ""},
		{"user list", "press"},
		{"key create press", "punt_"},
		{"key create admin --peer " + n.Advertise + " --secret-file " + c.SecretFile, "punt_"},
		{"key list", "press"},
		{"domain add go.example", "go.example"},
		{"domain edit go.example --root-redirect " + target, target},
		{"domain get go.example", target},
		{"domain add gone.example", "gone.example"},
		{"domain delete gone.example", ""},
		{"domain list", "go.example"},
		{"settings set base_url=https://s.example blocked_hosts=blocked.example", ""},
		{"settings get blocked_hosts", "blocked.example"},
		{"shorten --code launch --tag press --ttl 14d " + target, "https://s.example/launch"},
		{"shorten --code launch --domain go.example " + target, "go.example/launch"},
		{"shorten --code gone " + target, "/gone"},
		{"link edit launch --long-url https://example.com/v2", "https://example.com/v2"},
		{"link get launch --json", "https://example.com/v2"},
		{"link list --tag press", "launch"},
		{"link delete gone", ""},
		{"link qr launch -o launch.svg", ""},
		{"import in.csv", ""},
		{"link stats imported", "40"},
		{"link top --window all", "imported"},
		{"group add", "2"},
		{"status --wait 60s", "n0"},
		{"group remove 2", ""},
		{"status --wait 60s", "n0"},
		{"group list", "meta"},
		{"backup links.punt", ""},
		{"restore --check links.punt", ""},
	} {
		if out := punt(n, step.line); !strings.Contains(out, step.prints) {
			t.Errorf("punt %s did not print %q:\n%s", step.line, step.prints, out)
		}
	}
	if !strings.Contains(read(dir, "launch.svg"), "<svg") {
		t.Error("the QR code is no SVG")
	}

	export := func(n *harness.Node) []string { return slices.Sorted(strings.SplitSeq(punt(n, "export"), "\n")) }
	want := export(n)
	if len(want) != 4 {
		t.Fatalf("the export is not a header and three links: %q", want)
	}
	// The visit comes after the export, since the backup does not count it.
	check(t, n.Redirects("launch", "https://example.com/v2"))
	_, restored := newCluster(t)
	punt(restored, "restore links.punt")
	if got := export(restored); !slices.Equal(got, want) {
		t.Errorf("after a restore:\n got %q\nwant %q", got, want)
	}
	if keys := punt(restored, "key list"); !strings.Contains(keys, "press") {
		t.Errorf("the restore lost a key:\n%s", keys)
	}

	_, imported := newCluster(t)
	check(t, os.WriteFile(filepath.Join(dir, "out.jsonl"), []byte(punt(n, "export --json")), 0o600))
	for _, line := range []string{"settings set base_url=https://s.example", "domain add go.example", "import out.jsonl"} {
		punt(imported, line)
	}
	check(t, imported.Redirects("launch", "https://example.com/v2"))
	if got := export(imported); len(got) != len(want) {
		t.Errorf("after an import:\n got %q\nwant %q", got, want)
	}
}
