package report

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"math"
	"time"

	"github.com/punt/punt/cluster-test/internal/model"
)

// The picture is two panels, reads above writes, each with latency on a logarithmic scale. Lengths are in pixels.
const (
	width, left, right = 960, 64, 16
	top, panel, gap    = 76, 200, 24
	height             = top + 2*panel + gap + 48
	// Dots that fall in one cell of this size are drawn once.
	cell = 3

	fastest = 100 * time.Microsecond
	decades = 5
)

// DrawLatency writes an SVG picture with a dot for each operation, at the time it was sent, and the faults shaded.
func (r Run) DrawLatency(w io.Writer) error {
	p := &picture{span: max(r.Time, time.Second)}
	p.printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="11">`, width, height)
	p.printf(`<rect width="%d" height="%d" fill="white"/>`, width, height)
	for i, window := range r.Windows {
		p.shade(window, i%5)
	}
	p.axes()
	for i, series := range []struct {
		label, colour string
		has           func(model.Outcome) bool
	}{
		{"answered", "#0072b2", model.Outcome.Definite},
		{"refused", "#e69f00", func(o model.Outcome) bool { return o == model.NotApplied }},
		{"unknown, or given up", "#cc3311", func(o model.Outcome) bool { return !o.Definite() && o != model.NotApplied }},
	} {
		p.printf(`<text x="%d" y="%d" fill="%s">● %s</text>`, left+90*i, height-8, series.colour, series.label)
		p.dots(r.History, series.colour, series.has)
	}
	p.printf(`</svg>`)
	_, err := p.WriteTo(w)
	return err
}

type picture struct {
	bytes.Buffer
	span time.Duration
}

func (p *picture) printf(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func (p *picture) x(at time.Duration) int {
	return left + int((width-left-right)*min(at, p.span).Seconds()/p.span.Seconds())
}

func y(writes bool, latency time.Duration) int {
	bottom := top + panel
	if writes {
		bottom += gap + panel
	}
	share := math.Log10(float64(max(latency, fastest))/float64(fastest)) / decades
	return bottom - int(panel*min(share, 1))
}

// shade marks a fault, with its name on one of several rows so that neighbours do not collide.
func (p *picture) shade(w Window, row int) {
	from, labelY := p.x(w.From), 4+13*row
	p.printf(`<rect x="%d" y="%d" width="%d" height="%d" opacity=".07"/>`, from, labelY, max(p.x(w.To)-from, 1), top+2*panel+gap-labelY)
	p.printf(`<text x="%d" y="%d">%s</text>`, min(from+2, width-110), labelY+11, html.EscapeString(w.Fault))
}

func (p *picture) axes() {
	for i, title := range []string{"reads", "writes"} {
		for decade, latency := 0, fastest; decade <= decades; decade, latency = decade+1, 10*latency {
			at := y(i == 1, latency)
			p.printf(`<path d="M%d %dH%d" stroke="#ddd"/>`, left, at, width-right)
			p.printf(`<text x="%d" y="%d" text-anchor="end">%v</text>`, left-6, at+4, latency)
		}
		p.printf(`<text transform="translate(14 %d) rotate(-90)" text-anchor="middle" font-weight="bold">%s</text>`, top+panel/2+i*(panel+gap), title)
	}
	for at := time.Duration(0); at <= p.span; at += (p.span/10 + time.Second/2).Round(time.Second) {
		p.printf(`<text x="%d" y="%d" text-anchor="middle">%v</text>`, p.x(at), top+2*panel+gap+16, at)
	}
}

func (p *picture) dots(history []model.Op, colour string, has func(model.Outcome) bool) {
	fmt.Fprintf(p, `<path stroke="%s" stroke-width="2.4" stroke-linecap="round" d="`, colour)
	drawn := map[[2]int]bool{}
	for _, op := range history {
		dot := [2]int{p.x(op.Call), y(op.Kind.Writes(), op.Return-op.Call)}
		if at := [2]int{dot[0] / cell, dot[1] / cell}; has(op.Outcome) && op.Call <= p.span && !drawn[at] {
			drawn[at] = true
			fmt.Fprintf(p, "M%d %dh0", dot[0], dot[1])
		}
	}
	p.printf(`"/>`)
}
