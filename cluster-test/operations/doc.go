// Package operations tests what an operator does to a live cluster: growing, shrinking, repairing and restarting it,
// each with real processes and under traffic.
package operations
