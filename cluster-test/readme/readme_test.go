package readme

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestExamples(t *testing.T) {
	run(t, harness.Examples(t), "http://127.0.0.1:8080/launch\n", "Location: https://example.com/launch\r\n",
		`"long_url":"https://example.com/offer"`, "Location: https://example.com/v2\r\n")
}

func TestRecipes(t *testing.T) {
	page := read(t, filepath.Join(harness.Root(t), "docs", "recipes.md"))
	scripts := append([]string{"punt serve &\npunt status --wait 60s\n"}, harness.Scripts(page)...)
	run(t, scripts, "http://go/jira\n", "https://jira.example/browse/ABC-123\n", "poster,http://127.0.0.1:8080/",
		"\nsms-1001 http://127.0.0.1:8080/", "410\n", "reverted")
}

// run runs examples in one shell, and checks that they print some texts.
func run(t *testing.T, scripts []string, wanted ...string) {
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("the examples have fixed ports, so they run on a loopback address of their own, which takes Linux")
	}
	t.Parallel()
	host := fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
	onHost := strings.NewReplacer("127.0.0.1", host).Replace
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-ec", "trap 'kill $(jobs -p); wait' EXIT\n"+onHost(strings.Join(scripts, "")))
	shell.Dir = t.TempDir()
	shell.Env = []string{
		"PATH=" + filepath.Dir(harness.Punt(t)) + ":" + os.Getenv("PATH"),
		"PUNT_HTTP=" + host + ":8080", "PUNT_PEER=" + host + ":7420", "PUNT_URL=http://" + host + ":8080",
	}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	out, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, want := range wanted {
		if !strings.Contains(string(out), onHost(want)) {
			t.Errorf("the examples did not print %q:\n%s", onHost(want), out)
		}
	}
}

func TestLinksBetweenPages(t *testing.T) {
	readme := filepath.Join(harness.Root(t), "README.md")
	pages, _ := filepath.Glob(filepath.Join(harness.Root(t), "docs", "*.md"))
	for _, page := range pages {
		if link := "(docs/" + filepath.Base(page) + ")"; !strings.Contains(read(t, readme), link) {
			t.Errorf("the README's table lacks %s", link)
		}
	}
	for _, page := range append(pages, readme) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(prose(t, page), -1) {
			target, anchor := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page))), link[2]
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which is not there", filepath.Base(page), link[1])
			} else if anchor != "" && !slices.Contains(anchors(prose(t, target)), anchor) {
				t.Errorf("%s links to #%s, and %s has no such heading", filepath.Base(page), anchor, filepath.Base(target))
			}
		}
	}
}

// prose returns a page without its blocks of code.
func prose(t *testing.T, path string) string {
	return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(read(t, path), "")
}

// anchors returns the names by which a link reaches a page's headings: in lower case, with hyphens and no punctuation.
func anchors(page string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
