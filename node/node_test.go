package node_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"log/slog"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/store"
	"github.com/punt/punt/node"
	"github.com/punt/punt/node/internal/testkit/leaktest"
	"github.com/punt/punt/node/internal/testkit/nodetest"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
	"github.com/punt/punt/rpc/peerpb"
)

const anyPort = "127.0.0.1:0"

func TestMain(m *testing.M) { leaktest.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refused expects a node to end by itself, at its start or soon after, and to say why.
func refused(t *testing.T, config node.Config, why string) {
	t.Helper()
	n, err := node.Start(t.Context(), config)
	if err == nil {
		defer n.Close()
		nodetest.Eventually(t, "the node ends", func() bool { return n.Err() != nil })
		err = n.Err()
	}
	if !strings.Contains(err.Error(), why) {
		t.Errorf("got %q, want %q", err, why)
	}
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	c := nodetest.Start(t, 3, func(_ int, config *node.Config) {
		config.Visits, config.VisitLog = anyPort, filepath.Join(t.TempDir(), "visits")
	})
	admin, err := client.New(client.Config{URLs: c.URLs, Key: c.Key})
	check(t, err)
	link, err := admin.CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/"})
	check(t, err)
	// The clients leave their connections open, so it is for the nodes to end them.
	visitor := &http.Transport{}
	for _, n := range c.Nodes {
		for _, url := range []string{n.VisitsAddr() + "/" + link.ShortCode, n.VisitsAddr() + "/missing", n.HTTPAddr() + "/-/metrics"} {
			request, err := http.NewRequest(http.MethodGet, "http://"+url, nil)
			check(t, err)
			response, err := visitor.RoundTrip(request)
			check(t, err)
			response.Body.Close()
		}
	}
	check(t, admin.DeleteLink(t.Context(), client.Ref{Code: link.ShortCode}, false))

	for i := range c.Nodes {
		c.Stop(i)
	}
	// One more node is closed while it still waits to join.
	c.Stop(c.Add())
	check(t, leaktest.Find())
}

func TestANewerFormatIsRefusedAndLeftAsItIs(t *testing.T) {
	c := nodetest.Start(t, 1)
	c.Stop(0)
	config := c.Configs[0]
	for name, shift := range map[string]func(by int){
		"directory":   func(by int) { shiftDirectoryFormat(t, config.DataDir, by) },
		"meta store":  func(by int) { shiftStoreFormat(t, filepath.Join(config.DataDir, "groups/0/store"), by) },
		"shard store": func(by int) { shiftStoreFormat(t, filepath.Join(config.DataDir, "groups/1/store"), by) },
	} {
		t.Log(name)
		shift(+1)
		refused(t, config, "run a newer punt")
		shift(-1)
	}
	c.Restart(0)
	c.Settle()
}

func TestARunningNodeMendsItsIdentity(t *testing.T) {
	c := nodetest.Start(t, 1)
	admin, err := client.New(client.Config{URLs: c.URLs, Key: c.Key})
	check(t, err)
	id := c.Status(0).Nodes[0].ID
	for _, names := range [][]string{{"identity"}, {"identity.copy"}, {"identity", "identity.copy"}} {
		sound, err := os.ReadFile(filepath.Join(c.Configs[0].DataDir, "identity"))
		check(t, err)
		for _, name := range names {
			check(t, os.WriteFile(filepath.Join(c.Configs[0].DataDir, name), []byte("damaged"), 0o600))
		}
		_, err = admin.Verify(t.Context())
		check(t, err)
		for _, name := range names {
			if got, err := os.ReadFile(filepath.Join(c.Configs[0].DataDir, name)); !bytes.Equal(got, sound) {
				t.Errorf("after damage to %v, %s holds %.20q (%v)", names, name, got, err)
			}
		}
	}
	c.Restart(0)
	c.Settle()
	if got := c.Status(0).Nodes[0].ID; got != id {
		t.Errorf("node %s came back as %s", id, got)
	}
}

func shiftDirectoryFormat(t *testing.T, dir string, by int) {
	path, identity := filepath.Join(dir, "identity"), &peerpb.Identity{}
	b, err := os.ReadFile(path)
	check(t, err)
	check(t, proto.Unmarshal(b[crc32.Size:], identity))
	identity.Format += uint32(by)
	b, err = proto.Marshal(identity)
	check(t, err)
	check(t, os.WriteFile(path, append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(b)), b...), 0o600))
}

func shiftStoreFormat(t *testing.T, dir string, by int) {
	db, err := pebble.Open(dir, &pebble.Options{ErrorIfNotExists: true})
	check(t, err)
	key, head, batch := []byte("\x00head"), &pb.Head{}, db.NewBatch()
	_, err = store.Get(db, key, head)
	head.Format += uint32(by)
	check(t, errors.Join(err, store.Put(batch, key, head), batch.Commit(pebble.Sync), db.Close()))
}

func TestMistakesInTheConfiguration(t *testing.T) {
	taken, err := net.Listen("tcp", anyPort)
	check(t, err)
	defer taken.Close()
	missing := filepath.Join(t.TempDir(), "missing")
	for why, mistake := range map[string]func(*node.Config){
		"set --advertise":                    func(c *node.Config) { c.Advertise = "0.0.0.0:7420" },
		"--advertise take HOST:PORT":         func(c *node.Config) { c.Peer = "127.0.0.1" },
		"--join takes HOST:PORT":             func(c *node.Config) { c.Join = []string{"127.0.0.1"} },
		"needs --join":                       func(c *node.Config) { c.BootstrapExpect = 3 },
		"--groups must be":                   func(c *node.Config) { c.Groups = -1 },
		"--replicas must be":                 func(c *node.Config) { c.Replicas = 8 },
		"--time-scale must be":               func(c *node.Config) { c.TimeScale = math.NaN() },
		"--cache must be":                    func(c *node.Config) { c.CacheBytes = 256 },
		"--base-url":                         func(c *node.Config) { c.BaseURL = "ftp://example.com" },
		"choose another address with --http": func(c *node.Config) { c.HTTP = taken.Addr().String() },
		"choose another address with --peer": func(c *node.Config) { c.Peer = taken.Addr().String() },
		"read the secret file":               func(c *node.Config) { c.SecretFile = missing },
		missing:                              func(c *node.Config) { c.GeoIP = missing },
	} {
		config := node.Config{DataDir: t.TempDir(), HTTP: anyPort, Peer: anyPort, Logger: slog.New(slog.DiscardHandler)}
		mistake(&config)
		refused(t, config, why)
	}
}
