package main

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/punt/punt/node"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
	"github.com/punt/punt/rpc/peer"
	"github.com/punt/punt/rpc/warning"
)

const mintTimeout = time.Minute

func (c *cli) keyCommand() *cobra.Command {
	return parent("key", "Manage API keys",
		`  punt key create newsletter > newsletter.key
  punt key list`,
		c.keyCreateCommand(),
		c.clientCommand("list", "List the keys that you may manage", c.listKeys),
		removal(c.clientCommand("delete ID", "Revoke a key", c.deleteKey)),
	)
}

func (c *cli) deleteKey(ctx context.Context, cluster *client.Client, args []string) error {
	last := lastAdminKey(ctx, cluster)
	err := c.done(cluster.DeleteKey(ctx, args[0]), "Revoked key %s.", args[0])
	if err == nil && args[0] == last {
		c.warn(warning.NoAdminKey)
	}
	return err
}

func (c *cli) keyCreateCommand() *cobra.Command {
	var address, secretFile string
	var request api.NewKey
	var expiry api.Optional[time.Time]
	cmd := c.clientCommand("create [USER]", "Make a key, by default for yourself, and print it", func(ctx context.Context, cluster *client.Client, args []string) error {
		request.User, request.ExpiresAt = first(args), pointer(expiry)
		key, err := cluster.CreateKey(ctx, request)
		if err != nil {
			return err
		}
		return c.showKey(key)
	})
	withKey := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if address == "" && secretFile == "" {
			return withKey(cmd, args)
		}
		secretFile = cmp.Or(secretFile, os.Getenv(variableOf("secret-file")))
		if first(args) == "" || secretFile == "" {
			return usagef("to make a key from the cluster's secret, give USER and --secret-file")
		}
		if !empty(request) || expiry.Set {
			return usagef("a key from the cluster's secret is not readable, and has no name, scope or expiry; use it to make another")
		}
		return c.mintKey(cmd.Context(), cmp.Or(address, node.DefaultPeer), secretFile, args[0])
	}
	cmd.Aliases = []string{"add"}
	cmd.Long = `Make a key, by default for yourself, and print it. It is shown only this once.
If every admin key is lost, the cluster's secret can make another.`
	cmd.Example = `  punt key create newsletter > newsletter.key
  punt key create --name "nightly backup" --scope backup --ttl 365d
  punt key create admin --peer 10.0.0.1:7420 --secret-file punt.secret`
	cmd.Flags().StringVar(&request.Name, "name", "", "a `TEXT` that says what the key is for")
	cmd.Flags().StringVar(&request.Scope, "scope", "", "the `SCOPE`: all, read, create or backup (default all)")
	cmd.Flags().BoolVar(&request.Readable, "readable", false, "have the nodes store the key itself, which YOURLS's timestamped signatures need")
	patchFlag(cmd.Flags(), &expiry, "expires-at", "expire at this `TIME`, such as 2030-01-31T18:00:00Z", parseTime)
	patchFlag(cmd.Flags(), &expiry, "ttl", "expire this `DURATION` from now, such as 12h or 90d", parseTTL)
	cmd.MarkFlagsMutuallyExclusive("expires-at", "ttl")
	cmd.Flags().StringVar(&address, "peer", "", "with --secret-file, a node's peer `ADDR` (default "+node.DefaultPeer+")")
	cmd.Flags().StringVar(&secretFile, "secret-file", "", "use the cluster's secret in this `FILE`, in place of a key")
	return cmd
}

func (c *cli) mintKey(ctx context.Context, address, secretFile, user string) error {
	ctx, cancel := context.WithTimeout(ctx, mintTimeout)
	defer cancel()
	id, key, err := peer.MintKey(ctx, address, secretFile, user)
	if err != nil {
		return err
	}
	return c.showKey(&api.Key{ID: id, User: user, Key: key, Scope: api.ScopeAll, CreatedAt: time.Now().UTC()})
}

func (c *cli) showKey(key *api.Key) error {
	return c.show(key, func(t *table) {
		c.note("Made key %s for %s. It will not be shown again.", key.ID, key.User)
		if key.ExpiresAt != nil {
			c.note("It expires at %s.", key.ExpiresAt.Format(time.RFC3339))
		}
		t.row(key.Key)
	})
}

func (c *cli) listKeys(ctx context.Context, cluster *client.Client, _ []string) error {
	list, err := cluster.Keys(ctx)
	if err != nil {
		return err
	}
	return c.show(list, func(t *table) {
		t.row("ID", "USER", "CREATED", "SCOPE", "EXPIRES", "USED", "READABLE", "NAME")
		for _, key := range list.Keys {
			t.row(key.ID, key.User, key.CreatedAt, key.Scope, timeText(key.ExpiresAt, "never"), timeText(key.LastUsedAt, "never"), key.Readable, key.Name)
		}
	})
}
