package link

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/punt/punt/fsm/pb"
)

// An export shows a condition as it is stored, and an import must store it the same.
func FuzzCondition(f *testing.F) {
	for _, seed := range []string{" de", "pt-br", "zh_Hant-TW", "UK", "Opera Mini", "192.0.2.7/24", "::ffff:192.0.2.1", "fe80::1%eth0", "MailTo:"} {
		f.Add(seed)
	}
	network := func(raw string) (string, error) {
		stored, err := NormalizeNetwork(raw)
		return FormatNetwork(stored), err
	}
	f.Fuzz(func(t *testing.T, raw string) {
		for _, normalize := range []func(string) (string, error){NormalizeBrowser, NormalizeCountry, NormalizeLanguage, NormalizeScheme, network} {
			if stored, err := normalize(raw); err == nil {
				if again, err := normalize(stored); err != nil || again != stored {
					t.Errorf("%q is stored as %q, and that as %q (%v)", raw, stored, again, err)
				}
			}
		}
	})
}

// A rule reads a query without allocating, and must agree with net/url wherever that can read it.
func FuzzParameter(f *testing.F) {
	f.Add("a=1&b=%32&b=x+y&%63", "b", "x y")
	f.Add("utm_source=a&&=%", "utm_source", "")
	f.Fuzz(func(t *testing.T, query, name, value string) {
		if name == "" {
			return
		}
		got := hasParameter(query, &pb.Rule_Parameter{Name: name, Value: &value})
		if values, err := url.ParseQuery(query); err == nil && got != slices.Contains(values[name], value) {
			t.Errorf("%q has %q=%q: %v, but it reads as %q", query, name, value, got, values)
		}
		if changed := WithParameter("https://e.example/?"+query, name, value); Parameter(changed, name) != value {
			t.Errorf("%q does not have %q=%q", changed, name, value)
		}
	})
}

func FuzzSearch(f *testing.F) {
	f.Add("Café İstanbul", "https://xn--bcher-kva.example/%C3%9Cber%2?%")
	f.Fuzz(func(t *testing.T, title, target string) {
		l := &pb.Link{Code: "a", Title: title, Url: target}
		for _, word := range append(strings.Fields(title), title, target) {
			if !NewSearch(word).Finds(l) {
				t.Errorf("%q does not find %v", word, l)
			}
		}
	})
}
