package signin

import (
	"testing"
	"time"
)

// Whatever is done to a token, it opens as it was sealed or not at all. Its ID must stay too, or a sign-out would miss it.
func FuzzToken(f *testing.F) {
	secret, now := make([]byte, 32), time.Unix(1e9, 0)
	token, err := seal(secret, []byte("content"), now.Add(time.Hour))
	if err != nil {
		f.Fatal(err)
	}
	sound := unseal(secret, token, now)
	f.Add(uint8(0), uint8(0), "")
	f.Add(uint8(8), uint8(0), "\n")
	f.Add(uint8(len(token)-1), uint8(1), "A=")
	f.Fuzz(func(t *testing.T, at, cut uint8, insert string) {
		changed := token[:min(int(at), len(token))] + insert + token[min(int(at)+int(cut), len(token)):]
		got := unseal(secret, changed, now)
		if (got.content != nil || changed == token) && (string(got.content) != "content" || got.id != sound.id || !got.end.Equal(sound.end)) {
			t.Errorf("%q opens as %+v", changed, got)
		}
	})
}
