package main

import (
	"context"
	"slices"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

// printCertificates adds a table of the domains' certificates, if the cluster orders any.
func printCertificates(t *table, list *api.DomainList) {
	certificates := []*api.Certificate{list.DefaultCertificate}
	for _, domain := range list.Domains {
		certificates = append(certificates, domain.Certificate)
	}
	if certificates = slices.DeleteFunc(certificates, func(c *api.Certificate) bool { return c == nil }); len(certificates) == 0 {
		return
	}
	t.gap()
	t.row("CERTIFICATE", "STATE", "EXPIRES", "NEXT ATTEMPT", "LAST ERROR")
	for _, c := range certificates {
		t.row(c.Host, c.State, c.ExpiresAt, c.NextAttemptAt, c.LastError)
	}
}

func (c *cli) renewCertificate(ctx context.Context, cluster *client.Client, args []string) error {
	return c.done(cluster.RenewCertificate(ctx, args[0]), "Ordering a certificate for %s. `punt domain list` shows how that goes.", args[0])
}
