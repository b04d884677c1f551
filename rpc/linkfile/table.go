package linkfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	// headRows is how far down a header may be, and sampleRows how many rows from the top decide a layout.
	headRows   = 30
	sampleRows = 200
	// maxColumns is what a sheet can have, less the two that a result adds.
	maxColumns = 16_382
)

var errNoHeader = errors.New("no header names a column of targets (such as long_url, url, target or Destination URL)")

// A table is a file of text, or one sheet of a workbook. It holds what a result needs besides the rows of links.
type table struct {
	// sheet is "" for a file of text.
	sheet string
	// above is the rows before the header, and headerRow is 0 if the file has no header of its own.
	above     [][]string
	headerRow int
	// names is the header, made up if the file has none. If the table is keyed, as JSON is, it has every key of any row.
	names     []string
	keyed     bool
	separator rune
	// results is the columns that an earlier result has added, or -1: those of the links and of the refusal.
	results [2]int
	// width and lastRow say how far the table reaches, once it has been read.
	width, lastRow int
}

// header is the row that names a table's columns. The zero value is none.
type header struct {
	line  int
	names []string
	// known counts the names that mean something, and above the rows with text that come before.
	known, above int
}

// beats reports whether a header is a better reading of a file than another, which was cut at other separators.
func (h header) beats(other header) bool {
	// Every header stands for a column of targets, whether or not it names that column.
	return cmp.Or(max(h.known, 1)-max(other.known, 1), len(h.names)-len(other.names)) > 0
}

// loneHeader matches the header of a list whose name is no alias, such as "Landing page URL".
var loneHeader = regexp.MustCompile(`^(\p{Lu}[\pL ]*|\w+_)(?i:url|link|page|site|address)s?$|^(?i:page|website|site|address)s?$`)

// findHeader returns the row that names a column of targets and the most others. It stops where the links start. If no
// row names the targets, it returns the fullest one that stands above the first URL.
func findHeader(rows [][]string, format Format) header {
	var best, fullest header
	above, urlRows := 0, 0
	for i, cells := range rows[:min(len(rows), headRows)] {
		first := slices.IndexFunc(cells, func(cell string) bool { return !blank(cell) })
		if first < 0 || emptyLine(strings.Join(cells, "")) {
			continue
		}
		hasURL := slices.ContainsFunc(cells, isURL)
		// A row with a URL may stand above the header too, but only one.
		if hasURL && urlRows < 2 && fullest.fits(cells, best) {
			return fullest
		}
		if hasURL {
			urlRows++
		}
		if isURL(cells[first]) || hasURL && best.known > 1 {
			break
		}
		if !hasURL {
			l := newLayout(cells, nil, false, format.withoutNumbers())
			this := header{line: i + 1, names: cells, known: l.known(), above: above}
			if l.has(target) && this.known > best.known {
				best = this
			}
			if n, most := filledCells(cells), filledCells(fullest.names); n > most || n == 1 && most == 1 {
				fullest = this
			}
		}
		above++
	}
	return best
}

// fits reports whether a row that names no targets is the header of the first row with a URL. A title such as "Links"
// does name them, but is no header for a table that has a fuller one.
func (h header) fits(row []string, named header) bool {
	if filledCells(h.names) == 1 {
		return named.line == 0 && filledCells(row) == 1 && loneHeader.MatchString(trim(strings.Join(h.names, "")))
	}
	return h.line > 0 && len(row) > 1 && filledCells(named.names) <= 1 && (h.known > 0 || filledCells(row) > 1 || len(row) >= len(h.names))
}

// noHeader returns a header with no names for rows that all hold a URL among other cells, and otherwise the zero value.
// Such a table can be read once the user has named its columns by their numbers.
func noHeader(rows [][]string) (h header) {
	for _, cells := range rows {
		if n := filledCells(cells); n == 1 || n > 1 && !slices.ContainsFunc(cells, isURL) {
			return header{}
		} else if n > 1 && len(cells) > len(h.names) {
			h.names = make([]string, len(cells))
		}
	}
	return h
}

