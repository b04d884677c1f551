package counts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// writeMMDB writes an IPv4 database: 0.0.0.0/2 is in NL, in MaxMind's layout; 64.0.0.0/2 is in JP, in IPinfo's; and
// nothing is known of the rest.
func writeMMDB(t testing.TB) string {
	text := func(s string) []byte { return append([]byte{0x40 | byte(len(s))}, s...) }
	number := func(n byte) []byte { return []byte{0xa1, n} }
	object := func(pairs ...[]byte) []byte {
		return append([]byte{0xe0 | byte(len(pairs)/2)}, slices.Concat(pairs...)...)
	}
	nl := object(text("country"), object(text("iso_code"), text("NL")))
	jp := object(text("country"), text("Japan"), text("country_code"), text("JP"))
	// A record is a node's number, or the count of nodes for nothing, or that plus 16 plus an offset in the data.
	const nodes, data = 2, 2 + 16
	tree := []byte{0, 0, 1, 0, 0, nodes, 0, 0, data, 0, 0, data + byte(len(nl))}
	file := slices.Concat(tree, make([]byte, 16), nl, jp, []byte("\xab\xcd\xefMaxMind.com"), object(
		text("binary_format_major_version"), number(2), text("ip_version"), number(4),
		text("node_count"), number(nodes), text("record_size"), number(24),
	))
	path := filepath.Join(t.TempDir(), "countries.mmdb")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadFilesAreNamed(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "no", "file")
	for want, c := range map[string]Config{
		"--geoip: open " + missing:            {GeoIP: missing},
		"country_test.go is not an MMDB file": {GeoIP: "country_test.go"},
		"--visit-log: open " + missing:        {VisitLog: missing},
	} {
		if _, err := Start(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
