package pb

import "slices"

// All lists the voters and then the non-voters.
func (x *Members) All() []string { return slices.Concat(x.GetVoters(), x.GetNonvoters()) }

// Has reports whether node is a member, voting or not.
func (x *Members) Has(node string) bool {
	return slices.Contains(x.GetVoters(), node) || slices.Contains(x.GetNonvoters(), node)
}
