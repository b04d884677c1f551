package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

const (
	chartWidth  = 72
	chartHeight = 8
	maxTallies  = 10
)

func (c *cli) linkStatsCommand() *cobra.Command {
	var query api.StatsQuery
	cmd := c.oneLinkCommand("stats LINK", "Chart a link's visits", func(ctx context.Context, cluster *client.Client, ref client.Ref) error {
		stats, err := cluster.Stats(ctx, ref, query)
		if err != nil {
			return err
		}
		return c.show(stats, func(t *table) { printStats(t, stats) })
	})
	cmd.Example = `  punt link stats launch
  punt link stats launch --step minute --from 90m`
	moment := func(t *time.Time) func(string) error {
		return func(text string) (err error) {
			*t, err = parseMoment(text, time.Now(), time.UTC)
			return err
		}
	}
	cmd.Flags().Func("from", "chart from this `TIME`: 2030-01-31, 2030-01-31T18:00:00Z, or 7d for that long ago", moment(&query.From))
	cmd.Flags().Func("to", "chart up to this `TIME`", moment(&query.To))
	cmd.Flags().StringVar(&query.Step, "step", "", "count visits by this `PERIOD`: minute, hour or day")
	return cmd
}

func (c *cli) linkDeleteVisitsCommand() *cobra.Command {
	cmd := c.oneLinkCommand("delete-visits LINK", "Delete a link's visits for good, and keep the link", func(ctx context.Context, cluster *client.Client, ref client.Ref) error {
		deleted, err := cluster.DeleteVisits(ctx, ref)
		if err != nil {
			return err
		}
		return c.show(deleted, func(*table) {
			c.note("Deleted the visits by people: %d, and by bots: %d.", deleted.Visits, deleted.Bots)
		})
	})
	cmd.Example = `  punt link delete-visits launch`
	return cmd
}

func printStats(t *table, stats *api.Stats) {
	t.row("total", stats.Total)
	t.row("last hour", stats.LastHour)
	t.row("bots", stats.Bots)
	t.gap()
	for _, line := range chart(stats.Series, stats.Step) {
		t.line("%s", line)
	}
	for i, tallies := range [][]api.Tally{stats.Referrers, stats.Devices, stats.Browsers, stats.Countries} {
		if len(tallies) == 0 {
			continue
		}
		t.gap()
		t.row([]string{"REFERRER", "DEVICE", "BROWSER", "COUNTRY"}[i], "VISITS")
		for _, tally := range tallies[:min(len(tallies), maxTallies)] {
			t.row(tally.Name, tally.Visits)
		}
	}
}

// chart draws a bar for each point or, if there are many, for each few points together. A bar with even one visit is
// drawn visibly.
func chart(series []api.Point, step string) []string {
	if len(series) == 0 {
		return nil
	}
	merged := (len(series) + chartWidth - 1) / chartWidth
	var bars []uint64
	for points := range slices.Chunk(series, merged) {
		var sum uint64
		for _, point := range points {
			sum += point.Visits
		}
		bars = append(bars, sum)
	}
	if merged > 1 {
		step = fmt.Sprintf("%d %ss", merged, step)
	}
	const layout = "2006-01-02 15:04"
	span := fmt.Sprintf("%s to %s UTC", series[0].Time.UTC().Format(layout), series[len(series)-1].Time.UTC().Format(layout))
	peak := slices.Max(bars)
	if peak == 0 {
		return []string{"No visits from " + span}
	}

	lines := []string{fmt.Sprintf("Visits per %s, %s", step, span)}
	blocks := []rune(" ▁▂▃▄▅▆▇█")
	label := strconv.FormatUint(peak, 10)
	margin, thickness := len(label), min(chartWidth/len(bars), 3)
	for level := chartHeight - 1; level >= 0; level-- {
		line := fmt.Sprintf("%*s │", margin, label)
		for _, visits := range bars {
			eighths := int(math.Ceil(float64(visits) / float64(peak) * chartHeight * 8))
			line += strings.Repeat(string(blocks[min(max(eighths-level*8, 0), 8)]), thickness)
		}
		lines, label = append(lines, strings.TrimRight(line, " ")), ""
	}
	return append(lines, fmt.Sprintf("%*d └%s", margin, 0, strings.Repeat("─", len(bars)*thickness)))
}
