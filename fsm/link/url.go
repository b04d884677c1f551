// Package link holds the rules for a link's parts (its target, code, domain, title and tags), and decides what a visitor
// gets from a link (Target). Every function is pure. An error's text is written to follow the name of the field at
// fault, as in "long_url: has no host".
package link

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	whatwgerrors "github.com/nlnwa/whatwg-url/errors"
	whatwg "github.com/nlnwa/whatwg-url/url"
)

// MaxURLBytes bounds a target, both as given and as stored.
const MaxURLBytes = 32 << 10

// maxAuthorityBytes bounds a URL's host and port, since the parser's time grows with the square of their length.
const maxAuthorityBytes = 512

// NormalizeURL returns a target as the WHATWG URL standard serializes it, which is where a browser would go. Its
// scheme must be http, https or one of schemes.
func NormalizeURL(raw string, schemes ...string) (string, error) {
	if isPlainURL(raw) {
		return raw, nil
	}
	return parseURL(raw, schemes)
}

func parseURL(raw string, schemes []string) (string, error) {
	text := strings.TrimFunc(raw, isPadding)
	if err := screenURL(text, schemes); err != nil {
		return "", err
	}
	parsed, err := whatwg.Parse(text)
	if err != nil {
		if authority, _ := Split(text); strings.Contains(authority, placeholder) {
			return "", errors.New("has %s in its host or port; a forwarded path may stand only after the host")
		}
		return "", parseFailure(err)
	}
	href := parsed.Href(false)
	if len(href) > MaxURLBytes {
		return "", fmt.Errorf("is %d bytes once percent-encoded, and the limit is %d", len(href), MaxURLBytes)
	}
	if parsed.Username() != "" || parsed.Password() != "" {
		return "", errors.New("has a user name or password before its host, which can disguise where it leads; remove it")
	}
	return href, nil
}

// isPadding is white space, or a byte-order mark from the top of a file.
func isPadding(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

// screenURL refuses a URL that the parser would silently repair, or would take too long over.
func screenURL(text string, schemes []string) error {
	switch {
	case text == "":
		return errors.New("is empty; give an http or https URL")
	case len(text) > MaxURLBytes:
		return fmt.Errorf("is %d bytes, and the limit is %d", len(text), MaxURLBytes)
	case !utf8.ValidString(text):
		return errors.New("is not valid UTF-8")
	case strings.ContainsFunc(text, unicode.IsControl):
		return errors.New("has a control character, such as a line break or tab; remove it or percent-encode it")
	}
	scheme, rest, _ := strings.Cut(text, ":")
	scheme = strings.ToLower(scheme)
	web := scheme == "http" || scheme == "https"
	if !web {
		// A URL such as mailto:a@example.com has no host, but the parser finds one in ftp:example.com.
		needsHost := slices.Contains([]string{"ftp", "ws", "wss"}, scheme)
		if err := screenScheme(scheme, rest, schemes); err != nil || !needsHost && !strings.HasPrefix(rest, "//") {
			return err
		}
	}
	authority := strings.TrimLeft(rest, `/\`)
	if end := strings.IndexAny(authority, `/\?#`); end >= 0 {
		authority = authority[:end]
	}
	switch {
	case authority == "" && web:
		return errors.New("has no host")
	case len(authority) > maxAuthorityBytes:
		return fmt.Errorf("has an authority (its host and port) over %d bytes", maxAuthorityBytes)
	}
	return nil
}

// looksLikeScheme tells "ftp://…" and "mailto:…" from "example.com" and "localhost:8080".
func looksLikeScheme(before, after string) bool {
	return before != "" && len(before) <= 32 && strings.Trim(before, lowerCase+"+-") == "" &&
		after != "" && (after[0] < '0' || after[0] > '9')
}

func parseFailure(err error) error {
	switch whatwgerrors.Type(err) {
	case whatwgerrors.PortInvalid, whatwgerrors.PortOutOfRange:
		return errors.New("has a port that is not a number from 0 to 65535")
	case whatwgerrors.HostMissing:
		return errors.New("has no host")
	}
	return errors.New("has a host that is neither a valid domain name nor an IP address")
}

// Split cuts a normalized URL into its authority (host and port) and what follows, which starts with "/".
func Split(url string) (authority, rest string) {
	_, url, _ = strings.Cut(url, "://")
	if end := strings.IndexByte(url, '/'); end >= 0 {
		return url[:end], url[end:]
	}
	return url, "/"
}

// ForwardQuery puts a visit's query after the target's own query and before its fragment. The bytes stay as they are,
// but for those that cannot stand in a Location header's query, which are percent-encoded.
func ForwardQuery(target, query string) string {
	if query == "" {
		return target
	}
	head, fragment := target, ""
	if at := strings.IndexByte(target, '#'); at >= 0 {
		head, fragment = target[:at], target[at:]
	}
	var out strings.Builder
	out.Grow(len(target) + len(query) + 1)
	out.WriteString(head)
	switch at := strings.IndexByte(head, '?'); {
	case at < 0:
		out.WriteByte('?')
	case at < len(head)-1 && !strings.HasSuffix(head, "&"):
		out.WriteByte('&')
	}
	for i := range len(query) {
		const hex = "0123456789ABCDEF"
		if c := query[i]; c <= ' ' || c == 0x7f || c == '#' {
			out.Write([]byte{'%', hex[c>>4], hex[c&15]})
		} else {
			out.WriteByte(c)
		}
	}
	out.WriteString(fragment)
	return out.String()
}
