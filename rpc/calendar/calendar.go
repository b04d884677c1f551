// Package calendar reads the time zones and the days that people name in a report. It has its own copy of the zones, so
// that it also works on a machine without any.
package calendar

import (
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no zones.
)

// Zone returns the zone with a name such as Europe/Berlin, or UTC for "".
func Zone(name string) (*time.Location, error) {
	// The + of Etc/GMT+5 arrives as a space if it was typed into a URL.
	zone, err := time.LoadLocation(strings.Replace(name, " ", "+", 1))
	// "Local" would be the zone of whichever node was asked.
	if err != nil || zone == time.Local {
		return nil, errors.New("must be the name of a time zone, such as UTC or Europe/Berlin")
	}
	return zone, nil
}

// Start returns the first moment of a day in a zone. The day is the date that t has in its own zone.
func Start(t time.Time, zone *time.Location) time.Time {
	year, month, day := t.Date()
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Format(time.DateOnly) < t.Format(time.DateOnly) {
		// The clocks skipped midnight or the whole day, and Go has chosen a time on the day before.
		_, start = start.ZoneBounds()
	}
	if before := start.Add(-time.Second); before.Day() == start.Day() {
		// The clocks passed midnight twice, and Go has chosen the second time.
		_, offset := before.Zone()
		start = time.Date(year, month, day, 0, 0, 0, 0, time.FixedZone("", offset)).In(zone)
	}
	return start
}

// Parse reads a time in RFC 3339, or a day such as 2030-01-31, which stands for its first moment in a zone.
func Parse(text string, zone *time.Location) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return Start(day, zone), nil
	}
	t, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1))
	if err != nil {
		return t, errors.New("must be a day such as 2030-01-31, or a time such as 2030-01-31T18:00:00Z")
	}
	return t, nil
}
