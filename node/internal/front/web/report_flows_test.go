package web_test

import (
	"strings"
	"testing"
	"time"

	"github.com/punt/punt/node/internal/testkit/nodetest"
	"github.com/punt/punt/rpc/api"
)

// testReport uses the overview in a browser whose zone is five and a half hours ahead of UTC.
func testReport(t *testing.T, s *site) {
	b := s.signInAs(t, "reporter", api.RoleEditor)
	records := []api.Record{
		{ShortCode: "flyer", LongURL: "https://example.com/1", Tags: []string{"autumn"}, User: "reporter", Visits: 1200},
		{ShortCode: "poster", LongURL: "https://example.com/2", User: "reporter"},
	}
	must(s.admin.Import(t.Context(), records, api.ImportQuery{}))(t)
	// At 20:00 UTC, it is the next day in the browser's zone.
	evening := time.Now().UTC().Truncate(24 * time.Hour).Add(-4*time.Hour - 4*24*time.Hour)
	for _, v := range []struct {
		ago           time.Duration
		code, referer string
	}{
		{time.Since(evening), "flyer", "https://news.example/"}, {24*time.Hour + time.Minute, "flyer", ""},
		{time.Hour, "flyer", "https://news.example/"}, {0, "flyer", ""}, {0, "poster", "https://news.example/"},
	} {
		s.clock.ago.Store(int64(v.ago))
		s.visit(t, v.code, "Referer", v.referer)
	}
	nodetest.Eventually(t, "the visits show", func() bool {
		return must(s.admin.Report(t.Context(), api.ReportQuery{VisitFilter: api.VisitFilter{User: "reporter"}}))(t).Visits == 5
	})
	const visits = ".figures > :first-child dd"

	b.open("?tag=autumn")
	b.follow(`.head a[href*="overview"]`)
	b.want(visits, "4")
	b.follow(`.filters a.plain`)
	b.want(visits, "5")
	b.want(`[aria-label=Links] .name`, "flyer\nposter")
	b.follow(`[aria-label=Referrers] a[href*="news"]`)
	b.want(visits, "3")
	b.follow(`[aria-label=Links] a[href*="flyer"]`)
	b.want(visits, "2")
	b.wantPart(".imported", "1,200 of this link’s visits were imported")
	b.look("overview-filtered")
	if name, file := b.download(`.head a[href*="report?"]:last-child`); !strings.HasPrefix(name, "visits-") || strings.Count(file, ",flyer,false,news.example,") != 2 || strings.Count(file, "\n") != 3 {
		t.Errorf("the file %s holds:\n%s", name, file)
	}
	b.follow(`.head a[href*="visits?"]`)
	b.want("tbody td:nth-child(2)", "flyer\nflyer")
	b.want("tbody td:nth-child(3)", "news.example\nnews.example")
	b.want("tbody td:nth-child(4)", "Script\nScript")
	b.look("visits")
	b.follow(`.head a[href*="overview"]`)
	b.want(visits, "2")
	b.follow(`.chips a:not([href*="referrer"])`)
	b.want(visits, "4")

	localDay := evening.AddDate(0, 0, 1).Format(time.DateOnly)
	if _, file := b.download(`a[href*="by=day"]`); !strings.HasPrefix(file, "name,visits,visitors\n"+localDay+",1,1\n") {
		t.Errorf("the chart's file holds:\n%s", file)
	}
	b.fill("from", localDay, "to", localDay)
	b.follow(".filters button")
	b.want(visits, "1")
	b.click(".chart + details summary")
	b.wantPart(".chart + details", "1:00")
	b.fill("to", evening.Format(time.DateOnly))
	b.follow(".filters button")
	b.wantStatus(400)
	b.wantPart("[role=alert]", "before the first day")

	const bars = `[...document.querySelectorAll(".plot p")].map(p => p.textContent).join()`
	b.open("link?code=flyer&period=day")
	b.wantPart(".imported", "1,200")
	b.wantPart(".inset h2", "2 visits")
	own := eval[string](b, bars)
	b.follow(`.head a[href*="overview"]`)
	b.want(visits, "2")
	// The two charts differ by right if an hour has begun between them.
	if reported := eval[string](b, bars); reported != own && reported[:16] == own[:16] {
		t.Errorf("the link's chart of the last day has\n%s, and its report has\n%s", own, reported)
	}

	for _, page := range []string{"link?code=flyer&period=year", "overview?window=year"} {
		b.open(page)
		if n := eval[int](b, `document.querySelectorAll(".plot > div").length`); n != 12 {
			t.Errorf("%s has %d bars", page, n)
		}
	}
}
