package linkfile

import (
	"regexp"
	"slices"
	"strings"
)

// This file settles what a header leaves open, by the values below it. A printed link cannot be taken back, so it makes no
// guess where the columns could be read in two ways. It sets the layout's doubt, and the import fails with that error.

// shape counts the kinds of value in a sample of one column.
type shape struct {
	filled int
	// An address is a URL, a path such as /a, or a URL with no scheme. A word has no space, and is no address.
	urls, paths, addresses, words int
	// statuses counts the numbers that a redirect may have.
	statuses int
	// hosts is the hosts of the addresses that have a path. The host of a path alone is "".
	hosts    map[string]bool
	distinct map[string]bool
	queries  bool
	example  string
}

var schemeless = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.[A-Za-z]{2,}(:\d+)?(/|$)`)

func isAddress(cell string) bool {
	return isURL(cell) || strings.HasPrefix(cell, "/") || schemeless.MatchString(cell)
}

func shapesOf(sample [][]string, width int) []shape {
	shapes := make([]shape, width)
	for _, cells := range sample {
		for at, cell := range cells[:min(len(cells), width)] {
			if cell = trim(cell); cell != "" && !isNull(cell) {
				shapes[at].add(cell)
			}
		}
	}
	return shapes
}

func (s *shape) add(cell string) {
	if s.filled++; s.filled == 1 {
		s.example, s.hosts, s.distinct = cell, map[string]bool{}, map[string]bool{}
	}
	s.distinct[cell] = true
	switch {
	case isURL(cell):
		s.urls++
	case strings.HasPrefix(cell, "/"):
		s.paths++
	case slices.Contains(redirectStatuses, cell):
		s.statuses++
	}
	if isAddress(cell) {
		s.addresses++
		s.queries = s.queries || strings.Contains(cell, "?")
		if name, err := parseShortURL(cell); err == nil {
			s.hosts[name.domain] = true
		}
	} else if !strings.Contains(cell, " ") {
		s.words++
	}
}

func (s shape) mostly(n int) bool { return 2*n > s.filled }

// looksShort reports whether a column could hold short URLs: paths, or addresses on one host that have no query.
func (s shape) looksShort() bool {
	return s.mostly(s.paths) || s.mostly(s.addresses) && len(s.hosts) == 1 && !s.queries
}

// The kinds of header that need a look at the values, as columnName gives them.
var (
	// These may name the targets, but also an audience, a city or a recipient.
	everydayTargets = strings.Fields("target destination long redirect redirectto redirecturl redirectsto newurl to")
	// These say that a column holds URLs, and not which ones.
	vagueTargets = strings.Fields("url link urls links")
	// These may name the short URLs, but also where a visitor or a row came from.
	everydayNames = strings.Fields("short path source from oldurl old address")
	// These name a column of URLs that are neither targets nor short URLs.
	decoration = regexp.MustCompile(`image|img|logo|icon|thumb|photo|picture|avatar|preview|refer+er|qr|fallback`)
)

// mayHoldTargets passes over a column that is named like the targets and holds none, if another column has URLs.
func (l *layout) mayHoldTargets(at int) bool {
	s, name := l.shapes[at], l.plain[at]
	unmeant := slices.Contains(everydayTargets, name) || slices.Contains(vagueTargets, name) && s.filled > 0
	return !unmeant || s.addresses > 0 || len(l.leftOver(func(s shape) bool { return s.mostly(s.urls) })) == 0
}

// leftOver returns the columns that hold no field so far, and have a certain shape.
func (l *layout) leftOver(fits func(shape) bool) (found []int) {
	for at, s := range l.shapes {
		if !l.taken[at] && fits(s) && !decoration.MatchString(l.plain[at]) {
			found = append(found, at)
		}
	}
	return found
}

// guess finds the targets and the short URLs that no alias has named. Chosen says that the user has named the targets.
func (l *layout) guess(chosen bool, format Format) {
	if l.has(code) && !l.has(redirectStatus) && l.plain[l.columns[code]] == "code" && l.free("source") >= 0 {
		// A table of redirects may call the status its code.
		if s := l.shapes[l.columns[code]]; s.filled > 0 && s.statuses == s.filled {
			l.columns[redirectStatus], l.columns[code] = l.columns[code], -1
		}
	}
	rivals := func() []int { return l.leftOver(func(s shape) bool { return s.mostly(s.urls) }) }
	if found := rivals(); !l.has(target) && len(found) > 1 {
		l.eitherIsTheTarget(found[0], found[1], format)
	} else if !l.has(target) && len(found) == 1 {
		l.take(target, found[0])
	}
	if !l.has(target) {
		return
	}
	at := l.columns[target]
	vague := !chosen && (!l.named || slices.Contains(vagueTargets, l.plain[at]))
	if !l.filled(short) && !l.filled(code) {
		l.guessNames(vague, format)
	}
	switch shorts := l.leftOver(shape.looksShort); {
	case chosen, l.filled(code), l.filled(custom):
	case l.filled(short):
		if other := l.columns[short]; vague && l.plain[other] == "link" && format.Columns[l.key(other)] == "" {
			l.eitherIsTheTarget(at, other, format)
		}
	case vague && len(rivals()) > 0:
		l.eitherIsTheTarget(at, rivals()[0], format)
	case len(shorts) > 0:
		l.mayBeNames(shorts[0], short, format)
	}
}

func (l *layout) filled(f field) bool { return l.has(f) && l.shapes[l.columns[f]].filled > 0 }

// guessNames looks for the short URLs or the codes under the everyday names. Vague says that the header of the targets
// does not prove them to be that.
func (l *layout) guessNames(vague bool, format Format) {
	targets := l.plain[l.columns[target]]
	campaign := slices.ContainsFunc(l.plain, func(name string) bool { return name == "medium" || strings.HasPrefix(name, "campaign") })
	for _, name := range everydayNames {
		at := l.free(name)
		if at < 0 {
			continue
		}
		s, telling := l.shapes[at], name == "short" || name == "path"
		// These pairs are the headers of Kutt, of YOURLS's redirect lists, and of lists that people make by hand.
		paired := targets == "target" && (name == "source" || name == "address") || targets == "to" && name == "from"
		channels := campaign || 2*len(s.distinct) <= s.filled
		switch {
		case s.filled == 0 && (telling || paired):
			l.take(code, at)
		case s.mostly(s.paths), s.mostly(s.addresses) && len(s.hosts) > 0 && (telling || paired || s.looksShort() && !vague):
			l.take(short, at)
		case s.mostly(s.addresses) && len(s.hosts) > 0 && !vague:
			l.mayBeNames(at, short, format)
		case !s.mostly(s.words + s.addresses):
			continue
		case telling, paired && !channels:
			l.take(code, at)
		case paired, !channels && slices.Contains(everydayTargets, targets):
			l.mayBeNames(at, code, format)
		default:
			continue
		}
		return
	}
}

func (l *layout) eitherIsTheTarget(a, b int, format Format) {
	l.hesitate("%s and %s both hold URLs; say which has the targets with %s, and whether the other has short URLs to keep with %s",
		l.describe(a), l.describe(b), l.advice(format, b, target.name()), l.advice(format, a, short.name()))
}

func (l *layout) mayBeNames(at int, f field, format Format) {
	l.hesitate("%s has values such as %.60q, which may be short links; keep them with %s, or leave them out with %s",
		l.describe(at), l.shapes[at].example, l.advice(format, at, f.name()), l.advice(format, at, Ignore))
}
