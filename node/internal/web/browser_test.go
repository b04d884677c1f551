package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/punt/punt/node/internal/nodetest"
)

// intranet is a name for the cluster's loopback address, under which the browser does not count it as secure.
const intranet = "intranet.test"

func findBrowser(t *testing.T) string {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("skipping the browser tests: there is no chromium on PATH")
	}
	return path
}

// startBrowser starts a Chromium that can reach nothing but one loopback address.
func startBrowser(t *testing.T, path, address string) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Env("TZ=Asia/Kolkata"), chromedp.Flag("lang", "en-US"),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", fmt.Sprintf("MAP %s %s, MAP * ~NOTFOUND, EXCLUDE %[2]s", intranet, address)),
		// The sandbox cannot start as root or in most containers, and the only pages are the tests' own.
		chromedp.NoSandbox, chromedp.WSURLReadTimeout(time.Minute),
	)
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopAllocator)
	browser, stop := chromedp.NewContext(allocator)
	t.Cleanup(stop)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}

// tab is one person's browser, with cookies of its own. Anything that goes wrong in it fails the test.
type tab struct {
	t    *testing.T
	ctx  context.Context
	node string
	// status is that of the page on show.
	status int
}

func newTab(t *testing.T, browser context.Context, node string) *tab {
	ctx, stop := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	t.Cleanup(stop)
	b := &tab{t: t, ctx: ctx, node: node}
	var mu sync.Mutex
	var complaints []string
	b.check(chromedp.Listen(ctx, func(event any) {
		if text := complaint(event); text != "" {
			mu.Lock()
			defer mu.Unlock()
			complaints = append(complaints, text)
		}
	}))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		for _, text := range complaints {
			t.Errorf("the console says: %s", text)
		}
	})
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

// complaint returns the text of an event that shows as an error in the console. A page with a 4xx status is one to the
// browser; the tests check those statuses themselves.
func complaint(event any) string {
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		text, _ := json.Marshal(e.ExceptionDetails)
		return string(text)
	case *runtime.EventConsoleAPICalled:
		return fmt.Sprint("a call of console.", e.Type)
	case *log.EventEntryAdded:
		part := strings.Contains(e.Entry.URL, "/static/") || strings.Contains(e.Entry.URL, "/qr?")
		if e.Entry.Level == "error" && (part || !strings.Contains(e.Entry.Text, "with a status of 4")) {
			return e.Entry.Text + " " + e.Entry.URL
		}
	}
	return ""
}

func (b *tab) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	b.check(err)
	return result
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

func eval[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
}

// load does something that leads to another page, and waits until that page has been drawn and has placed the focus.
func (b *tab) load(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, step)
	b.check(err)
	b.status = int(response.Status)
	eval[bool](b, `new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(() => drawn(true))))`)
}

func (b *tab) open(page string) {
	b.t.Helper()
	b.load(chromedp.Navigate(b.node + "/-/ui/" + page))
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *tab) follow(selector string) {
	b.t.Helper()
	b.load(chromedp.Click(chromedp.CSS(selector)))
}

// enter types into whatever has the focus, and presses Enter to go to another page.
func (b *tab) enter(text string) {
	b.t.Helper()
	b.paste(text)
	b.load(chromedp.KeyEvent("\r"))
}

func (b *tab) paste(text string) {
	b.t.Helper()
	if text != "" && !eval[bool](b, `document.execCommand("insertText", false, %q)`, text) {
		b.t.Fatal("the focus is not in a text field")
	}
}

// fill sets fields, given as names and values in turn.
func (b *tab) fill(pairs ...string) {
	b.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		eval[bool](b, `{
			const field = document.getElementsByName(%q)[0];
			if (!field.checkVisibility()) throw new Error(field.name + " is hidden");
			field.focus();
			field.value = %q;
			field.dispatchEvent(new Event("input", {bubbles: true}));
		}`, pairs[i], pairs[i+1])
	}
}

// confirm presses the button that asks a question, and says yes.
func (b *tab) confirm(id string) {
	b.t.Helper()
	b.click(fmt.Sprintf(`.danger[popovertarget="confirm-%s"]`, id))
	b.follow("dialog:popover-open .primary")
}

// text returns what the elements that match a selector hold, a line each.
func (b *tab) text(selector string) string {
	b.t.Helper()
	return eval[string](b, `[...document.querySelectorAll(%q)].map(e => (e.matches("input, select, textarea") ? e.value : e.innerText).trim()).join("\n")`, selector)
}

func (b *tab) want(selector, text string) {
	b.t.Helper()
	if got := b.text(selector); got != text {
		b.t.Fatalf("%s holds %q, want %q, on this page:\n%s", selector, got, text, b.text("main"))
	}
}

func (b *tab) wantPart(selector, part string) {
	b.t.Helper()
	if got := b.text(selector); !strings.Contains(got, part) {
		b.t.Fatalf("%s holds %q, want %q in it, on this page:\n%s", selector, got, part, b.text("main"))
	}
}

func (b *tab) wantStatus(status int) {
	b.t.Helper()
	if b.status != status {
		b.t.Fatalf("the status is %d, want %d, on this page:\n%s", b.status, status, b.text("main"))
	}
}

func (b *tab) waitFor(selector, part string) {
	b.t.Helper()
	nodetest.Eventually(b.t, fmt.Sprintf("%s holds %q", selector, part), func() bool { return strings.Contains(b.text(selector), part) })
}

// download returns the name and the content of the file that a link saves.
func (b *tab) download(selector string) (name, content string) {
	b.t.Helper()
	file := eval[[2]string](b, `fetch(document.querySelector(%q).href).then(async r => [r.headers.get("Content-Disposition"), await r.text()])`, selector+"[download]")
	return strings.TrimPrefix(file[0], "attachment; filename="), file[1]
}

// clipboard returns what pasting gives.
func (b *tab) clipboard() string {
	b.t.Helper()
	eval[bool](b, `document.body.appendChild(Object.assign(document.createElement("input"), {id: "pasted"})).focus(), true`)
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Commands: []string{"paste"}})
	b.check(err)
	return b.text("#pasted")
}
