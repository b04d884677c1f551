// Package linkfile reads and writes files of links: punt's own exports, those of other shorteners, a web server's
// redirects, and people's spreadsheets. Import maps a file's rows to records, sends them to a cluster, and can write the
// rows back with their short links. A Writer writes an export. Whether a record is a valid link is for the cluster to say.
//
// Every format is read as rows of cells. The table in columns.go gives the fields, layout.go and guess.go decide which
// column holds which, and record.go reads a row. An import reads its file twice: survey.go is the first pass, which writes
// nothing, and pipeline.go the second. A result (result.go) is the file written back, with each row's short link or
// refusal. A result can be imported again.
package linkfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/backup"
)

const (
	maxNotices       = 50
	maxListedColumns = 100
)

// The values of Format.DateOrder.
const (
	dayMonthYear = "dmy"
	monthDayYear = "mdy"
)

// Format holds what the user must say about a file, because the file does not. With the zero value, anything ambiguous
// is refused.
type Format struct {
	// Encoding is that of text with no byte-order mark, by its name on the web (windows-1252). The default is UTF-8.
	Encoding string
	// Timezone is that of times that name none. The default is UTC.
	Timezone *time.Location
	// DateOrder, dmy or mdy, says how to read dates such as 03/04/2024. Without it, their rows are refused.
	DateOrder string
	// Columns maps a column, by its header or its number from 1, to one of Fields or to Ignore. It may be nil.
	Columns map[string]string
	// OptionNames is what errors call the options. It may be nil.
	OptionNames OptionNames
}

// OptionNames maps a flag of `punt import`, such as --timezone, to what the user knows that option as. An option that
// it lacks is called by its flag. It may also have the words that stand for `punt domain add` and `punt restore`.
type OptionNames map[string]string

func (n OptionNames) of(flag string) string { return cmp.Or(n[flag], flag) }

// Choose adds a choice that is written as HEADER=FIELD to Columns.
func (f *Format) Choose(choice string) error {
	at := strings.LastIndexByte(choice, '=')
	if at < 0 {
		return fmt.Errorf("write HEADER=FIELD, where FIELD is %s or one of %s", Ignore, strings.Join(Fields(), ", "))
	}
	if f.Columns == nil {
		f.Columns = map[string]string{}
	}
	f.Columns[trim(choice[:at])] = cmp.Or(trim(choice[at+1:]), Ignore)
	return nil
}

// Check reports a value that Import would refuse.
func (f Format) Check() error {
	if !slices.Contains([]string{"", dayMonthYear, monthDayYear}, f.DateOrder) {
		return fmt.Errorf("%s is %q; use %s or %s", f.OptionNames.of("--date-order"), f.DateOrder, dayMonthYear, monthDayYear)
	}
	if len(f.Columns) > maxListedColumns {
		return fmt.Errorf("%s names over %d columns", f.OptionNames.of("--column"), maxListedColumns)
	}
	for _, name := range f.Columns {
		if _, known := fieldNamed(name); !known && name != Ignore {
			return fmt.Errorf("%s: there is no field %.60q; use %s or one of %s", f.OptionNames.of("--column"), name, Ignore, strings.Join(Fields(), ", "))
		}
	}
	_, err := f.decoder()
	return err
}

// withoutNumbers drops the columns that are chosen by number. A number matches a column of any row, so with those
// choices every row would look like a header.
func (f Format) withoutNumbers() Format {
	f.Columns = maps.Clone(f.Columns)
	maps.DeleteFunc(f.Columns, func(key, _ string) bool { _, err := strconv.Atoi(key); return err == nil })
	return f
}

// Column says what one of a file's columns was taken for.
type Column struct {
	Header string `json:"header"`
	// Key names the column in Format.Columns.
	Key string `json:"-"`
	// Field is empty for a column that is not imported.
	Field   string `json:"field"`
	Example string `json:"example"`
}

// Place is where in a file a row starts.
type Place struct {
	// Sheet is set for a workbook, and Line is then the row's number.
	Sheet string `json:"sheet,omitempty"`
	Line  int    `json:"line"`
	// Item counts the elements of a JSON array, which may all be on one line.
	Item int `json:"item,omitempty"`
	// Row is the number that a spreadsheet shows for a row of CSV, if line breaks in cells make that less than Line.
	Row int `json:"row,omitempty"`
}

func (p Place) String() string {
	switch {
	case p.Sheet != "":
		return fmt.Sprintf("sheet %q, row %d", p.Sheet, p.Line)
	case p.Item != 0:
		return fmt.Sprintf("line %d, item %d", p.Line, p.Item)
	case p.Row != 0:
		return fmt.Sprintf("row %d, on line %d", p.Row, p.Line)
	}
	return fmt.Sprintf("line %d", p.Line)
}

func (p Place) row() int { return cmp.Or(p.Row, p.Line) }

// entry is one link of a file or, if Err is set, why a row gives none.
type entry struct {
	Place  Place
	Record api.Record
	Err    error
	row    *row
	// more says that the next entry is another link of the same row.
	more bool
	// own is the name that the row's own cells give. It differs from the record's if a result has added the row's link.
	own linkName
	// fromResult says that the record's name is the one that a result has added.
	fromResult bool

	// These two are set by Import: the key that the first release gave the row, and api.ImportQuery.Update.
	formerKey, update string
}

