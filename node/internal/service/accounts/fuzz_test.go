package accounts

import "testing"

// Each change of cors_origins checks the stored entries again, so an entry must pass as it is.
func FuzzOrigin(f *testing.F) {
	for _, seed := range []string{"*", "HTTPS://Bücher.example:443/", "http://[::1]:8080", "chrome-extension://abc"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		if origin, err := normalizeOrigin(raw); err == nil {
			if again, err := normalizeOrigin(origin); err != nil || again != origin {
				t.Errorf("%q is stored as %q, and that as %q (%v)", raw, origin, again, err)
			}
		}
	})
}
