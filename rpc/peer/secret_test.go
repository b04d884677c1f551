package peer

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestSecretFilesAsPeopleSaveThem(t *testing.T) {
	a, b := NewSecret(), NewSecret()
	want, err := parseSecrets([]byte(a + "\n" + b + "\n"))
	if err != nil || len(want) != 2 || want[0].Equal(want[1]) {
		t.Fatalf("a clean file gave %d keys, %v", len(want), err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b + "\r\n")
	for name, text := range map[string]string{
		"no final newline": a + "\n" + b,
		"BOM and CRLF":     "\ufeff" + a + "\r\n" + b + "\r\n",
		"CR":               a + "\r" + b + "\r",
		"two files joined": "\ufeff" + a + "\n\ufeff" + b + "\n",
		"blanks":           "\n  " + a + "\t\n\n" + b + "\u00a0\n\n",
		"a long comment":   "# the first line is the one that is in use now\n" + a + "\n" + b,
		"UTF-16":           utf16,
	} {
		got, err := parseSecrets([]byte(text))
		if err != nil || len(got) != 2 || !got[0].Equal(want[0]) || !got[1].Equal(want[1]) {
			t.Errorf("%s: got %d keys, or other keys (%v)", name, len(got), err)
		}
	}
	for text, cause := range map[string]string{
		"":                           "no secret",
		"\n# nothing\n":              "no secret",
		a + "\r\nhunter2\r\n":        "line 2 has 7 characters",
		strings.Repeat(a+"\n", 1000): "larger than",
	} {
		if _, err := parseSecrets([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.20q: got %v, want %q", text, err, cause)
		}
	}
}