// reader reads one file, as often as needed.
type reader struct {
	file   io.ReadSeeker
	format Format
	dates  dates
	now    time.Time
	// base is the host of the cluster's base URL, and the path that its short URLs have before their codes.
	base linkName
	// book is nil unless the file is a workbook.
	book *book
	each func(entry) error

	// The first pass finds these, and later ones find the same.
	tables  []*table
	columns []Column
	notices []string
	// found has each key of Format.Columns that names a column.
	found map[string]bool
	// noticed has each column for which a notice says that a cell was passed over.
	noticed map[string]bool
}

func newReader(file io.ReadSeeker, format Format, baseURL string) *reader {
	return &reader{
		file: file, format: format, now: time.Now(), base: baseOf(baseURL), found: map[string]bool{}, noticed: map[string]bool{},
		dates: dates{zone: cmp.Or(format.Timezone, time.UTC), order: format.DateOrder, options: format.OptionNames},
	}
}

func (r *reader) close() {
	if r.book != nil {
		_ = r.book.Close() // It only removes temporary files.
	}
}

// read calls each for every link of the file, in order and from the file's start. After an error the whole file is in
// doubt, including the rows that were read before it.
func (r *reader) read(each func(entry) error) error {
	if err := r.format.Check(); err != nil {
		return err
	}
	if _, err := r.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if backup.Is(r.file) {
		return r.errIsBackup()
	}
	if _, err := r.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	magic, err := io.ReadAll(io.LimitReader(r.file, 4))
	if err != nil {
		return err
	}
	r.each = each
	rest := io.MultiReader(bytes.NewReader(magic), r.file)
	switch {
	case string(magic) == "PK\x03\x04":
		err = r.workbook(rest)
	case string(magic) == "\xd0\xcf\x11\xe0":
		err = errors.New("this is an .xls workbook, or one with a password; save it as plain .xlsx or as CSV UTF-8")
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		err = errors.New("this file is compressed; unpack it with gunzip first")
	case string(magic) == "\x28\xb5\x2f\xfd":
		err = errors.New("this file is compressed; unpack it with unzstd first")
	default:
		err = r.text(rest)
	}
	for _, key := range slices.Sorted(maps.Keys(r.format.Columns)) {
		if !r.found[key] && err == nil {
			err = r.noSuchColumn(key)
		}
	}
	return err
}

func (r *reader) errIsBackup() error {
	return fmt.Errorf("this is a backup of a whole cluster, and not a file of links. %s. To add its links to a cluster "+
		"that is in use, restore it into a new one, export the links there, and import that file",
		cmp.Or(r.format.OptionNames["restore"], "`punt restore` loads it, as `punt backup` wrote it, into an empty cluster"))
}

func (r *reader) noSuchColumn(key string) error {
	headers := make([]string, len(r.columns))
	for i, c := range r.columns {
		headers[i] = fmt.Sprintf("%.60q", c.Header)
	}
	return fmt.Errorf("%s: the file has no column %.60q; it has %s", r.format.OptionNames.of("--column"), key, strings.Join(headers, ", "))
}

func (r *reader) notice(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(r.notices) < maxNotices && !slices.Contains(r.notices, text) {
		r.notices = append(r.notices, text)
	}
}

// refuse passes on text that cannot be cut into the table's cells. A result has that text to the right of the table's
// columns, where it is refused again.
func (r *reader) refuse(place Place, t *table, l *layout, text string, cause error) error {
	row := r.newRow(t, l, append(make([]string, len(l.names)), text))
	row.err = cause
	return r.emit(place, row)
}

// emit passes on the links of one row, one for each of its short URLs.
func (r *reader) emit(place Place, row *row) error {
	used := 0
	for at, cell := range row.cells {
		if !blank(cell) && !row.isResult(at) {
			used = at + 1
		}
	}
	if used == 0 && row.err == nil && !row.fromJSON {
		return nil
	}
	t := row.table
	t.width, t.lastRow = max(t.width, used), max(t.lastRow, place.row())

	var record api.Record
	var entries []entry
	if row.err == nil {
		record = row.record(r.now)
	}
	if row.err == nil {
		entries = row.linkNames(r.base)
	}
	if row.err != nil {
		return r.each(entry{Place: place, Err: row.err, row: row})
	}
	for _, f := range row.passedOver {
		if header := row.describe(row.columns[f]); !r.noticed[header] && len(r.noticed) < maxNotices {
			r.noticed[header] = true
			r.notice("%s has cells such as %.60q (%s) that are not %s; their links are imported without them", header, row.text(f), place,
				cmp.Or(map[field]string{visits: "a count", bots: "a count", status: "the status of a link"}[f], "a date in the past"))
		}
	}
	for i, e := range entries {
		record.Domain, record.ShortCode = e.Record.Domain, e.Record.ShortCode
		e.Place, e.Record, e.row, e.more = place, record, row, i+1 < len(entries)
		if err := r.each(e); err != nil {
			return err
		}
		record.Visits, record.Bots = 0, 0 // The row has one total, which is counted once.
	}
	return nil
}
