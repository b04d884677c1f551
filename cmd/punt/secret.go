package main

import (
	"github.com/spf13/cobra"

	"github.com/punt/punt/node"
)

func (c *cli) secretCommand() *cobra.Command {
	return withoutGlobals(&cobra.Command{
		Use:   "secret",
		Short: "Print a new secret for a cluster",
		Long: `Print a new secret for a cluster. Every node needs the same one, as --secret-file.
Whoever has it can join the cluster and make an admin key.`,
		Example: "  (umask 077; punt secret > punt.secret)",
		Args:    argsOf,
		RunE: func(*cobra.Command, []string) error {
			secret := node.NewSecret()
			return c.show(map[string]string{"secret": secret}, func(t *table) { t.line("%s", secret) })
		},
	}, "url", "key-file")
}
