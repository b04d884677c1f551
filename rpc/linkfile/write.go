package linkfile

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/punt/punt/rpc/api"
)

// A Writer writes an export that Import gives back unchanged. It is complete once Flush has returned.
type Writer interface {
	Write(*api.Record) error
	Flush() error
}

// NewJSONWriter writes JSON Lines.
func NewJSONWriter(w io.Writer) Writer {
	buffered := bufio.NewWriter(w)
	lines := json.NewEncoder(buffered)
	lines.SetEscapeHTML(false)
	return jsonWriter{buffered, lines}
}

type jsonWriter struct {
	buffered *bufio.Writer
	lines    *json.Encoder
}

func (w jsonWriter) Write(r *api.Record) error { return w.lines.Encode(r) }
func (w jsonWriter) Flush() error              { return w.buffered.Flush() }

// NewCSVWriter writes CSV in which a spreadsheet finds no formula. It starts with a byte-order mark, without which
// Excel does not take it for UTF-8.
func NewCSVWriter(w io.Writer) Writer {
	rows := csv.NewWriter(w)
	// This goes no further than the buffer.
	_ = rows.Write([]string{
		"\ufeffshort_url", "short_code", "long_url", "domain", "title", "tags", "created_at", "updated_at", "starts_at",
		"expires_at", "visits", "bots", "user", "redirect_status", "max_visits", "used_visits", "cache_seconds",
		"forward_query", "has_password", "password_hash",
	})
	return csvWriter{rows}
}

type csvWriter struct{ rows *csv.Writer }

func (w csvWriter) Write(r *api.Record) error {
	count := func(n uint64) string { return strconv.FormatUint(n, 10) }
	cells := []string{
		r.ShortURL, r.ShortCode, r.LongURL, r.Domain, quoteTitle(r.Title), joinTags(r.Tags), instant(r.CreatedAt),
		instant(r.UpdatedAt), instant(r.StartsAt), instant(r.ExpiresAt), count(r.Visits), count(r.Bots), r.User,
		strconv.Itoa(r.RedirectStatus), count(r.MaxVisits), count(r.UsedVisits), strconv.Itoa(r.CacheSeconds),
		strconv.FormatBool(r.ForwardQuery), strconv.FormatBool(r.HasPassword), r.PasswordHash,
	}
	for i, cell := range cells {
		if formula(cell) {
			cells[i] = "'" + cell
		}
	}
	return w.rows.Write(cells)
}

func (w csvWriter) Flush() error {
	w.rows.Flush()
	return w.rows.Error()
}

func instant(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// formula reports whether a cell needs an apostrophe to guard it. One that only looks guarded does too, so that
// unguard can tell them apart.
func formula(cell string) bool {
	for _, r := range strings.TrimLeft(cell, "'") {
		return strings.ContainsRune("=+-@\t\r＝＋－＠", r)
	}
	return false
}

func unguard(cell string) string {
	if formula(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}

// quoteTitle writes a title as a JSON string if it would not otherwise come back: a cell loses the white space around
// it, and its CRs.
func quoteTitle(title string) string {
	if title == trim(title) && !strings.Contains(title, "\r") && unquoteTitle(title) == title {
		return title
	}
	quoted, _ := json.Marshal(title)
	return string(quoted)
}

func unquoteTitle(cell string) string {
	var title string
	if strings.HasPrefix(cell, `"`) && json.Unmarshal([]byte(cell), &title) == nil {
		return title
	}
	return cell
}

// joinTags joins tags with bars or, if they would not come back so, writes them as a JSON array.
func joinTags(tags []string) string {
	joined := strings.Join(tags, "|")
	if back, _ := parseList(trim(joined), "|"); slices.Equal(back, tags) && !strings.Contains(joined, "\r") {
		return joined
	}
	array, _ := json.Marshal(tags)
	return string(array)
}
