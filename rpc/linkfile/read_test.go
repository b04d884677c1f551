package linkfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/punt/punt/rpc/api"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample(name string) string { return string(must(os.ReadFile(filepath.Join("testdata", name)))) }

func describe(r api.Record) string {
	text := r.Domain + "/" + r.ShortCode + " " + r.LongURL
	add := func(present bool, format string, value any) {
		if present {
			text += fmt.Sprintf(format, value)
		}
	}
	add(r.Title != "", " %q", r.Title)
	add(r.Tags != nil, " %q", r.Tags)
	add(r.CreatedAt != nil, " %s", formatTime(r.CreatedAt))
	add(r.ExpiresAt != nil, " until %s", formatTime(r.ExpiresAt))
	add(r.Visits != 0, " x%d", r.Visits)
	add(r.RedirectStatus != 0, " (%d)", r.RedirectStatus)
	add(r.User != "", " by %s", r.User)
	return text
}

// read reads a file once, for a cluster whose base URL is https://www.example/s.
func read(file io.ReadSeeker, format Format, each func(entry) error) (notices []string, err error) {
	r := newReader(file, format, "https://www.example/s")
	defer r.close()
	err = r.read(each)
	return r.notices, err
}

// outcome is a line for each link, refusal and error, and the notices.
func outcome(file string, format Format) (lines, notices []string) {
	notices, err := read(strings.NewReader(file), format, func(row entry) error {
		if row.Err != nil {
			lines = append(lines, fmt.Sprintf("%s: %v", row.Place, row.Err))
		} else {
			lines = append(lines, describe(row.Record))
		}
		return nil
	})
	if err != nil {
		lines = []string{"error: " + err.Error()}
	}
	return lines, notices
}

// expect compares lines. A wanted one may have "…" in it, once, for any text.
func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	same := len(got) == len(want)
	for i := 0; same && i < len(want); i++ {
		start, rest, loose := strings.Cut(want[i], "…")
		same = got[i] == want[i] || loose && strings.HasPrefix(got[i], start) && strings.Contains(got[i][len(start):], rest)
	}
	if !same {
		t.Errorf("got:\n  %.2000s\nwant:\n  %s", strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

const (
	one = ` https://e.example/one?a=1&b=2 "Prices, plans and more"`
	two = ` https://e.example/two "Lunch menu"`
)

func TestSources(t *testing.T) {
	for name, want := range map[string][]string{
		"shlink.csv": {
			`s.example/aB3dE` + one + ` ["sales" "web"] 2024-03-25T13:30:00Z x1234`,
			`s.example/menu` + two + ` ["food, drink"] 2024-07-14T07:05:00Z x7`,
		},
		"yourls.csv":           {`/aB3dE` + one + ` 2024-03-25T13:30:00Z x1234`, `/menu` + two + ` 2024-07-14T07:05:00Z x7`},
		"yourls-redirects.csv": {`/aB3dE https://e.example/one?a=1&b=2 x1234`, `/menu https://e.example/two x7`},
		"dub.csv": {
			`dub.example/aB3dE https://e.example/one?a=1&b=2 ["sales" "web"] 2024-03-25T13:30:00Z x1234`,
			`dub.example/menu https://e.example/two ["=top|ten"] 2024-07-14T07:05:00Z x7`,
		},
		"bitly.csv": {
			`bit.example/aB3dE` + one + ` 2024-03-25T13:30:00Z x1234`,
			`bit.example/prices` + one + ` 2024-03-25T13:30:00Z`,
			`bit.example/menu` + two + ` 2024-07-14T07:05:00Z x7`,
			`line 4: Status: "Deleted"…`,
		},
		"kutt.json": {
			`/aB3dE` + one + ` 2024-03-25T13:30:00Z until 2040-01-31T18:00:00Z x1234`,
			`/menu https://e.example/two 2024-07-14T07:05:00Z x7`,
			`line 9, item 3: …password`,
			`line 10, item 4: …banned`,
		},
		"chhoto.json":  {`/aB3dE` + one + ` until 2040-01-31T18:00:00Z x1234`, `/menu https://e.example/two x7`},
		"golink.jsonl": {`/aB3dE https://e.example/one?a=1&b=2 2024-03-25T13:30:00Z x1234`, `/v1.2 https://e.example/two 2024-07-14T07:05:00Z`, `line 3: Long: …is a pattern`},
		"bitly.json": {
			`bit.example/aB3dE` + one + ` ["sales" "web"] 2024-03-25T13:30:00Z`, `bit.example/prices` + one + ` ["sales" "web"] 2024-03-25T13:30:00Z`,
			`bit.example/menu` + two + ` 2024-07-14T07:05:00Z`, `line 1, item 3: …deleted`,
		},
		"redirects.txt": {
			`/aB3dE https://e.example/one?a=1&b=2`, `/menu https://e.example/two#top (302)`, `s.example/moved https://e.example/three (301)`,
			`line 6: "/news/*…is a pattern`, `line 7: "/de …has a condition`, `line 8: "/app …a status other`,
		},
		"nginx.conf": {`/aB3dE https://e.example/one?a=1&b=2`, `/menu https://e.example/two;v=1`, `line 6: "~^/news…is a pattern`, `line 7: "/q…is a pattern`},
		"apache.conf": {
			`/aB3dE https://e.example/one?a=1&b=2 (301)`, `/menu https://e.example/two (302)`, `/moved https://e.example/three (301)`,
			`line 5: "RedirectMatch…is a pattern`, `line 7: "RewriteRule…is a pattern`, `line 8: "Redirect gone…is not a redirect`,
		},
		"campaign.csv": {
			`/ https://e.example/sale?utm_source=facebook&utm_medium=social&utm_campaign=Spring+%26+summer "Spring sale" ["sale" "web"] 2024-03-25T00:00:00Z x1234`,
			`/ https://e.example/sale?ref=1&utm_source=newsletter&utm_medium=email#top`,
		},
		"list.txt": {`/ https://e.example/one?a=1,2&b=2`, `/ https://e.example/two;v=1`},
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := outcome(sample(name), Format{})
			expect(t, got, want...)
		})
	}
}

