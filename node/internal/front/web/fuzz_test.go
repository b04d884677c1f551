package web

import (
	"reflect"
	"testing"
)

// Saving the form for rules as it was drawn must not change a rule's query.
func FuzzRuleQuery(f *testing.F) {
	f.Add("?from=a+b&coupon& empty=&%3F=%26")
	f.Fuzz(func(t *testing.T, typed string) {
		first := newForm(map[string]string{"query": typed})
		parameters := first.query("query")
		// The link service refuses a parameter with no name.
		if _, nameless := parameters[""]; first.problem != nil || nameless {
			return
		}
		second := newForm(map[string]string{"query": queryText(parameters)})
		if again := second.query("query"); second.problem != nil || !reflect.DeepEqual(again, parameters) {
			t.Errorf("%q is drawn as %q, which reads as %q (%v)", typed, queryText(parameters), queryText(again), second.problem)
		}
	})
}
