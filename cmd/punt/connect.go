package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/punt/punt/node"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

const howToGiveKey = "give an API key with --key-file or PUNT_KEY, and the cluster's address with --url or PUNT_URL"

// An action is the work of a command that calls the API.
type action func(ctx context.Context, cluster *client.Client, args []string) error

// clientCommand makes a command that calls the API. Its arguments are those that use names.
func (c *cli) clientCommand(use, short string, act action) *cobra.Command {
	return &cobra.Command{
		Use:   use,
		Short: short,
		Args:  argsOf,
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, err := c.connect(0)
			if err != nil {
				return err
			}
			defer cluster.Close()
			return act(cmd.Context(), cluster, args)
		},
	}
}

// connect makes a client from the global flags. The client repeats a failed call for retryTimeout, or for its default
// time if that is 0.
func (c *cli) connect(retryTimeout time.Duration) (*client.Client, error) {
	urls := c.urls()
	key, err := c.key(urls)
	if err != nil {
		return nil, err
	}
	cluster, err := client.New(client.Config{URLs: urls, Key: key, Patience: retryTimeout, Throttled: c.explainWait})
	if err != nil {
		return nil, usageError{err}
	}
	return cluster, nil
}

func (c *cli) urls() []string {
	return splitList(cmp.Or(c.url, os.Getenv("PUNT_URL"), "http://"+node.DefaultHTTP))
}

// explainWait tells the user that the command is waiting for a rate limit, if the wait is long.
func (c *cli) explainWait(refusal *api.Problem) {
	const longWaitSeconds = 30
	if refusal.RetryAfter >= longWaitSeconds {
		c.note("Waiting: %s.", refusal.Detail)
	}
}

func (c *cli) key(urls []string) (string, error) {
	if c.keyFile != "" {
		return readKey(c.keyFile)
	}
	if key := strings.TrimSpace(os.Getenv("PUNT_KEY")); key != "" {
		return key, nil
	}
	// The default key file is used only for nodes on this machine, so that a key is never sent elsewhere unless the
	// user named it.
	if slices.ContainsFunc(urls, remote) {
		return "", errors.New("no key for that address; give one with --key-file or PUNT_KEY")
	}
	key, err := readKey(filepath.Join(cmp.Or(os.Getenv("PUNT_DATA"), node.DefaultDataDir), "admin.key"))
	if err != nil {
		return "", fmt.Errorf("%w; %s", err, howToGiveKey)
	}
	return key, nil
}

// withScheme puts http:// before an address that has no scheme, as the client does.
func withScheme(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "http://" + address
}

func remote(address string) bool {
	u, err := url.Parse(withScheme(address))
	if err != nil {
		return true
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return !ip.IsLoopback() && u.Hostname() != "localhost"
}

func readKey(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("no key: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(decoded(file), 4096))
	if err != nil {
		return "", fmt.Errorf("no key: %w", err)
	}
	key := strings.TrimSpace(string(text))
	if key == "" {
		return "", fmt.Errorf("no key: %s is empty", path)
	}
	return key, nil
}
