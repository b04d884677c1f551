package visitor

import (
	"strings"
	"testing"
)

func TestTheFirstChoiceHasTheHighestWeight(t *testing.T) {
	for header, want := range map[string]string{
		"":                             "",
		"de-AT,de;q=0.9,en;q=0.8":      "de-AT",
		"en;q=0.5,de":                  "de",
		"en;q=0.5, de;q=0.9, fr;q=0.7": "de",
		"en;q=0.09,de;q=0.1":           "de",
		"en;q=0.998,de;q=0.999":        "de",
		"de;q=0.001":                   "de",

		// The earliest among equals wins.
		"de,en":                 "de",
		"de;q=1.000,en":         "de",
		"de;q=1.,en":            "de",
		"de;q=0.5,en;q=0.500":   "de",
		"fr;q=0.1,de;q=1,en":    "de",
		"de;q=0.5,en;q=0.50009": "de",

		// These entries name nothing that the visitor wants.
		"en;q=0":           "",
		"en;q=0.000":       "",
		"en;q=0,de;q=0.1":  "de",
		"*":                "",
		"*,de;q=0.5":       "de",
		"*;q=0.9,de;q=0.5": "de",
		" , ;q=1,,de":      "de",

		// Clients spell weights in many ways.
		"en ;\tQ=0.5 , de ; q = 0.6": "de",
		"en;q=.2,de;q=.3":            "de",
		"en;x=1;q=0.2,de;x=0":        "de",
		"de;,en":                     "de",

		// A malformed weight costs only its own entry.
		"en;q=2,fr;q=1.001,nl;q=-1,de;q=0.1":   "de",
		"en;q=,fr;q,nl;q=.,de;q=0.1":           "de",
		"en;q=NaN,fr;q=0.9x,nl;q=1e0,de;q=0.1": "de",
	} {
		var got string
		if allocations := testing.AllocsPerRun(10, func() { got = firstChoice(header) }); got != want || allocations > 0 {
			t.Errorf("%q gives %q with %v allocations, want %q with none", header, got, allocations, want)
		}
	}
}

// FuzzFirstChoice checks that the choice is one entry's language, and that only a weight puts a later entry first.
func FuzzFirstChoice(f *testing.F) {
	f.Add("de-AT,de;q=0.9,en;q=0.8")
	f.Add("*, en ; Q=.5;x, fr;q=0,nl;q=1.0001")
	f.Fuzz(func(t *testing.T, header string) {
		choice := firstChoice(header)
		if !strings.Contains(header, choice) || strings.ContainsAny(choice, ",;") || choice == "*" {
			t.Errorf("%q gives %q", header, choice)
		}
		for changed, want := range map[string]string{header + "," + header: choice, "xx;q=0,*," + header: choice, "xx," + header: "xx"} {
			if got := firstChoice(changed); got != want {
				t.Errorf("%q gives %q, want %q", changed, got, want)
			}
		}
		if got := firstChoice(header + ",xx;q=0.001"); got != choice && (choice != "" || got != "xx") {
			t.Errorf("%q gives %q, but %q with the lightest entry after it", header, choice, got)
		}
	})
}
