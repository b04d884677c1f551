package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func writeFile(ts *testscript.TestScript, name, text string) {
	ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o600))
}

// rows N FILE writes a table of links, of which every other has no code.
func rows(ts *testscript.TestScript, args []string) {
	count, err := strconv.Atoi(args[0])
	ts.Check(err)
	var table strings.Builder
	table.WriteString("url,keyword\n")
	for i := range count {
		fmt.Fprintf(&table, "https://e.example/%d,", i)
		if i%2 == 0 {
			fmt.Fprint(&table, "row", i)
		}
		table.WriteString("\n")
	}
	writeFile(ts, args[1], table.String())
}

// forms FILE saves a table again, as spreadsheets do.
func forms(ts *testscript.TestScript, args []string) {
	table, err := csv.NewReader(strings.NewReader(ts.ReadFile(args[0]))).ReadAll()
	ts.Check(err)
	titled := append([][]string{{"Our links"}, {"", ""}}, append(table, []string{"", "", ""})...)
	save := func(name string, table [][]string, separator rune, as encoding.Encoding) {
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = separator, true
		ts.Check(w.WriteAll(table))
		encoded, err := encoding.HTMLEscapeUnsupported(as.NewEncoder()).String(text.String())
		ts.Check(err)
		writeFile(ts, name, encoded)
	}
	save("marked.csv", table, ',', unicode.UTF8BOM)
	save("semicolons.csv", table, ';', unicode.UTF8)
	save("utf16.txt", table, '\t', unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))
	save("titled.csv", titled, ',', unicode.UTF8)
	save("legacy.csv", table, ',', charmap.Windows1252)

	book := excelize.NewFile()
	defer book.Close()
	for i, cells := range titled {
		ts.Check(book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &cells))
	}
	ts.Check(book.SaveAs(ts.MkAbs("book.xlsx")))
}

// damage FILE writes cut.punt, which lacks the file's last byte, and flipped.punt, which differs in one bit.
func damage(ts *testscript.TestScript, args []string) {
	file := []byte(ts.ReadFile(args[0]))
	writeFile(ts, "cut.punt", string(file[:len(file)-1]))
	file[len(file)*3/4] ^= 1
	writeFile(ts, "flipped.punt", string(file))
}
