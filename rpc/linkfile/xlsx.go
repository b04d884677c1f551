package linkfile

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/punt/punt/fsm/link"
)

// A workbook is a zip file, and is held in memory.
const (
	maxWorkbookBytes = 32 << 20
	maxUnzippedBytes = 512 << 20
)

// book is an open workbook.
type book struct {
	*excelize.File
	zip *zip.Reader
	// sheets is those that hold links.
	sheets []*sheet
}

// sheet is one sheet of a workbook, with what its first rows say.
type sheet struct {
	name string
	*extras
	// head is the first rows as they are shown.
	head   [][]string
	header header
	layout *layout
	// isList says that the sheet has only URLs, in any column, and no header.
	isList bool
}

// workbook reads every sheet that holds links.
func (r *reader) workbook(file io.Reader) error {
	if r.book == nil {
		if err := r.openBook(file); err != nil {
			return err
		}
	}
	for _, s := range r.book.sheets {
		t, err := r.open(s.name, s.head, s.header, s.layout)
		if err != nil {
			return err
		}
		if err := r.book.eachRow(s, excelize.TotalRows, func(place Place, stored, shown []string) error {
			if place.Line <= s.header.line {
				return nil
			}
			return r.sheetRow(place, t, s, stored, shown)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) openBook(file io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(file, maxWorkbookBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxWorkbookBytes {
		return fmt.Errorf("a workbook may be %d MiB at most; save it as CSV UTF-8, which may be any size", maxWorkbookBytes>>20)
	}
	opened, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{UnzipSizeLimit: maxUnzippedBytes, ShortDatePattern: "yyyy-mm-dd"})
	if err != nil {
		return unreadableWorkbook(err)
	}
	r.book = &book{File: opened}
	if r.book.zip, err = zip.NewReader(bytes.NewReader(data), int64(len(data))); err != nil {
		return unreadableWorkbook(err)
	}
	properties, err := opened.GetWorkbookProps()
	if err != nil {
		return unreadableWorkbook(err)
	}
	r.dates.from1904 = properties.Date1904 != nil && *properties.Date1904
	return r.chooseSheets()
}

func unreadableWorkbook(cause error) error {
	return fmt.Errorf("this zip file cannot be read as an .xlsx workbook (%w); unpack it, or save it as .xlsx or CSV UTF-8", cause)
}

// chooseSheets takes the visible sheets that most surely hold links. A sheet of notes may well have a URL or two, so
// a sheet with no header for its targets is left out if another sheet has one.
func (r *reader) chooseSheets() error {
	parts, err := sheetParts(r.book.zip)
	if err != nil {
		return unreadableWorkbook(err)
	}
	var visible []*sheet
	room, best := maxLinkBytes, 1
	for _, part := range parts {
		if part.hidden {
			r.notice("sheet %q was not read: it is hidden", part.name)
			continue
		}
		s := &sheet{name: part.name}
		if s.extras, err = readExtras(r.book.zip, part.path, &room); err != nil {
			return err
		}
		if err := r.lookAt(s, len(parts) == 1); err != nil {
			return err
		}
		visible, best = append(visible, s), max(best, s.certainty())
	}
	for _, s := range visible {
		switch certainty := s.certainty(); {
		case certainty == best:
			r.book.sheets = append(r.book.sheets, s)
		case certainty == 0 || !s.layout.has(target):
			r.notice("sheet %q was not read: it has no column of targets", s.name)
		default:
			r.notice("sheet %q was not read, since another is more clearly the links; if it has links too, give %s",
				s.name, s.layout.advice(r.format, s.layout.columns[target], target.name()))
		}
	}
	if len(r.book.sheets) == 0 {
		return fmt.Errorf("%w in any visible sheet", errNoHeader)
	}
	return nil
}

// certainty is 0 for a sheet with no links, 2 if both its header and its values show targets, and otherwise 1.
func (s *sheet) certainty() int {
	switch l := s.layout; {
	case l == nil:
		return 0
	case l.named && l.shapes[l.columns[target]].addresses > 0:
		return 2
	}
	return 1
}

// lookAt finds a sheet's header and layout. It leaves the layout nil if the sheet has no links.
func (r *reader) lookAt(s *sheet, only bool) error {
	// linked is the first rows, with a URL in place of each label that links to one.
	var linked [][]string
	if err := r.book.eachRow(s, sampleRows, func(place Place, _, shown []string) error {
		s.head, linked = append(s.head, shown), append(linked, s.withLinks(place.Line, shown, func(int) bool { return true }))
		return nil
	}); err != nil {
		return err
	}
	if s.header = findHeader(linked, r.format); s.header.line == 0 {
		// A title above the header may be a link too.
		titled := slices.Clone(linked)
		for i := range titled {
			if filledCells(titled[i]) == 1 {
				titled[i] = s.head[i]
			}
		}
		s.header = findHeader(titled, r.format)
	}
	if s.header.line == 0 {
		s.header = noHeader(linked)
	}
	if s.header.names == nil {
		if cells := slices.DeleteFunc(slices.Concat(linked...), blank); len(cells) > 0 && (isURL(cells[0]) || only) {
			s.isList, s.layout = true, r.fixedLayout([]string{target.name()}, [][]string{cells[:1]}, target)
		}
		return nil
	}
	// People's names and titles are often linked too. So if a header names the targets, only the links in that column
	// count.
	byName := newLayout(s.header.names, nil, false, r.format)
	var sample [][]string
	for i := s.header.line; i < len(s.head); i++ {
		sample = append(sample, s.withLinks(i+1, s.head[i], func(at int) bool { return at == byName.columns[target] }))
	}
	l := newLayout(s.header.names, sample, false, r.format)
	if !l.named || l.shapes[l.columns[target]].addresses == 0 {
		l = newLayout(s.header.names, linked[s.header.line:], false, r.format)
	}
	s.layout = l
	return nil
}

// withLinks returns a row in which the labels of some columns are replaced with what they link to.
func (s *sheet) withLinks(line int, shown []string, wanted func(at int) bool) []string {
	cells := slices.Clone(shown)
	for _, l := range s.links[line] {
		if wanted(l.column) {
			if cells = widened(cells, l.column+1); !isURL(cells[l.column]) {
				cells[l.column] = l.target(line, shown, s.head)
			}
		}
	}
	return cells
}

func widened(cells []string, width int) []string {
	return append(cells, make([]string, max(width-len(cells), 0))...)
}

// sheetRow turns a row's cells into text, as their columns' fields need it, and reads that.
func (r *reader) sheetRow(place Place, t *table, s *sheet, stored, shown []string) error {
	l := s.layout
	if s.isList {
		return r.listRow(place, t, l, s.withLinks(place.Line, shown, func(int) bool { return true }))
	}
	row := r.newRow(t, l, s.withLinks(place.Line, shown, func(at int) bool { return at == l.columns[target] }))
	row.stored = stored
	// A cell beside a sheet's table is only a note, unless the sheet is the result of a CSV file in which cells had slipped.
	if strings.HasPrefix(row.text(resultRefusal), tooWide) {
		row.checkWidth()
	}
	for f, at := range l.columns {
		if at < 0 || at >= min(len(stored), len(shown)) || stored[at] == shown[at] || field(f) == target {
			continue
		}
		switch n, err := parseCount(stored[at]); {
		case columns[f].kept == asTime:
			row.cells[at] = r.dates.wallClockText(stored[at])
		case columns[f].kept == asStored:
			row.cells[at] = stored[at]
		case err == nil && (strings.Contains(shown[at], "E+") || field(f) == code && grouped.MatchString(shown[at])):
			row.cells[at] = fmt.Sprint(n) // The format has only rounded the number, or grouped its digits.
		}
	}
	// Typing over a linked cell leaves its old link in place, so neither the text nor the link can be trusted.
	for _, linked := range s.links[place.Line] {
		if at := linked.column; at == l.columns[target] {
			if other := linked.target(place.Line, shown, s.head); isURL(other) && !sameURL(other, row.cells[at]) {
				row.fail(target, fmt.Errorf("is what the cell shows, but it links to %.80q; remove the link, or correct it", other))
			} else if strings.HasPrefix(row.cells[at], "=") {
				row.fail(target, errors.New("is a formula that punt cannot work out; put the URL in a cell of its own"))
			}
		}
	}
	return r.emit(place, row)
}

func sameURL(a, b string) bool {
	if a == b {
		return true
	}
	a, errA := link.NormalizeURL(a)
	b, errB := link.NormalizeURL(b)
	return errA == nil && errB == nil && a == b
}

// wallClockText writes a workbook's number of days as a time with no zone, and leaves any other text as it is.
func (d dates) wallClockText(text string) string {
	d.zone = time.UTC
	if days, _, _ := strings.Cut(text, "."); len(days) != len("45000") || !decimal.MatchString(text) {
		return text
	}
	t, err := d.number(text)
	if err != nil {
		return text
	}
	return strings.TrimSuffix(t.Format(time.DateTime), " 00:00:00")
}

// eachRow calls each with what a row's cells hold, and with what they show.
func (b *book) eachRow(s *sheet, limit int, each func(place Place, stored, shown []string) error) error {
	// The library gives a row in only one of the two ways, so a sheet with formatted numbers is read twice, side by side.
	readers := make([]*excelize.Rows, 1, 2)
	if s.formatted {
		readers = readers[:2]
	}
	for i := range readers {
		rows, err := b.Rows(s.name)
		if err != nil {
			return unreadableWorkbook(err)
		}
		defer rows.Close()
		readers[i] = rows
	}
	for place := (Place{Sheet: s.name, Line: 1}); place.Line <= limit; place.Line++ {
		var cells [][]string
		for i, rows := range readers {
			if !rows.Next() {
				if err := rows.Error(); err != nil {
					return unreadableWorkbook(err)
				}
				return nil
			}
			row, err := rows.Columns(excelize.Options{RawCellValue: i == 0})
			if err != nil {
				return unreadableWorkbook(fmt.Errorf("%s: %w", place, err))
			}
			cells = append(cells, row)
		}
		if err := each(place, cells[0], cells[len(cells)-1]); err != nil {
			return err
		}
	}
	return nil
}