func TestNoticesSayWhatWasPassedOver(t *testing.T) {
	_, notices := outcome("All our links\n\n"+sample("yourls.csv"), Format{})
	expect(t, notices, "the header is on line 3…", `"ip" is not imported`)
	_, notices = outcome(sample("bitly.json"), Format{})
	expect(t, notices, `"id" is not imported`, "the file is one page of several…")
	_, notices = outcome(sample("kutt.json"), Format{})
	expect(t, notices, "the file holds 4 of 9 links…")
}

func workbook(date1904 bool, sheets ...[][]any) string {
	book := excelize.NewFile()
	must(0, book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &date1904}))
	for i, rows := range sheets {
		name := fmt.Sprint("Sheet", i+1)
		must(book.NewSheet(name))
		for line, cells := range rows {
			must(0, book.SetSheetRow(name, fmt.Sprint("A", line+1), &cells))
		}
	}
	return must(book.WriteToBuffer()).String()
}

func TestSpreadsheetFormsGiveTheSameLinks(t *testing.T) {
	const clean = "keyword,url,title,timestamp,clicks\n" +
		"café,https://e.example/a,\"One, \"\"two\"\"\nthree\",2024-03-25 13:30:00,1234\n" +
		"b,https://e.example/b,,,0\n"
	want := []string{`/café https://e.example/a "One, \"two\"\nthree" 2024-03-25T13:30:00Z x1234`, `/b https://e.example/b`}
	separated := func(by string) string {
		return strings.ReplaceAll(strings.ReplaceAll(clean, ",", by), "One"+by, "One,")
	}
	utf16 := func(order unicode.Endianness) string {
		return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(separated("\t")))
	}
	table := [][]any{
		{"Our links"}, {},
		{nil, "Keyword", "URL", "Title", "Timestamp", "Clicks"},
		{nil, "café", "https://e.example/a", "One, \"two\"\nthree", time.Date(2024, 3, 25, 13, 30, 0, 0, time.UTC), 1234},
		{},
		{nil, "b", "https://e.example/b"},
	}
	for name, file := range map[string]string{
		"clean":              clean,
		"byte-order mark":    "\ufeff" + clean,
		"UTF-16LE":           utf16(unicode.LittleEndian),
		"UTF-16BE":           utf16(unicode.BigEndian),
		"CRLF":               strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                 strings.ReplaceAll(clean, "\n", "\r"),
		"no final newline":   strings.TrimSpace(clean),
		"semicolons":         separated(";"),
		"sep line":           "sep=;\n" + separated(";"),
		"spaces":             separated(", "),
		"empty rows":         strings.Replace(clean, "\nb,", "\n\n,,,,\n  \nb,", 1) + ",,,,\n\n",
		"title":              "\"Links, as of \"today\nSource,https://s.example/admin\n\n" + clean,
		"header in words":    strings.Replace(clean, "keyword,url,title,timestamp,clicks", "Short code, LONG URL ,Title,Created_At,Visits,", 1),
		"thousands":          strings.Replace(clean, "1234", `"1,234"`, 1),
		"month first":        strings.Replace(clean, "2024-03-25 13:30:00", "3/25/2024 1:30 PM", 1),
		"workbook":           workbook(false, table),
		"workbook from 1904": workbook(true, table),
		"later sheet":        workbook(false, [][]any{{"Read me"}}, table),
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := outcome(file, Format{})
			expect(t, got, want...)
		})
	}
	t.Run("named encoding", func(t *testing.T) {
		file := must(charmap.Windows1252.NewEncoder().String(clean))
		got, _ := outcome(file, Format{Encoding: "windows-1252"})
		expect(t, got, want...)
		for _, name := range []string{"", "utf-8"} {
			got, _ = outcome(file, Format{Encoding: name})
			expect(t, got, "error: line 2 is not UTF-8…--encoding")
		}
	})
}

