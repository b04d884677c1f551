package linkfile

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

func FuzzRedirect(f *testing.F) {
	for _, seed := range []string{
		"/old https://e.example/new 301! # why", `"/a","https://e.example/",302`, "/a /b;", "Redirect permanent /a https://e.example/",
		"RedirectTemp /a /b", "RewriteRule ^a$ /b [R]", "https://e.example/",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		cells, err := parseRedirect(line)
		if err != nil || cells == nil {
			return
		}
		if len(cells) != 3 || !isAddress(cells[1]) || cells[2] != "" && !slices.Contains(redirectStatuses, cells[2]) {
			t.Errorf("%q gives %q", line, cells)
		}
	})
}

// FuzzWorkbook changes the parts around a sheet, which FuzzSheet leaves alone.
func FuzzWorkbook(f *testing.F) {
	file := edited(workbook(false, [][]any{{"Page", "Created"}, {urlA, 45376.5}, {"News"}}), func(book *excelize.File) { linkCell(book, "A3", urlB) })
	sound := must(zip.NewReader(strings.NewReader(file), int64(len(file))))
	parts := []string{
		"_rels/.rels", "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/worksheets/_rels/sheet1.xml.rels", "xl/sharedStrings.xml", "xl/styles.xml",
	}
	for i, part := range parts {
		f.Add(uint8(i), must(fs.ReadFile(sound, part)))
	}
	f.Fuzz(func(t *testing.T, which uint8, text []byte) {
		var changed bytes.Buffer
		to := zip.NewWriter(&changed)
		for _, part := range sound.File {
			if part.Name == parts[int(which)%len(parts)] {
				must(must(to.CreateHeader(&zip.FileHeader{Name: part.Name})).Write(text))
			} else {
				must(0, to.Copy(part))
			}
		}
		must(0, to.Close())
		// The workbook may be refused. If it is not, each row that it gives must be one of the sheet's.
		_, _ = read(bytes.NewReader(changed.Bytes()), Format{}, func(row entry) error {
			if row.Place.Sheet != "" && (row.Place.Line < 1 || row.Place.Line > 3) {
				t.Errorf("a sheet of three rows has %s", row.Place)
			}
			return nil
		})
	})
}
