package link

import (
	"errors"
	"fmt"
	"strings"
)

const maxHostBytes = 253

// NormalizeHost returns a domain name or IP address as it stands in a normalized URL: in lower case and Punycode, and
// without a final dot. A scheme, port, path or wildcard is refused.
func NormalizeHost(raw string) (string, error) {
	host, err := parseHost(raw)
	if err != nil || host == raw {
		return host, err
	}
	// A stored host is checked again with each change of its list, so it must pass as it is. The first pass can uncover a
	// wildcard, as in "%2A", or an IP address, as in "1..", or give Punycode that the parser refuses.
	return parseHost(host)
}

func parseHost(raw string) (string, error) {
	text := strings.TrimFunc(raw, isPadding)
	switch {
	case text == "":
		return "", errors.New("is empty; give a host such as example.com")
	case strings.Contains(text, "*"):
		return "", errors.New("has a wildcard; give a host such as example.com")
	case strings.ContainsAny(text, `/\?#@`) || withoutPort(text) != text:
		return "", errors.New("must be only a host, such as example.com, with no scheme, port or path")
	}
	url, err := NormalizeURL("http://" + text)
	if err != nil {
		return "", errors.New("is neither a valid domain name nor an IP address")
	}
	host := Host(url)
	if len(host) > maxHostBytes {
		return "", fmt.Errorf("is over %d bytes", maxHostBytes)
	}
	if strings.Contains("."+host+".", "..") {
		return "", errors.New("starts with a dot, or has two in a row")
	}
	return host, nil
}

// Host returns the host of a normalized URL, in the form that NormalizeHost gives.
func Host(url string) string {
	authority, _ := Split(url)
	return RequestHost(authority)
}

// RequestHost returns the host that a Host header names, in the form that NormalizeHost gives. It allocates only if the
// header has upper case.
func RequestHost(header string) string {
	return strings.ToLower(strings.TrimRight(withoutPort(header), "."))
}

func withoutPort(authority string) string {
	if at := strings.LastIndexByte(authority, ':'); at > strings.LastIndexByte(authority, ']') {
		return authority[:at]
	}
	return authority
}

// PathPrefix returns the path of base_url, with no final "/", if a Host header names that URL's host. Otherwise it returns
// "". A proxy may pass the host on without its port.
func PathPrefix(baseURL, header string) string {
	authority, path := Split(baseURL)
	if path == "/" || !strings.EqualFold(header, authority) && !strings.EqualFold(header, withoutPort(authority)) {
		return ""
	}
	return path
}
