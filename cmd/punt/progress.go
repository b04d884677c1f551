package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress is a bar on standard error that makes way for other lines.
type progress struct {
	*cli
	bar *progressbar.ProgressBar
}

// newProgress takes a total of -1 for one that is not known.
func (c *cli) newProgress(shown bool, doing string, total int) *progress {
	out := c.stderr
	if !shown {
		out = io.Discard
	}
	if total == 0 {
		total = -1
	}
	return &progress{c, progressbar.NewOptions(total,
		progressbar.OptionSetWriter(out),
		progressbar.OptionSetDescription(doing),
		progressbar.OptionSetWidth(24),
		progressbar.OptionShowCount(),
		progressbar.OptionShowIts(),
		progressbar.OptionSetItsString("links"),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish(),
	)}
}

// The bar's errors are those of standard error, where there is no reporting them.

func (p *progress) set(done int) { _ = p.bar.Set(done) }

func (p *progress) clear() { _ = p.bar.Clear() }

func (p *progress) note(format string, args ...any) {
	p.clear()
	p.cli.note(format, args...)
}
