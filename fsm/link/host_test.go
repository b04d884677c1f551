package link

import (
	"strings"
	"testing"
)

func TestNormalizeHost(t *testing.T) {
	for raw, want := range map[string]string{
		" Go.Example. ": "go.example", "bücher.example": "xn--bcher-kva.example", "0x7f.1": "127.0.0.1", "[0::1]": "[::1]",
		"": "", "*.e.example": "", "https://e.example": "", "e.example:80": "", "e.example/a": "", "a@e.example": "",
		".e.example": "", "a..example": "", "a b": "", strings.Repeat("a.", 127) + "a": "",
	} {
		if got, err := NormalizeHost(raw); got != want || (err != nil) != (want == "") {
			t.Errorf("NormalizeHost(%q) = %q, %v; want %q", raw, got, err, want)
		}
	}
}

func TestBlockedHostsCoverSubdomainsAndOtherSpellings(t *testing.T) {
	list := NewBlocklist([]string{"bad.example", "192.0.2.1"})
	for raw, want := range map[string]bool{
		"https://bad.example": true, "http://a.b.BAD.example.:8080/": true, "https://ｂａｄ。example/": true, "https://b%61d.example/": true,
		"http://0xc0000201/": true, "http://[::ffff:192.0.2.1]/": true,
		"https://notbad.example/": false, "https://bad.example.e.example/": false, "https://e.example/bad.example": false, "http://[::1]/": false,
	} {
		if url, err := NormalizeURL(raw); err != nil || list.Blocks(url) != want {
			t.Errorf("%s: blocked is not %v (%v)", raw, want, err)
		}
	}
}
