package link

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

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
