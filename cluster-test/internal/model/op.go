// Package model says what punt promises, and checks a history of operations against that. It does no I/O.
//
// The checks rely on one rule of the traffic: each request that sets a target has a URL of its own, shared only by
// repeats of that request. So whatever a read sees names the write that it saw, or a revert to that write.
package model

import (
	"fmt"
	"strings"
	"time"
)

// Kind is what a client asked for.
type Kind string

// The kinds of operation on a link.
const (
	// Create asks for a chosen code.
	Create Kind = "create"
	// Generate asks for a generated code. Repeat does so with an Idempotency-Key, and Reuse with `reuse`.
	Generate Kind = "generate"
	Repeat   Kind = "repeat"
	Reuse    Kind = "reuse"
	Edit     Kind = "edit"
	Delete   Kind = "delete"
	// Revert brings back an earlier version, also of a deleted link. It needs a cluster that has a trash.
	Revert Kind = "revert"
	Get    Kind = "get"
	Visit  Kind = "visit"
	// Spend is a visit to a link with max_visits.
	Spend Kind = "spend"
)

// The kinds of operation on an API key.
const (
	Issue        Kind = "issue"
	Revoke       Kind = "revoke"
	Authenticate Kind = "authenticate"
)

// Writes reports whether an operation of this kind may change anything.
func (k Kind) Writes() bool { return k != Get && k != Visit && k != Authenticate }

func (k Kind) generates() bool { return k == Generate || k == Repeat || k == Reuse }
func (k Kind) onKey() bool     { return k == Issue || k == Revoke || k == Authenticate }

// Outcome is how an operation ended.
type Outcome string

// The outcomes that tell the client something about the state.
const (
	OK       Outcome = "ok"
	NotFound Outcome = "not found"
	Taken    Outcome = "taken"
	Mismatch Outcome = "version mismatch"
	UsedUp   Outcome = "used up"
	Denied   Outcome = "denied"
)

// The outcomes that do not.
const (
	// NotApplied promises that the operation had no effect, and never will.
	NotApplied Outcome = "not applied"
	// Unknown operations may take effect at any later time, or never.
	Unknown Outcome = "unknown"
	// Unexpected is an answer that the API does not allow.
	Unexpected Outcome = "unexpected"
)

// Definite reports whether the outcome tells the client something about the state.
func (o Outcome) Definite() bool { return o != NotApplied && o != Unknown && o != Unexpected }

// Op is one request and its answer.
type Op struct {
	Node int  `json:"node"`
	Kind Kind `json:"kind"`
	// Name is a link's code or a key's ID. Where the cluster picks it, it is empty unless the outcome is OK.
	Name string `json:"name,omitempty"`
	// URL is the target that a write asked for.
	URL         string `json:"url,omitempty"`
	IfMatch     uint64 `json:"if_match,omitempty"`
	MaxVisits   uint64 `json:"max_visits,omitempty"`
	Release     bool   `json:"release,omitempty"`
	ForwardPath bool   `json:"forward_path,omitempty"`
	// To is the version that a Revert asked for.
	To uint64 `json:"to,omitempty"`
	// Near is where a visit must lead while the code is free, because a shorter code forwards its path.
	Near string `json:"near,omitempty"`
	// Spelling is what a visit asks for, if that differs from Name in case.
	Spelling string `json:"spelling,omitempty"`
	// VisitsPort sends a visit to the node's --visits port.
	VisitsPort bool `json:"visits_port,omitempty"`

	// Call and Return count from the start of the run, on one clock.
	Call    time.Duration `json:"call"`
	Return  time.Duration `json:"return"`
	Outcome Outcome       `json:"outcome"`
	// Seen is the target in the answer, and Version its version if the answer has one.
	Seen    string `json:"seen,omitempty"`
	Version uint64 `json:"version,omitempty"`
	// Detail is the answer itself, when it is not definite.
	Detail string `json:"detail,omitempty"`
}

func (op Op) String() string {
	words := []string{fmt.Sprintf("n%d: %s %s", op.Node, op.Kind, op.Name), op.URL}
	if op.To != 0 {
		words = append(words, fmt.Sprint("to v", op.To))
	}
	if op.IfMatch != 0 {
		words = append(words, fmt.Sprint("if v", op.IfMatch))
	}
	if op.MaxVisits != 0 {
		words = append(words, fmt.Sprint("for ", op.MaxVisits, " visits"))
	}
	if op.Release {
		words = append(words, "and release")
	}
	words = append(words, "→", string(op.Outcome), op.Seen, op.Detail)
	if op.Version != 0 {
		words = append(words, fmt.Sprint("v", op.Version))
	}
	words = append(words, fmt.Sprintf("(%.4f to %.4f s)", op.Call.Seconds(), op.Return.Seconds()))
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// mayApply reports whether a write had, or may yet have, its effect.
func (op Op) mayApply() bool { return op.Outcome == OK || op.Outcome == Unknown }
