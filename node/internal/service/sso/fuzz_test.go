package sso

import (
	"encoding/json"
	"slices"
	"testing"
)

// A person is in no group but those that the provider names.
func FuzzGroups(f *testing.F) {
	for _, seed := range []string{`"staff"`, `["staff", "admins"]`, `null`, `""`, `[1, null]`, `{"admins": false}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, claim []byte) {
		var found groups
		var plain any
		if json.Unmarshal(claim, &found) != nil || json.Unmarshal(claim, &plain) != nil {
			return
		}
		list, _ := plain.([]any)
		for _, group := range found {
			if group != "" && plain != any(group) && !slices.Contains(list, any(group)) {
				t.Errorf("%s names the group %q", claim, group)
			}
		}
	})
}
