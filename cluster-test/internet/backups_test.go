package internet

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

// bucket is an S3 server with one bucket, behind a proxy that can kill the node which is uploading.
type bucket struct {
	// url leads to the bucket itself, and needs no keys.
	url   string
	front *httptest.Server
	// onUpload is called once, with the access key of the next upload's first part, which is then dropped.
	onUpload atomic.Pointer[func(accessKey string)]
}

func startBucket(t *testing.T) *bucket {
	withPrograms(t, "gofakes3")
	address := freeAddress("127.0.0.1")
	serve(t, exec.Command("gofakes3", "-backend", "memory", "-initialbucket", "backups", "-quiet", "-host", address), address)
	b, proxy := &bucket{url: "http://" + address + "/backups"}, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	b.front = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("partNumber") {
			if hook := b.onUpload.Swap(nil); hook != nil {
				_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
				(*hook)(strings.Split(credential, "/")[0])
				return
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(b.front.Close)
	return b
}

// use has a node back up to the bucket, with its name as its access key.
func (b *bucket) use(t *testing.T, n *harness.Node) {
	trust := filepath.Join(t.TempDir(), "s3.pem")
	must(0, os.WriteFile(trust, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: b.front.Certificate().Raw}), 0o600))
	n.Args = []string{"--backup-to=s3://backups/punt", "--backup-every=1s", "--backup-keep=2"}
	n.Env = []string{"AWS_ENDPOINT_URL=" + b.front.URL, "AWS_ACCESS_KEY_ID=" + n.Name, "AWS_SECRET_ACCESS_KEY=very-secret", "SSL_CERT_FILE=" + trust}
}

