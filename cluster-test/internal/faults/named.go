package faults

import "slices"

// All returns every fault that healing undoes.
func All() []Fault { return slices.Concat(Network(), Process(), Machine()) }

// Named returns the fault or change with this name. It panics if there is none.
func Named(name string) Fault {
	all := All()
	for _, change := range Changes() {
		all = append(all, change.Fault)
	}
	i := slices.IndexFunc(all, func(f Fault) bool { return f.Name == name })
	if i < 0 {
		panic("there is no fault named " + name)
	}
	return all[i]
}