// open returns the table of a sheet, or of a file of text, and the same one in each pass. Head is its first rows.
func (r *reader) open(sheet string, head [][]string, h header, l *layout) (*table, error) {
	if at := slices.IndexFunc(r.tables, func(t *table) bool { return t.sheet == sheet }); at >= 0 {
		return r.tables[at], nil
	}
	t := &table{
		sheet: sheet, above: head[:max(h.line-1, 0)], headerRow: h.line, names: slices.Clone(l.names), separator: ',',
		results: [2]int{l.columns[resultLinks], l.columns[resultRefusal]}, width: l.width, keyed: l.fromJSON,
	}
	r.tables = append(r.tables, t)
	place := Place{Sheet: sheet, Line: max(h.line, 1)}
	headless := h.line == 0 && h.names != nil
	if headless {
		l.width = len(l.names)
		t.width = l.width
		for at, name := range t.names {
			if f, holds := l.fieldAt(at); holds && name == "" {
				t.names[at] = f.name()
			}
			t.names[at] = cmp.Or(t.names[at], l.header(at))
		}
	}
	if h.above > 0 {
		r.notice("the header is on %s; what is above it was not read", place)
	}
	if headless && len(r.format.Columns) == 0 {
		at := max(slices.IndexFunc(l.shapes, func(s shape) bool { return s.mostly(s.urls) }), 0)
		l.doubt = fmt.Errorf("the file has several columns and no header; add one, such as long_url,short_code, or name "+
			"the columns by their numbers with %s", l.advice(r.format, at, target.name()))
	}
	if !l.has(target) && len(l.names) > 0 {
		l.hesitate("%w, and no column holds URLs; name it with %s", errNoHeader, l.advice(r.format, max(l.width-1, 0), target.name()))
	}
	return t, r.adopt(place, l)
}

// adopt notes a layout for the summary, and returns its doubt.
func (r *reader) adopt(place Place, l *layout) error {
	for key := range r.format.Columns {
		r.found[key] = r.found[key] || l.find(key) >= 0
	}
	for at, name := range l.names {
		f, holds := l.fieldAt(at)
		if !holds && name != "" && !l.taken[at] {
			r.notice("%.60q is not imported", name)
		}
		c := Column{Header: l.header(at), Key: l.key(at), Example: l.shapes[at].example}
		if holds {
			c.Field = f.name()
		}
		listed := slices.ContainsFunc(r.columns, func(other Column) bool { return other.Key == c.Key && other.Field == c.Field })
		if (name != "" || c.Example != "") && !listed && !l.isResult(at) && len(r.columns) < maxListedColumns {
			r.columns = append(r.columns, c)
		}
	}
	if l.doubt != nil {
		return fmt.Errorf("%s: %w", place, l.doubt)
	}
	return nil
}

// tableRow reads the cells of a row of CSV.
func (r *reader) tableRow(place Place, t *table, l *layout, cells []string) error {
	row := r.newRow(t, l, cells)
	row.checkWidth()
	return r.emit(place, row)
}

const tooWide = "the row has more cells than the header names"

// checkWidth refuses a row that has more cells than the header, since they may have slipped out of their columns. A row
// that has a short link from an earlier result was imported before, and is not checked.
func (r *row) checkWidth() {
	for at := r.width; at < len(r.cells) && r.text(resultLinks) == ""; at++ {
		if !blank(r.cells[at]) && !r.isResult(at) {
			r.err = fmt.Errorf("%s, such as %.60q; put quotes around a cell that holds the separator", tooWide, r.cells[at])
			return
		}
	}
}

// trim also drops the byte-order marks that joining files leaves behind.
func trim(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
}

func blank(cell string) bool { return trim(cell) == "" }

func filledCells(cells []string) (n int) {
	for _, cell := range cells {
		if !blank(cell) {
			n++
		}
	}
	return n
}

func isURL(cell string) bool {
	scheme, _, found := strings.Cut(trim(cell), "://")
	return found && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}
