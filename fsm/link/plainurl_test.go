package link

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// agreesWithParser fails if a URL counts as plain although the parser would change or refuse it.
func agreesWithParser(t interface{ Fatalf(string, ...any) }, url string) (plain bool) {
	if !isPlainURL(url) {
		return false
	}
	if parsed, err := parseURL(url, nil); err != nil || parsed != url {
		t.Fatalf("%q counts as plain, but the parser gives %q, %v", url, parsed, err)
	}
	return true
}

func TestNoByteMakesAPlainURLDifferFromTheParsers(t *testing.T) {
	const url = "https://www.site-1.example/a/b?c=d#e"
	if !agreesWithParser(t, url) {
		t.Fatalf("%s does not count as plain", url)
	}
	for at := range len(url) + 1 {
		for c := range 256 {
			agreesWithParser(t, url[:at]+string([]byte{byte(c)})+url[at:])
			agreesWithParser(t, url[:at]+string([]byte{byte(c)}))
		}
	}
}

func TestPlainURLsAreThoseThatTheParserLeavesAlone(t *testing.T) {
	labels := rapid.SampledFrom([]string{"a", "com", "0x1", "12", "-", "a--b", "xn--", "xn--bcher-kva", "", "localhost", strings.Repeat("a", 70)})
	pieces := rapid.SampledFrom([]string{"/", "//", ".", "..", "%2e", "%2E", "%", "%zz", "%s", "?", "#", "a", "C:", "@", "&", "="})
	var plain int
	rapid.Check(t, func(t *rapid.T) {
		host := strings.Join(rapid.SliceOfN(labels, 1, 3).Draw(t, "labels"), ".")
		if agreesWithParser(t, "http://"+host+"/"+strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "pieces"), "")) {
			plain++
		}
	})
	if plain == 0 {
		t.Fatal("no URL was plain, so nothing was compared")
	}
}

func FuzzPlainURL(f *testing.F) {
	f.Add("https://www.site-1.example/a/b.html?c=d%20&e#f")
	f.Fuzz(func(t *testing.T, url string) { agreesWithParser(t, url) })
}
