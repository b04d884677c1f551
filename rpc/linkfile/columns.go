package linkfile

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A field is what a column means.
type field int

const (
	target field = iota
	code
	short  // the whole short URL
	custom // further short URLs of the same target
	domain
	title
	tags
	created
	updated
	expires
	starts
	visits
	maxVisits
	password // whether there is one, or one in a form that punt cannot check
	banned
	status
	redirectStatus
	cacheSeconds
	forwardQuery
	passwordHash
	usedVisits
	bots
	owner
	rowKey
	fieldCount
)

// aliases returns the names that a field goes by, as columnName gives them, the most telling first.
func (f field) aliases() []string {
	return strings.Fields([fieldCount]string{
		target:         "longurl destinationurl longlink originalurl targeturl target destination url link urls links",
		code:           "shortcode keyword slug alias backhalf code address",
		short:          "shorturl shortlink bitlink link source",
		custom:         "customlink customlinks custombitlinks",
		domain:         "domain",
		title:          "title description notes",
		tags:           "tags tag",
		created:        "createdat datecreated created creationdate timestamp date",
		updated:        "updatedat",
		expires:        "expiresat expirein expirytime validuntil expirationdate expirydate expires expiry expiration",
		starts:         "startsat validsince",
		visits:         "visits visitcount visitscount clicks totalclicks hits engagements totalengagements",
		maxVisits:      "maxvisits",
		password:       "haspassword password",
		banned:         "banned",
		status:         "status",
		redirectStatus: "redirectstatus",
		cacheSeconds:   "cacheseconds",
		forwardQuery:   "forwardquery",
		passwordHash:   "passwordhash",
		usedVisits:     "usedvisits",
		bots:           "bots",
		owner:          "user",
		rowKey:         "key",
	}[f])
}

// columnName keeps only a name's letters and digits, in lower case.
func columnName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(name))
}

// layout is what a header comes to.
type layout struct {
	names []string
	// columns has each field's index in names, or -1.
	columns [fieldCount]int
	// width reaches to the last column that has a name.
	width int
	// punt says that this is punt's own export.
	punt bool
	// tagSeparators are tried in turn.
	tagSeparators string
	ignored       []string
	// repeated is a name that two columns have, and that means something.
	repeated string
}

func newLayout(names []string, fromJSON bool) *layout {
	l := &layout{names: slices.Clone(names), tagSeparators: "|,"}
	plain := make([]string, len(names))
	for i, name := range names {
		if plain[i] = columnName(name); !blank(name) {
			l.names[i], l.width = trim(name), i+1
		}
	}
	l.punt = slices.Contains(plain, "haspassword") && slices.Contains(plain, "longurl") ||
		fromJSON && slices.Contains(names, "long_url")

	// Beside other headers, these are everyday words that mean something else.
	var unmeant []string
	if !slices.Contains(plain, "target") {
		unmeant = append(unmeant, "source", "address")
	}
	if !l.punt {
		unmeant = append(unmeant, "user", "key")
	}
	taken := make([]bool, len(names))
	for f := range fieldCount {
		l.columns[f] = -1
		for _, alias := range f.aliases() {
			if at := slices.Index(plain, alias); at >= 0 && !taken[at] && !slices.Contains(unmeant, alias) {
				l.columns[f], taken[at] = at, true
				if slices.Contains(plain[at+1:], alias) {
					l.repeated = l.names[at]
				}
				break
			}
		}
	}
	for i, name := range l.names {
		if !taken[i] && !blank(name) {
			l.ignored = append(l.ignored, name)
		}
	}

	// Shlink's and punt's tags may hold commas, and Dub's may hold bars.
	if l.punt || slices.Contains(plain, "shortcode") && slices.Contains(plain, "shorturl") {
		l.tagSeparators = "|"
	} else if slices.Contains(plain, "shortlink") && slices.Contains(plain, "destinationurl") {
		l.tagSeparators = ","
	}
	return l
}

func (l *layout) has(f field) bool { return l.columns[f] >= 0 }

// known counts the columns that mean something.
func (l *layout) known() int {
	count := 0
	for f := range fieldCount {
		if l.has(f) {
			count++
		}
	}
	return count
}
