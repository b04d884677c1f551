package main

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/calendar"
)

// patchFlag binds a flag to a field of a patch. An empty value clears the field.
func patchFlag[T any](flags *pflag.FlagSet, field *api.Optional[T], name, usage string, parse func(string) (T, error)) {
	flags.Func(name, usage, func(text string) error {
		if text == "" {
			*field = api.Null[T]()
			return nil
		}
		value, err := parse(text)
		*field = api.Some(value)
		return err
	})
}

// listFlag is a patchFlag that may be repeated, or given a list with commas.
func listFlag(flags *pflag.FlagSet, field *api.Optional[[]string], name, usage string) {
	patchFlag(flags, field, name, usage, func(text string) ([]string, error) {
		return append(field.Value, splitList(text)...), nil
	})
}

func splitList(text string) []string {
	items := []string{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func parseText(text string) (string, error) { return text, nil }

func parseWhole[T int | uint32 | uint64](text string) (T, error) {
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil || uint64(T(n)) != n {
		return 0, errors.New("it is not a whole number, 0 or more")
	}
	return T(n), nil
}

func parseTime(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, errors.New("give a time with its offset, such as 2030-01-31T18:00:00Z or 2030-01-31T18:00:00+01:00")
	}
	return t, nil
}

// parseTTL returns the time that is a duration from now.
func parseTTL(text string) (time.Time, error) {
	ttl, err := link.ParseDuration(text)
	return time.Now().Add(ttl), err
}

// pointer returns nil for a field that is absent or null.
func pointer[T any](field api.Optional[T]) *T {
	if !field.Set || field.Null {
		return nil
	}
	return &field.Value
}

var errNoChange = usageError{errors.New("nothing to change; give at least one flag")}

func empty(patch any) bool { return reflect.ValueOf(patch).IsZero() }

func switchFlag(flags *pflag.FlagSet, field *api.Optional[bool], name, usage string) {
	flags.BoolFunc(name, usage, func(text string) error {
		on, err := strconv.ParseBool(text)
		*field = api.Some(on)
		return err
	})
}

// parseMoment reads a day, a time, or a duration that stands for so long before now.
func parseMoment(text string, now time.Time, zone *time.Location) (time.Time, error) {
	if ago, err := link.ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	if t, err := calendar.Parse(text, zone); err == nil {
		return t, nil
	}
	return time.Time{}, errors.New("give a day (2030-01-31), a time (2030-01-31T18:00:00Z) or how long ago (7d)")
}
