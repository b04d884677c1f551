// Package mutants shows that each rule of the protocol is needed, and that the checkers notice when one is gone. For each
// rule, `make mutants` builds a node without it, and plays a scenario that must break a promise with that node and keep
// every promise with the sound one.
package mutants