func backupFile() string {
	var file bytes.Buffer
	w := must(zstd.NewWriter(&file))
	must(w.Write([]byte("punt backup\n")))
	must(0, w.Close())
	return file.String()
}

func TestRoughRows(t *testing.T) {
	const a, b = "https://e.example/a", "https://e.example/b"
	huge := strings.Repeat("x", 2*maxRowBytes)
	for name, c := range map[string]struct {
		file string
		want []string
	}{
		"empty":                {" \n", []string{"error: the file is empty…"}},
		"header only":          {"url,title\n", nil},
		"bare quote":           {"url,title\n" + a + `,5" disk` + "\n" + b + ",\n", []string{"/ " + a + ` "5\" disk"`, "/ " + b}},
		"unclosed quote":       {"url,title\n\n" + a + ",\"open\n" + b + ",\n", []string{"line 3: …quoted cell", "/ " + b}},
		"lines after a break":  {"url,title\n" + a + ",\"x\ny\"\n,z\n", []string{"/ " + a + ` "x\ny"`, "row 3, on line 4: url is empty"}},
		"unquoted comma":       {"url,title\n" + a + ",one, two\n", []string{`line 2: the row has more cells…"two"`}},
		"count":                {"url,max visits\n" + a + ",n/a\n", []string{`line 2: max visits: "n/a" is not a whole number…`}},
		"ambiguous date":       {"url,created\n" + a + ",03/04/2024\n", []string{`line 2: created: "03/04/2024"…--date-order`}},
		"plain password":       {"url,password\n" + a + ",hunter2\n" + b + ",\n", []string{"line 2: …password", "/ " + b}},
		"code made a number":   {"shortCode,shortUrl,longUrl\n7,s.example/007," + a + "\n1.20E+06,s.example/12e5," + b, []string{"s.example/007 " + a, "s.example/12e5 " + b}},
		"code made a date":     {"shortCode,shortUrl,longUrl\n01-Mar,s.example/mar1," + a, []string{`line 2: shortCode: "01-Mar"…"mar1"`}},
		"front page":           {"Short link,Destination URL\nhttps://dub.example," + a, []string{"line 2: …root_redirect"}},
		"escaped short URL":    {"Short link,Destination URL\nhttps://Dub.example/caf%C3%A9/x," + a, []string{"dub.example/café/x " + a}},
		"everyday words":       {"url,source,user\n" + a + ",newsletter,marketing\n", []string{"/ " + a}},
		"two columns alike":    {"url,URL\n", []string{"error: line 1: two columns…"}},
		"unknown header":       {"name,age\nabc,7", []string{"error: no header…name,age"}},
		"one column":           {"URL\n" + a + ",1\n\"" + b + ",2\"\n", []string{"/ " + a + ",1", "/ " + b + ",2"}},
		"padded list":          {a + ",,\r\n" + b + ",,\r\n,,\r\n", []string{"/ " + a, "/ " + b}},
		"list of pairs":        {a + "," + b + "\n" + a + "\ttitle\n", []string{"line 1: …more than a URL", "line 2: …more than a URL"}},
		"list with a word":     {a + "\nlink\n" + b, []string{"/ " + a, "/ link", "/ " + b}},
		"list in a workbook":   {workbook(false, [][]any{{a}, {}, {b, "x"}}), []string{"/ " + a, `sheet "Sheet1", row 3: …more than a URL`}},
		"broken JSON line":     {`{"url":"` + a + "\"}\n{\"url\":\n\n7\n" + `{"url":"` + b + `"}`, []string{"/ " + a, "line 2: …broken", "line 4: …object", "/ " + b}},
		"JSON of other things": {`[{"name":"x"}, {"url":{"a":1}}, "` + a + `"]`, []string{"line 1, item 1: no key…", "line 1, item 2: url: …not text", "/ " + a}},
		"JSON cut short":       {"[\n{\"url\":\"" + a + "\"},\n{\"url\":", []string{"error: the JSON is cut short…line 3"}},
		"UTF-16, unmarked":     {"u\x00r\x00l\x00", []string{"error: …--encoding utf-16le"}},
		"old workbook":         {"\xd0\xcf\x11\xe0\xa1\xb1", []string{"error: ….xls"}},
		"a backup":             {backupFile(), []string{"error: this is a backup…punt restore"}},
		"an unpacked backup":   {"punt backup\n\xff", []string{"error: this is a backup…punt restore"}},
		"compressed":           {"\x28\xb5\x2f\xfd\x04", []string{"error: …unzstd"}},
		"some other zip":       {"PK\x03\x04junk", []string{"error: …cannot be read"}},
		"endless row":          {"url,title\n" + huge, []string{"error: line 2 is longer than 1 MiB…"}},
		"endless line":         {a + "\n" + huge, []string{"error: line 2 is longer than 1 MiB…"}},
		"endless value":        {`["` + huge, []string{"error: …longer than 1 MiB"}},
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := outcome(c.file, Format{})
			expect(t, got, c.want...)
		})
	}
}

