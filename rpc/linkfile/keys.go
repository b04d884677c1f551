package linkfile

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"hash/fnv"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/punt/punt/rpc/api"
)

// A row that has no code is sent with a key, by which the cluster finds its link again. The cluster stores a hash of the
// key, so the same row must get the same key in every release.

// keyOf hashes a record.
func keyOf(r *api.Record) string {
	text, _ := json.Marshal(r) // Its times are within the years that JSON can hold.
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// key hashes what makes a row the link that it is: its target, whatever changes how the link behaves, and its labels. It
// leaves out the row's place, and what only describes a link, so a sheet may be sorted and edited between two imports.
// Rows that have one key and differ in the rest are told apart by their rank.
func (e *entry) key() string {
	r := e.Record
	r.Domain, r.ShortCode = e.own.domain, ""
	r.Title, r.Tags, r.CreatedAt, r.UpdatedAt, r.Visits, r.Bots, r.UsedVisits = "", nil, nil, nil, 0, 0, 0
	var labels []string
	for _, at := range e.row.labels {
		if label := e.row.at(at); label != "" && !isNull(label) {
			labels = append(labels, label)
		}
	}
	slices.Sort(labels)
	// The first release hashed records whose Key was empty. The NUL keeps every key of this release apart from those.
	r.Key = "\x00" + strings.Join(labels, "\x00")
	return keyOf(&r)
}

// content hashes all of a row's own cells.
func (e *entry) content() uint64 {
	var parts []string
	for _, cells := range [][]string{e.row.cells, e.row.stored} {
		for at, cell := range cells {
			if !blank(cell) && !e.row.isResult(at) {
				parts = append(parts, strconv.Itoa(at), trim(cell))
			}
		}
	}
	return hashOf(parts...)
}

func hashOf(parts ...string) uint64 {
	hash := fnv.New64a()
	for _, part := range parts {
		_, _ = io.WriteString(hash, part+"\x00") // Writing to a hash cannot fail.
	}
	return hash.Sum64()
}
