package colors

import (
	"fmt"
	"regexp"
	"testing"
)

func FuzzColor(f *testing.F) {
	f.Add("#1d4ED8")
	f.Add("fa0")
	css := regexp.MustCompile(`^#?([[:xdigit:]]{3}){1,2}$`)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse(text)
		if (err == nil) != css.MatchString(text) {
			t.Fatalf("%q gives %v, %v", text, c, err)
		}
		if again, _ := Parse(fmt.Sprintf("%02x%02x%02x", c.R, c.G, c.B)); err == nil && again != c {
			t.Errorf("%q gives %v, and that %v", text, c, again)
		}
	})
}
