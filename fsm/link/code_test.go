package link

import (
	"net/url"
	"strings"
	"testing"
)

var goodCodes = []string{
	"Docs", "a-b_c.d~", ".hidden", "team/2024/plan", "apis", "API", "x/api", "größe", "日本語", "हिन्दी", "٣", "🎉", "👩‍👩‍👧", "❤️", "1️⃣", "🇩🇪",
	strings.Repeat("a", MaxCodeBytes),
}

func TestCodesOfAnyScriptAreKeptInNFC(t *testing.T) {
	for _, code := range goodCodes {
		if got, err := NormalizeCode(code); got != code {
			t.Errorf("NormalizeCode(%q) = %q, %v", code, got, err)
		}
	}
	if got, err := NormalizeCode("cafe\u0301"); got != "caf\u00e9" {
		t.Errorf("a combining accent gave %+q, %v", got, err)
	}
}

func TestRefusedCodesGetTheirReason(t *testing.T) {
	for reason, codes := range map[string][]string{
		"is empty":         {""},
		"the limit is 128": {strings.Repeat("a", 129), strings.Repeat("ü", 65), strings.Repeat("a", 1000)},
		"UTF-8":            {"a\xff"},
		"keeps for itself": {"api", "api/x", "-", "-/live", "rest", "yourls-api.php", "robots.txt", "favicon.ico", ".well-known/a"},
		"empty segment":    {"/a", "a/", "a//b"},
		`ends in "."`:      {".", "promo.", "a/../b", "a./b"},
		"has the character": {
			"a?x=1", "a#b", "a b", "a+", "a%41", "a\\b", "a\x00", "a\u200d", "a\ufe0f", "a\u202e", "a\u3164", "a\u2800", "\u0301a",
		},
	} {
		for _, code := range codes {
			if got, err := NormalizeCode(code); err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("NormalizeCode(%+q) = %q, %v; want a refusal with %q", code, got, err, reason)
			}
		}
	}
}

// FuzzCode checks that every code that is accepted resolves, from its short URL as a browser sends it.
func FuzzCode(f *testing.F) {
	for _, code := range append(goodCodes, "cafe\u0301", "a/../b", "a).") {
		f.Add(code)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		if named := CodeOf(raw); len(named) > MaxCodeBytes || Reserved(named) {
			t.Errorf("the path %+q names the code %+q", raw, named)
		}
		code, err := NormalizeCode(raw)
		if err != nil {
			return
		}
		if again, err := NormalizeCode(code); again != code {
			t.Errorf("%+q became %+q and then %+q: %v", raw, code, again, err)
		}
		for _, written := range []string{Path(code), raw, raw + "/", raw + ")."} {
			sent, err := NormalizeURL("https://s.example/" + written)
			_, path := Split(sent)
			decoded, _ := url.PathUnescape(path[1:])
			if got := CodeOf(decoded); got != code {
				t.Errorf("the code %+q, written as %+q, resolves to %+q (%v)", code, written, got, err)
			}
		}
	})
}
