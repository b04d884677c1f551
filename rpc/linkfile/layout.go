package linkfile

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Ignore is the value of Format.Columns for a column that is to hold no field.
const Ignore = "ignore"

// columnName keeps only a name's letters and digits, in lower case.
func columnName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(name))
}

// layout says which of a file's columns holds which field. It is worked out from the header, a sample of the rows, and
// what the user has chosen.
type layout struct {
	// names is the header, and plain the same as columnName gives it.
	names, plain []string
	// columns has each field's index in names, or -1.
	columns [fieldCount]int
	// taken is true for each column that holds a field, or that the user has chosen to ignore.
	taken []bool
	// width is the number of columns, up to the last one that has a name and is not one of a result's own.
	width int
	// punt says that this is punt's own export.
	punt     bool
	fromJSON bool
	// tagSeparators are tried in turn.
	tagSeparators string
	// labels is the columns that hold no field, but tell one row from another: a person's name, or a channel.
	labels []int
	// shapes says what each column's values look like.
	shapes []shape
	// named says that the header, or the user, has said which column holds the targets.
	named bool
	// doubt is why the columns cannot be read until the user says more.
	doubt error
}

// changing matches the header of a column that people edit while its row stays the same link.
var changing = regexp.MustCompile(`(?i)(^|[^a-z])(click|visit|hit|view|scan|count|total|title|description|note|comment|status|updated|modified)s?([^a-z]|$)`)

func newLayout(names []string, sample [][]string, fromJSON bool, format Format) *layout {
	l := &layout{fromJSON: fromJSON, tagSeparators: "|,;", taken: make([]bool, len(names)), shapes: shapesOf(sample, len(names))}
	for _, name := range names {
		l.names, l.plain = append(l.names, trim(name)), append(l.plain, columnName(name))
	}
	for f := range fieldCount {
		l.columns[f] = -1
	}
	// Bitly's API has long_url too, but calls the short URL "link".
	l.punt = l.hasNames("haspassword", "longurl") || fromJSON && slices.Contains(names, "long_url") && !slices.Contains(names, "link")
	// Shlink's and punt's tags may hold commas, and Dub's may hold bars.
	if l.punt || l.hasNames("shortcode", "shorturl") {
		l.tagSeparators = "|"
	} else if l.hasNames("shortlink", "destinationurl") {
		l.tagSeparators = ","
	}

	l.takeChosen(format)
	l.assign(format)
	for at, name := range l.names {
		if (name != "" || l.taken[at]) && !l.isResult(at) {
			l.width = at + 1
		}
		if _, holds := l.fieldAt(at); !holds && name != "" && !changing.MatchString(name) {
			l.labels = append(l.labels, at)
		}
	}
	return l
}

// takeChosen gives columns the fields that the user has chosen for them.
func (l *layout) takeChosen(format Format) {
	for _, key := range slices.Sorted(maps.Keys(format.Columns)) {
		at := l.find(key)
		if at < 0 {
			continue
		}
		l.taken[at] = true
		if f, isField := fieldNamed(format.Columns[key]); isField && l.has(f) {
			l.hesitate("%s and %s cannot both be %s", l.describe(l.columns[f]), l.describe(at), format.Columns[key])
		} else if isField {
			l.columns[f] = at
		}
	}
}

// assign finds the columns of the other fields by their aliases. What the values can add to that is in guess.go.
func (l *layout) assign(format Format) {
	chosen := l.has(target)
	// The target has first pick, since a column named "link" is the short URL only if another holds the target.
	if !chosen {
		l.takeAlias(target, l.mayHoldTargets, format)
	}
	l.named = l.has(target)
	for f := range fieldCount {
		if f != target && !l.has(f) && (l.punt || !columns[f].puntOnly) {
			l.takeAlias(f, func(int) bool { return true }, format)
		}
	}
	l.guess(chosen, format)
}

// takeAlias gives a field the free column that has its most telling alias, among those that fit.
func (l *layout) takeAlias(f field, fits func(at int) bool, format Format) {
	for alias := range strings.FieldsSeq(columns[f].aliases) {
		if at := l.free(alias); at >= 0 && fits(at) {
			if l.take(f, at); l.free(alias) >= 0 {
				l.hesitate("two columns are named %q; rename one, or leave it out with %s", l.names[at], l.advice(format, l.free(alias), Ignore))
			}
			return
		}
	}
}

func (l *layout) take(f field, at int) { l.columns[f], l.taken[at] = at, true }

// free returns the first column with a plain name that is not taken, or -1.
func (l *layout) free(name string) int {
	for at, plain := range l.plain {
		if plain == name && !l.taken[at] {
			return at
		}
	}
	return -1
}

// find returns the column that a key of Format.Columns names, by its header or else by its number, or -1.
func (l *layout) find(key string) int {
	if at := slices.Index(l.names, key); at >= 0 {
		return at
	}
	if at := slices.Index(l.plain, columnName(key)); at >= 0 && l.plain[at] != "" {
		return at
	}
	if n, err := strconv.Atoi(key); err == nil && n >= 1 && n <= len(l.names) && !l.fromJSON {
		return n - 1
	}
	return -1
}

// key returns what find takes for a column.
func (l *layout) key(at int) string {
	if name := l.names[at]; name != "" && l.find(name) == at {
		return name
	}
	return strconv.Itoa(at + 1)
}

// header returns what a message calls a column.
func (l *layout) header(at int) string { return cmp.Or(l.names[at], fmt.Sprint("column ", at+1)) }

func (l *layout) describe(at int) string {
	if l.names[at] == "" {
		return l.header(at)
	}
	return fmt.Sprintf("%.60q", l.names[at])
}

// advice says how the user gives a column a field.
func (l *layout) advice(format Format, at int, name string) string {
	return cmp.Or(format.OptionNames["--column"], fmt.Sprintf("--column %q", l.key(at)+"="+name))
}

// hesitate sets the layout's doubt, unless it has one already.
func (l *layout) hesitate(format string, args ...any) {
	l.doubt = cmp.Or(l.doubt, fmt.Errorf(format, args...))
}

func (l *layout) has(f field) bool { return l.columns[f] >= 0 }

func (l *layout) hasNames(a, b string) bool {
	return slices.Contains(l.plain, a) && slices.Contains(l.plain, b)
}

func (l *layout) fieldAt(at int) (field, bool) {
	f := slices.Index(l.columns[:], at)
	return field(f), f >= 0
}

// isResult reports whether a column is one of the two that a result adds.
func (l *layout) isResult(at int) bool {
	return at == l.columns[resultLinks] || at == l.columns[resultRefusal]
}

// known counts the columns that hold a field.
func (l *layout) known() int {
	n := 0
	for f := range fieldCount {
		if l.has(f) {
			n++
		}
	}
	return n
}

// Fields returns the names that Format.Columns may give a column, apart from Ignore.
func Fields() (names []string) {
	for f := range fieldCount {
		if name := f.name(); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (f field) name() string { return cmp.Or(columns[f].header, columns[f].name) }

func fieldNamed(name string) (field, bool) {
	for f := range fieldCount {
		if name != "" && f.name() == name {
			return f, true
		}
	}
	return 0, false
}
