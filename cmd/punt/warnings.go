package main

import (
	"context"
	"time"

	"github.com/punt/punt/rpc/client"
	"github.com/punt/punt/rpc/warning"
)

// A command warns of harm but asks no question, since a script may be running it. The reads that a warning needs are
// only for the warning: if one fails, the command goes on, and reports its own failure if it has one.

// warningTimeout bounds those reads.
const warningTimeout = 3 * time.Second

func (c *cli) warn(warnings ...string) {
	for _, text := range warnings {
		c.note("warning: %s", text)
	}
}

// readSite returns what the warnings about domains and settings go by, or a site that gives none if it cannot be read.
func (c *cli) readSite(ctx context.Context, cluster *client.Client) warning.Site {
	ctx, cancel := context.WithTimeout(ctx, warningTimeout)
	defer cancel()
	settings, err := cluster.Settings(ctx)
	if err != nil {
		return warning.Site{}
	}
	list, err := cluster.Domains(ctx)
	if err != nil {
		return warning.Site{}
	}
	return warning.Site{Address: withScheme(c.urls()[0]), Settings: *settings, Domains: list.Domains}
}

// lastAdminKey returns the ID of the only key that any admin holds, or "" if there are more or the caller cannot tell.
func lastAdminKey(ctx context.Context, cluster *client.Client) string {
	ctx, cancel := context.WithTimeout(ctx, warningTimeout)
	defer cancel()
	users, err := cluster.Users(ctx)
	if err != nil {
		return ""
	}
	keys, err := cluster.Keys(ctx)
	if err != nil {
		return ""
	}
	return warning.LastAdminKey(users.Users, keys.Keys, time.Now())
}

// showAndWarn prints a call's result, and its warnings if the call succeeded.
func (c *cli) showAndWarn(warnings []string, object any, err error) error {
	if err == nil {
		defer c.warn(warnings...)
	}
	return c.showFields(object, err)
}
