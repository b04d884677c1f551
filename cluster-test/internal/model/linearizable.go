package model

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

func linkModel() porcupine.Model {
	return porcupine.Model{
		Init:              func() any { return link{} },
		Step:              func(state, op, _ any) (bool, any) { return state.(link).step(op.(Op)) },
		DescribeOperation: func(op, _ any) string { return op.(Op).String() },
	}
}

// linearizable checks the history of one code.
func linearizable(code string, ops []Op, timeout time.Duration) *Violation {
	history := toPorcupine(withoutImpliedReads(ops))
	violation := &Violation{Rule: Linearizable, Name: code}
	switch porcupine.CheckOperationsTimeout(linkModel(), history, timeout) {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		violation.Rule = Undecided
	}
	_, info := porcupine.CheckOperationsVerbose(linkModel(), history, timeout)
	violation.Detail = fmt.Sprintf("no order was found for its %d operations; none gets past %v", len(ops), firstLeftOut(history, info))
	violation.View = func(w io.Writer) error { return porcupine.Visualize(linkModel(), info, w) }
	return violation
}

// withoutImpliedReads drops each read that lasted all through another with the same answer. It fits next to that one in
// any order, so the verdict is the same, and the search is spared every subset of the reads that waited out a fault.
// The operations are in order of their calls.
func withoutImpliedReads(ops []Op) (kept []Op) {
	firstReturn := map[Op]time.Duration{}
	for _, op := range slices.Backward(ops) {
		if !op.Kind.Writes() {
			answer := Op{Kind: op.Kind, Outcome: op.Outcome, Seen: op.Seen, Version: op.Version}
			if first, ok := firstReturn[answer]; ok && first <= op.Return {
				continue
			}
			firstReturn[answer] = op.Return
		}
		kept = append(kept, op)
	}
	slices.Reverse(kept)
	return kept
}

// toPorcupine leaves each unknown write open past the end of the history, where taking effect is the same as not.
// One whose target was seen did take effect, by the time that it was first seen.
func toPorcupine(ops []Op) []porcupine.Operation {
	var end time.Duration
	firstSeen := map[string]time.Duration{}
	for _, op := range ops {
		end = max(end, op.Return)
		if first, ok := firstSeen[op.Seen]; op.Seen != "" && (!ok || op.Return < first) {
			firstSeen[op.Seen] = op.Return
		}
	}
	history := make([]porcupine.Operation, len(ops))
	// The view has a row a client, and a row's operations must not overlap.
	var busyUntil []time.Duration
	for i, op := range ops {
		until := op.Return
		if op.Outcome == Unknown {
			until = end + 1
			if first, ok := firstSeen[op.URL]; ok {
				until = max(first, op.Call)
			}
		}
		row := 0
		for row < len(busyUntil) && busyUntil[row] >= op.Call {
			row++
		}
		if row == len(busyUntil) {
			busyUntil = append(busyUntil, 0)
		}
		busyUntil[row] = until
		history[i] = porcupine.Operation{ClientId: row, Input: op, Call: int64(op.Call), Return: int64(until)}
	}
	return history
}

// firstLeftOut returns the operation that returned first among those that the longest valid order lacks.
func firstLeftOut(history []porcupine.Operation, info porcupine.LinearizationInfo) any {
	var longest []int
	for _, partition := range info.PartialLinearizations() {
		for _, order := range partition {
			if len(order) > len(longest) {
				longest = order
			}
		}
	}
	placed := make([]bool, len(history))
	for _, i := range longest {
		placed[i] = true
	}
	var first porcupine.Operation
	for i, op := range history {
		if !placed[i] && (first.Input == nil || op.Return < first.Return) {
			first = op
		}
	}
	return first.Input
}