func TestAnUnclosedQuoteInALargeFileCostsOneRow(t *testing.T) {
	const rows = 60_000
	got, _ := outcome("url,title\nx,\"open\n"+strings.Repeat("https://e.example/a,fine\n", rows)+",last\n", Format{})
	if len(got) != rows+2 {
		t.Fatalf("%d rows, want %d", len(got), rows+2)
	}
	expect(t, []string{got[0], got[rows], got[rows+1]}, "line 2: …quoted", `/ https://e.example/a "fine"`, fmt.Sprintf("line %d: url is empty", rows+3))
}

// Whatever read makes of a file, its places are in order and within the file, and its links survive an export.
func FuzzRead(f *testing.F) {
	for _, name := range must(filepath.Glob("testdata/*.*")) {
		f.Add(must(os.ReadFile(name)))
	}
	f.Add([]byte("url;title;created\r\n\"a\";\"b\r\n\"\"c\";3/25/24 1:30 PM\r\n\r\r\n"))
	f.Add([]byte(`{"long_url":"a","short_code":"b","tags":["c"],"title":" d","user":"e"}` + "\n{}"))
	f.Add([]byte(`long_url,short_code,short_url,rules,card` + "\n" + `https://e.example/,a,,"[{""if"":{""os"":[""ios""]},""long_url"":""b""}]","{""title"":""c""}"`))
	f.Fuzz(func(t *testing.T, file []byte) {
		last := 1
		_, _ = read(bytes.NewReader(file), Format{}, func(row entry) error {
			if row.Place.Sheet == "" && (row.Place.Line < last && row.Place.Item != 0 || row.Place.Line < 1 || row.Place.Line > len(file)) {
				t.Errorf("%s comes after line %d, in a file of %d bytes", row.Place, last, len(file))
			}
			last = row.Place.Line
			if row.Err == nil {
				checkRoundTrip(t, []api.Record{{LongURL: "https://e.example/", Title: row.Record.Title, Tags: row.Record.Tags, CreatedAt: row.Record.CreatedAt}})
			}
			return nil
		})
	})
}
