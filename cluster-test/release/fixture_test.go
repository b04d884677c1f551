package release

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/backup"
)

// The files of a fixture, in testdata/formatN.
const (
	dataFile     = "data.zip"
	backupFile   = "backup.punt"
	expectedFile = "expected.json"
)

// expected is what the release that wrote a fixture said about it.
type expected struct {
	Now time.Time
	// Replies has the API's answer for each of many paths.
	Replies map[string]any
	// Frames is the backup, by the names of its fields.
	Frames []any
	// Repeats are the creates that left a claim, each with the answer to sending it again.
	Repeats []repeat
	// NextCode is the next code that the data directory generates.
	NextCode string

	// The rest are since format 2.

	// Local has the answers that only the data directory gives, because no backup holds what they show.
	Local map[string]any
	// Unexported has the records in the data directory that a backup leaves out, wholly or in part.
	Unexported []any
	// Secrets has the keys, cookies and tokens that were given out, each under a name that starts with its half.
	Secrets map[string]string
}

// readFixture returns the directory of a format's fixture, and what is expected of it.
func readFixture(t *testing.T, format int) (fixture string, want expected) {
	fixture = fmt.Sprint("testdata/format", format)
	check(t, json.Unmarshal([]byte(read(fixture, expectedFile)), &want))
	return fixture, want
}

// unzip returns a fresh copy of a fixture's data directory.
func unzip(t *testing.T, fixture string) string {
	archive, dir := must(zip.OpenReader(filepath.Join(fixture, dataFile))), t.TempDir()
	check(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
	return dir
}

type repeat struct {
	IdempotencyKey, Body, Code string
	Status                     int
}

// stillClock has a wall clock that moves only when it is told to, so that nothing in a fixture ever expires.
type stillClock struct {
	now     atomic.Int64
	started time.Time
}

func clockAt(now time.Time) *stillClock {
	c := &stillClock{started: time.Now()}
	c.now.Store(now.UnixNano())
	return c
}

func (c *stillClock) tick()                  { c.pass(time.Second) }
func (c *stillClock) pass(d time.Duration)   { c.now.Add(int64(d)) }
func (c *stillClock) Now() time.Time         { return time.Unix(0, c.now.Load()) }
func (c *stillClock) Elapsed() time.Duration { return time.Since(c.started) }

// lone is a cluster of one node, in the test's process.
type lone struct {
	*node.Node
	*admin
}

func startLone(t *testing.T, config node.Config) *lone {
	config.Name, config.Zone, config.HTTP, config.Peer = "fixture", "west", "127.0.0.1:0", "127.0.0.1:0"
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	config.GeoIP, config.TrustedProxies = "testdata/countries.mmdb", loopback
	if config.Dial == nil {
		config.Dial = dialOnly("")
	}
	n := &lone{Node: must(node.Start(t.Context(), config))}
	n.admin = &admin{t: t, url: "http://" + n.HTTPAddr()}
	t.Cleanup(func() { check(t, errors.Join(n.Err(), n.Close())) })
	if config.ACMEDirectory != "" {
		// The node is called by its address, for which it has no certificate.
		n.url, n.via = "https://"+n.HTTPAddr(), &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	}
	await(t, cmp.Or(n.via, direct), n.url+"/-/ready?all", http.StatusOK)
	n.useKey(read(config.DataDir, "admin.key"))
	n.settle()
	return n
}

// dialOnly lets a node reach one peer at most. Something else may now be at the other addresses that its records name.
func dialOnly(peer string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != peer {
			return nil, errors.New("it has no such peer")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}

func (n *lone) settle() {
	awaitReply(n.admin, "cluster", func(status api.Cluster) bool {
		return status.Settled && len(status.Nodes) == 1 && status.Nodes[0].Peer == n.PeerAddr()
	})
}

func parse(text []byte) (value any) {
	if err := json.Unmarshal(text, &value); err != nil {
		panic(err)
	}
	return value
}

// frames returns what a backup holds, with the header first. It leaves out the single visits.
func frames(t *testing.T, file []byte) (all []proto.Message) {
	r := must(backup.NewReader(bytes.NewReader(file)))
	all = append(all, r.BackupHeader)
	for _, record := range r.Meta {
		all = append(all, record.Value())
	}
	check(t, r.Each(func(record *pb.Record) error { all = append(all, proto.Clone(record)); return nil }))
	return all
}

// named gives messages by the names of their fields, so that a field whose number has changed no longer matches.
func named(messages []proto.Message) (values []any) {
	for _, message := range messages {
		values = append(values, parse(must(protojson.Marshal(message))))
	}
	return values
}
