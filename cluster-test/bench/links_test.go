package bench

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

// target is a URL of 100 bytes. Half of it is random, so that it compresses about as badly as real ones do.
func target(i int) string {
	random := make([]byte, 36)
	_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8), byte(i >> 16), byte(i >> 24)}).Read(random)
	return fmt.Sprintf("https://www.site%03d.example/articles/2026/read?from=%s", i%1000, base64.URLEncoding.EncodeToString(random))
}

// realURLs returns the shared list if it lies beside the repository, and made-up ones otherwise.
func realURLs(b *testing.B) (urls []string) {
	text, err := os.ReadFile(filepath.Join(harness.Root(b), "..", "shared", "data", "real-urls.txt"))
	if errors.Is(err, os.ErrNotExist) {
		fmt.Println("../shared/data/real-urls.txt is not there, so the URLs are made up")
		for i := range 24_000 {
			urls = append(urls, target(i))
		}
		return urls
	}
	check(b, err)
	return strings.FieldsFunc(strings.TrimPrefix(string(text), "\ufeff"), func(r rune) bool { return r == '\n' || r == '\r' })
}

// fill creates count links, and returns their codes.
func fill(b *testing.B, n *harness.Node, count int, url func(int) string) []string {
	return fillFor(b, n, "", count, url)
}

// fillFor is fill for links that belong to another user than the admin.
func fillFor(b *testing.B, n *harness.Node, owner string, count int, url func(int) string) []string {
	return fillWith(b, n, count, func(i int) api.NewLink { return api.NewLink{LongURL: url(i), User: owner} })
}

// fillWith is fill for links with any fields.
func fillWith(b *testing.B, n *harness.Node, count int, link func(int) api.NewLink) []string {
	const batchSize = 1000
	codes := make([]string, count)
	var batches errgroup.Group
	batches.SetLimit(4)
	for start := 0; start < count; start += batchSize {
		batches.Go(func() error {
			var batch api.Batch
			for i := start; i < min(count, start+batchSize); i++ {
				batch.Links = append(batch.Links, link(i))
			}
			var reply struct {
				Results []struct {
					Link struct {
						Code string `json:"short_code"`
					}
					Error *api.Problem
				}
			}
			err := n.Call(http.MethodPost, "/api/v1/links:batch", batch, &reply)
			for i, result := range reply.Results {
				if codes[start+i] = result.Link.Code; result.Error != nil {
					return result.Error
				}
			}
			return err
		})
	}
	check(b, batches.Wait())
	return codes
}

// codeFile lists codes for wrk.
func codeFile(b *testing.B, codes []string) string {
	path := filepath.Join(b.TempDir(), "codes")
	check(b, os.WriteFile(path, []byte(strings.Join(codes, "\n")+"\n"), 0o644))
	return path
}

// create runs writers, spread over a cluster's nodes, for one round.
func create(b *testing.B, c *harness.Cluster, writers int) result {
	return write(b, c, writers, "create", target(0))
}

// write is create for any of the writes in testdata/load.lua.
func write(b *testing.B, c *harness.Cluster, writers int, kind, what string) result {
	var commands []*exec.Cmd
	for i, n := range c.Nodes() {
		commands = append(commands, wrk(n.URL, (writers+i)/len(c.Nodes()), kind, c.Key, what))
	}
	return generate(b, commands...)
}
