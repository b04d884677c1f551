package link

import "strings"

// isPlainURL reports whether a URL is of the usual kind that the standard leaves exactly as it is: http or https, a host
// name in lower case, a path, and nothing to escape or resolve. Such a URL is spared the parser, which would take longer
// than all the other checks of a new link. A false answer says nothing about the URL.
func isPlainURL(url string) bool {
	scheme, rest, _ := strings.Cut(url, "://")
	end := strings.IndexByte(rest, '/')
	if scheme != "https" && scheme != "http" || end < 0 || end > maxAuthorityBytes || len(url) > MaxURLBytes {
		return false
	}
	host, rest := rest[:end], rest[end:]
	// Either of these may begin a dot segment.
	if strings.Contains(rest, "/.") || strings.Contains(rest, "/%2") {
		return false
	}
	return isPlainHost(host) && strings.TrimLeft(rest, plainBytes) == ""
}

const (
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	hostBytes = lowerCase + "0123456789-"
	// plainBytes are those that are escaped in neither a path, a query nor a fragment.
	plainBytes = hostBytes + "ABCDEFGHIJKLMNOPQRSTUVWXYZ._~!$&()*+,;=:@/?#%"
)

// isPlainHost leaves Punycode to the parser, and any name whose last label could make it an IPv4 address.
func isPlainHost(host string) bool {
	var last string
	for last = range strings.SplitSeq(host, ".") {
		if last == "" || strings.HasPrefix(last, "xn--") || strings.TrimLeft(last, hostBytes) != "" {
			return false
		}
	}
	return strings.IndexByte(lowerCase, last[0]) >= 0
}
