package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/punt/punt/cluster-test/internal/harness"
)

var (
	rounds    = flag.Int("rounds", 3, "how many times each contender runs")
	roundTime = flag.Duration("round", 5*time.Second, "how long each run lasts")
)

// contender is one side of a comparison.
type contender struct {
	name string
	run  func() float64
}

// compare runs the contenders in turn, and prints each one's median and spread, and its ratio to the first. It also draws
// them, as cluster-test/results/NAME.svg.
func compare(b *testing.B, title, unit string, contenders ...contender) {
	samples := make([][]float64, len(contenders))
	for range *rounds {
		for i, c := range contenders {
			samples[i] = append(samples[i], c.run())
		}
	}
	medians := make([]float64, len(contenders))
	fmt.Printf("\n%s (%s; median, and range of %d rounds)\n", title, unit, *rounds)
	for i, c := range contenders {
		slices.Sort(samples[i])
		medians[i] = samples[i][len(samples[i])/2]
		fmt.Printf("  %-24s %10s  (%s to %s)  %.2f×\n",
			c.name, figure(medians[i]), figure(samples[i][0]), figure(slices.Max(samples[i])), medians[i]/medians[0])
	}
	dir := filepath.Join(harness.Root(b), "cluster-test", "results")
	check(b, os.MkdirAll(dir, 0o755))
	name := strings.ToLower(strings.NewReplacer(" ", "-", ",", "").Replace(title)) + ".svg"
	check(b, os.WriteFile(filepath.Join(dir, name), []byte(chart(title+" ("+unit+")", contenders, medians)), 0o644))
}

// inOwnTime pauses a cluster except during its own rounds, so that its compactions do not run in another's time.
func inOwnTime(c *harness.Cluster, run func() float64) func() float64 {
	each := func(act func(*harness.Node)) {
		for _, n := range c.Nodes() {
			act(n)
		}
	}
	each((*harness.Node).Pause)
	return func() float64 {
		each((*harness.Node).Resume)
		defer each((*harness.Node).Pause)
		c.AwaitSettled()
		return run()
	}
}

func figure(value float64) string {
	if value < 100 {
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.0f", value)
}

func chart(title string, contenders []contender, values []float64) string {
	const left, width, row = 150, 340, 28
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="620" height="%d" font-family="sans-serif" font-size="13">`+"\n", 44+row*len(values))
	fmt.Fprintf(&svg, `<rect width="100%%" height="100%%" fill="#fff"/><text x="10" y="22" font-weight="bold">%s</text>`+"\n", title)
	for i, value := range values {
		y, length, colour := 36+row*i, width*value/slices.Max(values), "#2563eb"
		if i == 0 {
			colour = "#9ca3af"
		}
		fmt.Fprintf(&svg, `<text x="10" y="%d">%s</text><rect x="%d" y="%d" width="%.0f" height="20" fill="%s"/><text x="%.0f" y="%d">%s (%.2f×)</text>`+"\n",
			y+15, contenders[i].name, left, y, length, colour, left+length+6, y+15, figure(value), value/values[0])
	}
	return svg.String() + "</svg>\n"
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
