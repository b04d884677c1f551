package linkfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/xuri/excelize/v2"
)

// A workbook is a zip file, and is held in memory.
const (
	maxWorkbookBytes = 32 << 20
	maxUnzippedBytes = 512 << 20
)

// workbook reads every sheet that has a header, or that is a list of URLs.
func (r *reader) workbook(file io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(file, maxWorkbookBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxWorkbookBytes {
		return fmt.Errorf("a workbook may be %d MiB at most; save it as CSV UTF-8, which may be any size", maxWorkbookBytes>>20)
	}
	book, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{RawCellValue: true, UnzipSizeLimit: maxUnzippedBytes})
	if err != nil {
		return unreadableWorkbook(err)
	}
	defer book.Close()
	if len(book.GetSheetList()) == 0 {
		return unreadableWorkbook(errors.New("it has no sheets"))
	}
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return unreadableWorkbook(err)
	}
	r.dates.from1904 = properties.Date1904 != nil && *properties.Date1904

	found := false
	for _, name := range book.GetSheetList() {
		hasLinks, err := r.sheet(book, name)
		if err != nil {
			return err
		}
		found = found || hasLinks
	}
	if !found {
		return fmt.Errorf("%w in any sheet", errNoHeader)
	}
	return nil
}

func unreadableWorkbook(cause error) error {
	return fmt.Errorf("this zip file cannot be read as an .xlsx workbook (%w); unpack it, or save it as .xlsx or CSV UTF-8", cause)
}

func (r *reader) sheet(book *excelize.File, name string) (hasLinks bool, err error) {
	var head [][]string
	if err := eachSheetRow(book, name, headRows, func(_ Place, cells []string) error {
		head = append(head, cells)
		return nil
	}); err != nil {
		return false, err
	}
	row := r.listRow
	h := findHeader(head)
	if h.line != 0 {
		l, err := r.tableLayout(h, Place{Sheet: name})
		if err != nil {
			return false, err
		}
		row = func(place Place, cells []string) error { return r.tableRow(place, l, cells) }
	} else if cells := slices.DeleteFunc(slices.Concat(head...), blank); len(cells) == 0 || !isURL(cells[0]) && book.SheetCount > 1 {
		r.notice("sheet %q was not read: it has no column of targets", name)
		return false, nil
	}
	return true, eachSheetRow(book, name, excelize.TotalRows, func(place Place, cells []string) error {
		if place.Line <= h.line {
			return nil
		}
		return row(place, cells)
	})
}

func eachSheetRow(book *excelize.File, name string, limit int, each func(Place, []string) error) error {
	rows, err := book.Rows(name)
	if err != nil {
		return unreadableWorkbook(err)
	}
	defer rows.Close()
	for place := (Place{Sheet: name, Line: 1}); place.Line <= limit && rows.Next(); place.Line++ {
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		if err != nil {
			return unreadableWorkbook(fmt.Errorf("%s: %w", place, err))
		}
		if err := each(place, cells); err != nil {
			return err
		}
	}
	if err := rows.Error(); err != nil {
		return unreadableWorkbook(err)
	}
	return nil
}
