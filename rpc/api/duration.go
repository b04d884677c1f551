package api

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// ParseDuration reads a length of time as the API writes one: "45s", "90m", "1h30m", "14d" or "1d12h". It is never
// negative.
func ParseDuration(text string) (time.Duration, error) {
	bad := fmt.Errorf("%.40q is not a length of time such as 90m, 12h or 14d, of at most 290 years", text)
	var days uint64
	rest := text
	if before, after, found := strings.Cut(text, "d"); found {
		var err error
		if days, err = strconv.ParseUint(before, 10, 64); err != nil || days > uint64(math.MaxInt64/day) {
			return 0, bad
		}
		if rest = after; rest == "" {
			rest = "0"
		}
	}
	whole := time.Duration(days) * day
	part, err := time.ParseDuration(rest)
	if err != nil || part < 0 || whole+part < 0 {
		return 0, bad
	}
	return whole + part, nil
}

// FormatDuration writes d, less any fraction of a second, in the largest unit that holds it exactly.
func FormatDuration(d time.Duration) string {
	d = d.Truncate(time.Second)
	switch {
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", d/time.Second)
}
