package clustertest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nlnwa/whatwg-url/url"

	"github.com/punt/punt/cluster-test/internal/harness"
)

func TestRealURLsSurviveKillingEveryNode(t *testing.T) {
	slow(t)
	name := filepath.Join(harness.Root(t), "..", "shared", "data", "real-urls.txt")
	text, err := os.ReadFile(name)
	if errors.Is(err, os.ErrNotExist) {
		t.Skip(name, "is not there")
	}
	check(t, err)
	lines := strings.Split(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), "\n")
	input, err := os.Open(name)
	check(t, err)
	defer input.Close()

	c := harness.Start(t, harness.Options{TimeScale: calm})
	var progress bytes.Buffer
	shorten := c.Node(0).Command("shorten", "--progress")
	shorten.Stdin, shorten.Stderr = input, &progress
	out, err := shorten.Output()
	shortURLs := strings.Fields(string(out))
	if err != nil || len(shortURLs) != len(lines) {
		t.Fatalf("%d short URLs for %d lines: %v\n%s", len(shortURLs), len(lines), err, &progress)
	}
	for _, want := range []string{"█", fmt.Sprintf("/%d", len(lines)), fmt.Sprint(len(lines), " shortened, 0 refused")} {
		if !strings.Contains(progress.String(), want) {
			t.Errorf("the progress lacks %q: %q", want, &progress)
		}
	}
	made := links{}
	for i, line := range lines {
		parsed, err := url.Parse(strings.TrimSpace(line))
		check(t, err)
		made[path.Base(shortURLs[i])] = parsed.Href(false)
	}
	if len(made) != len(lines) {
		t.Fatalf("%d codes for %d lines", len(made), len(lines))
	}
	check(t, made.redirect(c.Node(1), c.Node(2)))

	for _, n := range c.Nodes() {
		n.Kill()
	}
	for _, n := range c.Nodes() {
		n.Start()
	}
	c.AwaitSettled()
	check(t, made.redirect(c.Node(1), c.Node(2)))
}
