package main

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

// findLink returns the link that an argument names, which is a code or a short URL. A short URL's host is checked, so
// that another site's URL is not mistaken for this cluster's link with the same code.
func findLink(ctx context.Context, cluster *client.Client, domain, arg string) (client.Ref, error) {
	if !strings.Contains(arg, "://") {
		return client.Ref{Domain: domain, Code: arg}, nil
	}
	u, err := url.Parse(strings.TrimSpace(arg))
	if err != nil || strings.Trim(u.Path, "/") == "" {
		return client.Ref{}, usagef("%q is neither a code nor a short URL", arg)
	}
	if domain != "" {
		return client.Ref{}, usagef("a short URL names its domain; give --domain only with a code")
	}
	ref := client.Ref{Code: strings.Trim(u.Path, "/")}
	host, _ := link.NormalizeHost(u.Hostname()) // What is not a host matches none below.
	list, err := cluster.Domains(ctx)
	if err != nil {
		return ref, err
	}
	if slices.ContainsFunc(list.Domains, func(d api.Domain) bool { return d.Host == host }) {
		ref.Domain = host
		return ref, nil
	}
	found, err := linkOrTrashed(ctx, cluster, ref)
	if err == nil && isAt(found, host, u.Path) {
		return ref, nil
	}
	// If base_url has a path, the code is only the end of the URL's path.
	for _, code, more := strings.Cut(ref.Code, "/"); more; _, code, more = strings.Cut(code, "/") {
		if under, err := linkOrTrashed(ctx, cluster, client.Ref{Code: code}); err == nil && isAt(under, host, u.Path) {
			return client.Ref{Code: code}, nil
		}
	}
	if err == nil && link.Host(found.ShortURL) != host {
		err = fmt.Errorf("%s is not one of this cluster's domains; if you mean %s, give its code", u.Hostname(), found.ShortURL)
	}
	return ref, err
}

func linkOrTrashed(ctx context.Context, cluster *client.Client, ref client.Ref) (*api.Link, error) {
	found, err := cluster.Link(ctx, ref)
	if err != nil {
		if history, notTrashed := cluster.History(ctx, ref); notTrashed == nil {
			return &history.Versions[0].Link, nil
		}
	}
	return found, err
}

// isAt reports whether a link's short URL has a host and a decoded path.
func isAt(l *api.Link, host, path string) bool {
	u, err := url.Parse(l.ShortURL)
	return err == nil && link.Host(l.ShortURL) == host && u.Path == strings.TrimRight(path, "/")
}