func (b *bucket) call(method, path, body string) string {
	response := must(http.DefaultClient.Do(must(http.NewRequest(method, b.url+path, strings.NewReader(body)))))
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

// awaitBackups waits until a node knows of scheduled backups that meet a condition, and returns them.
func awaitBackups(c *harness.Cluster, n *harness.Node, what string, holds func(*api.Backups) bool) (backups *api.Backups) {
	c.Await(what, func() error {
		status, err := n.Status()
		if err != nil {
			return err
		}
		if backups = status.Backups; backups == nil || !holds(backups) {
			return fmt.Errorf("the backups are %+v", backups)
		}
		return nil
	})
	return backups
}

func withLinks(links uint64) func(*api.Backups) bool {
	return func(b *api.Backups) bool { return b.Last != nil && b.Last.Links == links }
}

func TestABackupToS3SurvivesItsNodeAndRestores(t *testing.T) {
	b := startBucket(t)
	configure := func(n *harness.Node) { b.use(t, n) }
	c := harness.Start(t, harness.Options{Groups: 1, Configure: configure})
	first := awaitBackups(c, c.Node(0), "the first backup is made", withLinks(0)).Last
	// Beside punt's own are another file, and one that only has a name like theirs.
	foreign := []string{"punt/notes.txt", "punt/punt-" + must(c.Status()).ID + "-20010101T000000.000Z.punt"}
	for _, name := range foreign {
		b.call(http.MethodPut, "/"+name, "not punt's")
	}
	manual := strings.Fields(must(punt(c.Node(1), "backup", "s3://backups/punt")))[2]
	codes := []string{must(c.Node(0).Create(target))}

	uploading := make(chan *harness.Node, 1)
	b.onUpload.Store(new(func(name string) {
		for _, n := range c.Nodes() {
			if n.Name == name {
				n.Kill()
				uploading <- n
			}
		}
	}))
	c.Await("a node dies in an upload", func() error {
		if len(uploading) == 0 {
			return errors.New("none has")
		}
		return nil
	})
	survivor := c.Others(<-uploading)[0]
	expect(t, b.call(http.MethodGet, "?uploads", ""), "<Upload>")
	c.Await("a link is created", func() error {
		codes = append(codes[:1], "later")
		return survivor.Call(http.MethodPost, "/api/v1/links", api.NewLink{LongURL: target, ShortCode: "later"}, nil)
	})
	awaitBackups(c, survivor, "another node makes the backup", withLinks(2))
	c.Await("the old backups and the dead node's upload are deleted", func() error {
		listing := b.call(http.MethodGet, "", "") + b.call(http.MethodGet, "?uploads", "")
		if strings.Contains(listing, path.Base(first.URL)) || strings.Contains(listing, "<Upload>") || strings.Count(listing, "<Key>") != 2+len(foreign)+1 {
			return errors.New(listing)
		}
		return contains(listing, append(foreign, path.Base(manual))...)
	})
	status, _ := punt(survivor, "status") // It fails, since a node is down.
	expect(t, status, "Last good backup: ", "s ago, by n", "to s3://backups/punt/punt-")
	if age := must(survivor.Metric("punt_backup_age_seconds")); age <= 0 || age > harness.Patience.Seconds() {
		t.Errorf("the backup's age is %v", age)
	}
	for _, n := range c.Nodes() {
		if n.Kill(); strings.Contains(n.Log(), "very-secret") {
			t.Errorf("%v has logged its key", n)
		}
	}

	// The new cluster has the same flags, so its own empty backup is the newest by the time of the restore.
	fresh := harness.Start(t, harness.Options{Nodes: 1, Groups: 1, Configure: configure})
	n := fresh.Node(0)
	awaitBackups(fresh, n, "the new cluster has backed itself up", withLinks(0))
	if _, err := punt(n, "restore", "--check", "s3://backups/punt"); err == nil || !strings.Contains(err.Error(), "backups of 2 clusters") {
		t.Errorf("a check of one of two clusters' backups gave %v", err)
	}
	expect(t, must(punt(n, "restore", "s3://backups/punt")), "2 restored")
	for _, code := range codes {
		must(0, n.Redirects(code, target))
	}
	must(punt(n, "backup", "s3://backups/by/name.punt"))
	expect(t, must(punt(n, "restore", "--check", "--json", "s3://backups/by/name.punt")), `"links": 2`)
	if _, err := punt(n, "backup", "s3://missing/punt"); err == nil || !strings.Contains(err.Error(), "bucket does not exist") {
		t.Errorf("a backup to a missing bucket gave %v", err)
	}
}

func TestABackupToS3OverPlainHTTP(t *testing.T) {
	b := startBucket(t)
	n := harness.Start(t, harness.Options{Nodes: 1, Groups: 1}).Node(0)
	must(n.Create(target))
	n.Env = []string{"AWS_ENDPOINT_URL=" + strings.TrimSuffix(b.url, "/backups"), "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=very-secret"}
	must(punt(n, "backup", "s3://backups/punt"))
	expect(t, must(punt(n, "restore", "--check", "--json", "s3://backups/punt")), `"links": 1`)
}

func TestAFailingBackupSaysWhyAndDeletesNothing(t *testing.T) {
	withPrograms(t)
	dir := filepath.Join(t.TempDir(), "backups")
	// Only the last node has the flag, and it need not lead.
	c := harness.Start(t, harness.Options{Groups: 1, Configure: func(n *harness.Node) {
		if n.Index == 2 {
			n.Args = []string{"--backup-to=" + dir, "--backup-every=1s", "--backup-keep=1"}
		}
	}})
	n := c.Node(0)
	c.Appoint(n, 0)
	code := must(n.Create(target))
	awaitBackups(c, n, "a backup is made", withLinks(1))

	// A file takes the directory's place, while the node is stopped so that it cannot make the directory again.
	must(0, c.Node(2).Stop())
	must(0, os.Rename(dir, dir+".away"))
	must(0, os.WriteFile(dir, nil, 0o600))
	c.Node(2).Start()
	failed := awaitBackups(c, n, "a backup fails", func(b *api.Backups) bool { return b.LastError != "" })
	status, _ := punt(n, "status") // Whether the cluster is healthy yet does not matter.
	expect(t, status, "Last good backup: ", "The last attempt, by n2, failed: ", "not a directory")
	must(os.Stat(filepath.Join(dir+".away", filepath.Base(failed.Last.URL))))

	fresh := harness.Start(t, harness.Options{Nodes: 1, Groups: 1}).Node(0)
	expect(t, must(punt(fresh, "restore", dir+".away")), "The newest backup is ", "1 restored")
	must(0, fresh.Redirects(code, target))
	if status := must(fresh.Status()); status.Backups != nil {
		t.Errorf("the restored cluster claims the backups %+v", status.Backups)
	}
}
