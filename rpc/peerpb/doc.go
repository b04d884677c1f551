// Package peerpb holds the services and messages of the peer port. Nodes of neighbouring releases talk to each other
// during an upgrade, so add fields and calls, but never renumber or reuse one.
package peerpb
