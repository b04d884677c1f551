package calendar

import (
	"testing"
	"time"
)

func FuzzDay(f *testing.F) {
	f.Add("2018-11-04", "America/Sao_Paulo")
	f.Add("2011-12-30", "Pacific/Apia")
	f.Add("2030-01-31T18:00:00 02:00", "Etc/GMT 5")
	f.Fuzz(func(t *testing.T, text, name string) {
		zone, err := Zone(name)
		if err != nil {
			return
		}
		start, err := Parse(text, zone)
		if err != nil || len(text) != len(time.DateOnly) {
			return
		}
		// A zone may have skipped the whole day, which then starts when the next one does.
		if before := start.Add(-time.Nanosecond); start.Format(time.DateOnly) < text || before.Format(time.DateOnly) >= text {
			t.Errorf("%s starts at %v in %s, just after %v", text, start, name, before)
		}
	})
}
