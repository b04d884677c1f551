package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"
)

// safe escapes whatever in users' text would move a terminal's cursor, change its colours or reverse its lines.
func safe(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// clip shortens text for a table.
func clip(text string, width int) string {
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	return string([]rune(text)[:width-1]) + "…"
}

// note writes a line to standard error, for anything that is not the command's result.
func (c *cli) note(format string, args ...any) {
	fmt.Fprintln(c.stderr, safe(fmt.Sprintf(format, args...)))
}

// show prints a result: as JSON if that was asked for, and otherwise by calling plain.
func (c *cli) show(result any, plain func(*table)) error {
	if c.json {
		out := jsonLines(c.stdout)
		out.SetIndent("", "  ")
		return out.Encode(result)
	}
	t := newTable(c.stdout)
	plain(t)
	return t.flush()
}

// showFields prints an object with one field on each line, under the names that the API gives them. Its arguments are
// the results of a client's call, and it returns that call's error if there is one.
func (c *cli) showFields(object any, err error) error {
	if err != nil {
		return err
	}
	fields, err := fieldsOf(object)
	if err != nil {
		return err
	}
	return c.show(object, func(t *table) {
		for _, f := range fields {
			t.row(f.name, plainValue(f.value))
		}
	})
}

// done confirms a change that has no result to print, unless err says that it failed.
func (c *cli) done(err error, format string, args ...any) error {
	if err == nil {
		c.note(format, args...)
	}
	return err
}

func jsonLines(w io.Writer) *json.Encoder {
	out := json.NewEncoder(w)
	out.SetEscapeHTML(false)
	return out
}

type jsonField struct {
	name  string
	value any
}

// fieldsOf returns a struct's JSON fields, in order.
func fieldsOf(object any) ([]jsonField, error) {
	text, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	var fields []jsonField
	for _, err = tokens.Token(); err == nil && tokens.More(); {
		var name json.Token
		var value any
		if name, err = tokens.Token(); err == nil {
			err = tokens.Decode(&value)
		}
		fields = append(fields, jsonField{fmt.Sprint(name), value})
	}
	return fields, err
}

func plainValue(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case map[string]any:
		var text strings.Builder
		_ = jsonLines(&text).Encode(value) // It has been read from JSON.
		return strings.TrimSpace(text.String())
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			if items[i] = plainValue(item); items[i] == "" {
				items[i] = `""`
			}
		}
		return strings.Join(items, ", ")
	}
	return fmt.Sprint(value)
}

// table lines up the columns of consecutive rows. Every cell is made safe.
type table struct{ columns *tabwriter.Writer }

func newTable(w io.Writer) *table { return &table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

// row writes a line of cells. It shows an empty cell as "-", so that a script can split the line at its spaces.
func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		switch moment := cell.(type) {
		case time.Time:
			cell = timeText(&moment, "")
		case *time.Time:
			cell = timeText(moment, "")
		}
		if texts[i] = safe(fmt.Sprint(cell)); texts[i] == "" {
			texts[i] = "-"
		}
	}
	fmt.Fprintln(t.columns, strings.Join(texts, "\t"))
}

// line writes a line that has no columns. The rows after it are lined up apart from those before it.
func (t *table) line(format string, args ...any) {
	fmt.Fprintln(t.columns, safe(fmt.Sprintf(format, args...)))
}

func (t *table) gap() { fmt.Fprintln(t.columns) }

func (t *table) flush() error { return t.columns.Flush() }

// fit shortens text to width if the output is a terminal. A script gets the whole text.
func (c *cli) fit(text string, width int) string {
	if isTerminal(c.stdout) {
		return clip(text, width)
	}
	return text
}

func timeText(t *time.Time, ifNil string) string {
	if t == nil {
		return ifNil
	}
	return t.UTC().Format(time.RFC3339)
}
