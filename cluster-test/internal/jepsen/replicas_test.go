package jepsen

import "testing"

func TestCompare(t *testing.T) {
	first := replica{applied: 7, records: map[string]string{"a": "1"}}
	for name, c := range map[string]struct {
		second replica
		pairs  int
		differ bool
	}{
		"the same":      {first, 1, false},
		"another index": {replica{applied: 8}, 0, false},
		"another value": {replica{applied: 7, records: map[string]string{"a": "2"}}, 0, true},
		"a key less":    {replica{applied: 7}, 0, true},
		"an empty key":  {replica{applied: 7, records: map[string]string{"a": "1", "index": ""}}, 0, true},
	} {
		if pairs, err := compare([]replica{first, c.second}); pairs != c.pairs || (err != nil) != c.differ {
			t.Errorf("%s: %d pairs, %v", name, pairs, err)
		}
	}
}
