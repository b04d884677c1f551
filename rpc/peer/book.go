package peer

import "slices"

// A source of addresses. They are tried in this order.
const (
	heard    = iota // from the node itself, in a handshake
	hinted          // from gossip, or from a third node
	recorded        // from the meta group
	sources
)

// addresses is where each source last placed a node.
type addresses [sources]string

func (a addresses) candidates() (list []string) {
	for _, address := range a {
		if address != "" && !slices.Contains(list, address) {
			list = append(list, address)
		}
	}
	return list
}

// Hint adds an address at which a node may be found.
func (n *Network) Hint(node, address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.note(node, hinted, address)
}

// Addresses returns the likeliest address of every node that this one has heard of, by ID.
func (n *Network) Addresses() map[string]string {
	n.mu.Lock()
	defer n.mu.Unlock()
	best := make(map[string]string, len(n.book))
	for node, known := range n.book {
		best[node] = known.candidates()[0]
	}
	return best
}

// note needs mu.
func (n *Network) note(node string, source int, address string) {
	if node == "" || address == "" || node == n.config.ID || slices.Contains(n.removed, node) {
		return
	}
	known := n.book[node]
	known[source] = address
	n.book[node] = known
}
