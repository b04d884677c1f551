package model

import (
	"fmt"
	"slices"
)

// deletions returns the codes whose links may have been deleted.
func deletions(history []Op) map[string]bool {
	deleted := map[string]bool{}
	for _, op := range history {
		if op.Kind == Delete && op.mayApply() {
			deleted[op.Name] = true
		}
	}
	return deleted
}

// checkCodes checks that generated codes and the requests for them pair off. Only `reuse` may get a second code, once
// its first link is gone. A generated code must not come back even if an admin released it: the counter never does.
func checkCodes(history []Op) (violations []Violation) {
	deleted := deletions(history)
	byCode, byURL := map[string]Op{}, map[string]Op{}
	for _, op := range history {
		if !op.Kind.generates() || op.Outcome != OK {
			continue
		}
		if other, ok := byCode[op.Name]; ok && other.URL != op.URL {
			violations = append(violations, Violation{Rule: CodeOnce, Name: op.Name, Detail: fmt.Sprint(other, " and ", op)})
		}
		byCode[op.Name] = op
		if op.Kind == Reuse && deleted[op.Name] {
			continue
		}
		if other, ok := byURL[op.URL]; ok && other.Name != op.Name {
			violations = append(violations, Violation{Rule: AppliedOnce, Name: op.Name, Detail: fmt.Sprint(other, " and ", op)})
		}
		byURL[op.URL] = op
	}
	return violations
}

// CheckListing checks the links that the cluster held at the end against the history that made them. It finds what no
// client could ask for by its code: a link made twice, or by a request that was refused.
func CheckListing(history []Op, listing []Listed) (violations []Violation) {
	report := func(rule Rule, code string, detail ...any) {
		violations = append(violations, Violation{Rule: rule, Name: code, Detail: fmt.Sprint(detail...)})
	}
	writes := map[string][]Op{}
	for _, op := range history {
		if op.URL != "" {
			writes[op.URL] = append(writes[op.URL], op)
		}
	}
	listed, codeOf := map[string]bool{}, map[string]string{}
	for _, l := range listing {
		if other, ok := codeOf[l.URL]; ok {
			report(AppliedOnce, l.Code, other, " has the same target, from ", writes[l.URL])
		}
		listed[l.Code], codeOf[l.URL] = true, l.Code
		if !slices.ContainsFunc(writes[l.URL], func(op Op) bool { return op.mayApply() && (op.Name == "" || op.Name == l.Code) }) {
			report(NoPhantom, l.Code, "it leads to ", l.URL, ", which was asked for by ", writes[l.URL])
		}
	}
	deleted := deletions(history)
	for _, op := range history {
		if op.URL != "" && op.Outcome == OK && !listed[op.Name] && !deleted[op.Name] {
			report(Durable, op.Name, "it is not listed after ", op)
		}
	}
	return violations
}
