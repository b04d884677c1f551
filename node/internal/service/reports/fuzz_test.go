package reports

import "testing"

func FuzzCursor(f *testing.F) {
	f.Add(*place{Time: 1, Stream: 2, Number: 3}.cursor())
	f.Fuzz(func(t *testing.T, cursor string) {
		if p, err := parseCursor(cursor); err == nil {
			if again, err := parseCursor(*p.cursor()); err != nil || again != p {
				t.Errorf("%q is %v, whose cursor is %v (%v)", cursor, p, again, err)
			}
		}
	})
}
