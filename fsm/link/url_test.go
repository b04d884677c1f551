package link

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestTargetsAreStoredAsABrowserReadsThem(t *testing.T) {
	for raw, want := range map[string]string{
		" \uFEFFhttps://e.example/a\r\n": "https://e.example/a",
		"https://e.example:443/a/../b":   "https://e.example/b",
		`https:\\e.example\a`:            "https://e.example/a",
		"http://0x7f.1/":                 "http://127.0.0.1/",
		"https://e.example/?#":           "https://e.example/?#",
	} {
		if got, err := NormalizeURL(raw); got != want {
			t.Errorf("NormalizeURL(%q) = %q, %v; want %q", raw, got, err, want)
		}
	}
}

func TestRefusedTargetsGetTheirReason(t *testing.T) {
	for raw, reason := range map[string]string{
		" ":                                      "is empty",
		"localhost:8080/a":                       "no scheme",
		"mailto:a@e.example":                     `the scheme "mailto"`,
		"https://:80/":                           "no host",
		"https://e.example:65536/":               "port",
		"https://e example/":                     "neither a valid domain name",
		"https://e.example/\xff":                 "UTF-8",
		"https://e.example/\x00":                 "control character",
		"https://:secret@e.example/":             "user name or password",
		"https://" + strings.Repeat("@", 16_000): "authority",
		"https://e.example/" + strings.Repeat("a", MaxURLBytes): "the limit is 32768",
		"https://e.example/" + strings.Repeat("ü", 6000):        "once percent-encoded",
	} {
		if got, err := NormalizeURL(raw); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("NormalizeURL(%.40q) = %.40q, %v; want a refusal with %q", raw, got, err, reason)
		}
	}
}

func TestForwardQuery(t *testing.T) {
	for _, c := range [][3]string{
		{"/p#top", "", "/p#top"},
		{"/p", "b=2", "/p?b=2"},
		{"/p?", "b=2", "/p?b=2"},
		{"/p?a=1&", "b", "/p?a=1&b"},
		{"/p#a?b", "c", "/p?c#a?b"},
		{"/p?a=1", "a=%zz+ü", "/p?a=1&a=%zz+ü"},
		{"/p", "a\r\nb #c", "/p?a%0D%0Ab%20%23c"},
	} {
		const site = "https://e.example"
		if got := ForwardQuery(site+c[0], c[1]); got != site+c[2] {
			t.Errorf("%q with the query %q gave %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

// FuzzURL checks that whatever is accepted is safe in a Location header, and is the same when imported again.
func FuzzURL(f *testing.F) {
	for _, seed := range []string{
		"https://bücher.example/größe?ü=1#ä", "HTTP://[::1]:80/a/./%2e%2E/b", `http:\\0x7f.1\^|`, "https://a@b/", "http://xn--a.%41./ ?'#`",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		stored, err := NormalizeURL(raw)
		if err != nil {
			return
		}
		if again, err := NormalizeURL(stored); again != stored {
			t.Errorf("%q became %q and then %q: %v", raw, stored, again, err)
		}
		authority, _ := Split(stored)
		web := strings.HasPrefix(stored, "http://") || strings.HasPrefix(stored, "https://")
		unsafe := strings.ContainsFunc(stored, func(r rune) bool { return r <= ' ' || r > '~' })
		if !web || unsafe || authority == "" || strings.ContainsAny(authority, `@?#\%`) {
			t.Errorf("%q became %q", raw, stored)
		}
	})
}

// outsideData reads a file of cases that is kept beside the repository.
func outsideData(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("../../../shared/data/" + name)
	if os.IsNotExist(err) {
		t.Skipf("%s is not beside this checkout", name)
	} else if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestWebPlatformCases(t *testing.T) {
	var cases []struct{ Input, Href string }
	if err := json.Unmarshal(outsideData(t, "whatwg-urls.json"), &cases); err != nil || len(cases) == 0 {
		t.Fatalf("read %d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		if got, err := NormalizeURL(c.Input); got != c.Href {
			t.Errorf("NormalizeURL(%q) = %q, %v; want %q", c.Input, got, err, c.Href)
		}
	}
}

func TestRealURLsAreAcceptedAndStable(t *testing.T) {
	for line := range strings.Lines(string(outsideData(t, "real-urls.txt"))) {
		once, err := NormalizeURL(line)
		if twice, _ := NormalizeURL(once); err != nil || twice != once {
			t.Errorf("%q became %q and then %q: %v", line, once, twice, err)
		}
	}
}
