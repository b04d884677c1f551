package model

import "fmt"

// link is the state of one code. The zero value is a free one.
type link struct {
	// taken stays set when the link is deleted, unless the code is released.
	taken, live bool
	url         string
	version     uint64
	// left is how many of max_visits remain.
	left uint64
}

// apply is the specification: what one copy of a link, serving one request at a time, answers and becomes.
func (l link) apply(op Op) (Outcome, link) {
	switch {
	case (op.Kind == Repeat || op.Kind == Reuse) && l.live && l.url == op.URL:
		return OK, l
	case op.Kind == Create || op.Kind.generates():
		if l.taken {
			return Taken, l
		}
		return OK, link{taken: true, live: true, url: op.URL, version: 1, left: op.MaxVisits}
	case op.Kind == Delete && op.Release && l.taken:
		return OK, link{}
	case !l.live:
		return NotFound, l
	case op.IfMatch != 0 && op.IfMatch != l.version:
		return Mismatch, l
	case op.Kind == Delete:
		return OK, link{taken: true}
	case op.Kind == Edit:
		l.url = op.URL
		l.version++
	case op.Kind == Spend:
		if l.left == 0 {
			return UsedUp, l
		}
		l.left--
	}
	return OK, l
}

// step reports whether op could have got its answer from this state, and returns the next.
func (l link) step(op Op) (bool, link) {
	outcome, next := l.apply(op)
	switch {
	case op.Outcome == Unknown:
		return true, next
	case op.Outcome != outcome:
		return false, l
	case outcome != OK || op.Kind == Delete:
		return true, next
	}
	return op.Seen == next.url && (op.Version == 0 || op.Version == next.version), next
}

func (l link) String() string {
	switch {
	case l.live:
		return fmt.Sprintf("%s v%d, %d visits left", l.url, l.version, l.left)
	case l.taken:
		return "deleted"
	}
	return "free"
}
