// Package clustertest tests punt from outside, as clusters of real processes. docs/consistency.md describes the faults
// and the checks.
package clustertest
