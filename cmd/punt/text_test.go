package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/punt/punt/rpc/api"
)

func TestAnInstalledBinaryNamesItsCommit(t *testing.T) {
	for moduleVersion, want := range map[string]string{
		"v0.0.0-20260102030405-0123456789ab":   "0123456789ab",
		"v1.2.4-0.20260102030405-0123456789ab": "0123456789ab",
		"v1.2.3":                               "v1.2.3",
		"(devel)":                              "",
	} {
		if got := commitOf(moduleVersion); got != want {
			t.Errorf("%s gives %q, want %q", moduleVersion, got, want)
		}
	}
}

func TestUsersTextCannotSteerATerminal(t *testing.T) {
	if got, want := safe("é\x1b[2J\t\n\u202e🎉"), `é\x1b[2J\t\n\u202e🎉`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheDefaultKeyStaysOnThisMachine(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:1": false, "http://localhost:1": false, "https://[::1]:1": false,
		"s.example": true, "http://localhost.example": true, "http://127.0.0.1@s.example": true, "http://%": true,
	} {
		if remote(address) != want {
			t.Errorf("remote(%q) is not %v", address, want)
		}
	}
}

func TestAChartShowsEveryVisit(t *testing.T) {
	series := make([]api.Point, 2*chartWidth)
	for i := range series {
		series[i].Time = time.Date(2030, 1, 1, i, 0, 0, 0, time.UTC)
	}
	series[0].Visits, series[1].Visits, series[4].Visits = 600, 400, 1
	want := slices.Concat(
		[]string{"Visits per 2 hours, 2030-01-01 00:00 to 2030-01-06 23:00 UTC", "1000 │█"},
		slices.Repeat([]string{"     │█"}, chartHeight-2),
		[]string{"     │█ ▁", "   0 └" + strings.Repeat("─", chartWidth)})
	if got := chart(series, "hour"); !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
