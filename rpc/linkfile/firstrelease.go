package linkfile

import (
	"slices"
	"strings"

	"github.com/punt/punt/rpc/api"
)

// The first release gave a row with no code another key than this one does, which is called the row's former key. A file
// that was imported then must not add its links again now. So an import first looks up a sample of rows under their former
// keys. If any has a link, it looks up every row, and sends each that has one under its former key.

// firstReleaseKey returns the key that the first release gave a row: the hash of its whole record, as that release read
// it. It took NULL for text, split no tags at semicolons, kept a date in the future, and knew no formats of cells.
func (e *entry) firstReleaseKey() string {
	r, row := e.Record, *e.row
	if row.stored != nil {
		row.cells = row.stored
	}
	if !row.punt {
		r.Title = row.at(row.columns[title])
		r.Tags, _ = parseList(row.at(row.columns[tags]), strings.TrimSuffix(row.tagSeparators, ";"))
		if text := row.text(created); r.CreatedAt == nil && text != "" {
			r.CreatedAt, _ = row.dates.parse(text)
		}
	}
	return keyOf(&r)
}

// maxProbes bounds the rows that are looked up to learn whether the first release has imported the file.
const maxProbes = 64

// sample keeps rows that are spread evenly over the file.
func (s *survey) sample(e *entry) {
	if s.keyless%s.stride == 0 {
		if len(s.former) == maxProbes {
			for i := range maxProbes / 2 {
				s.former[i] = s.former[2*i]
			}
			s.former, s.stride = s.former[:maxProbes/2], 2*s.stride
		}
		s.former = append(s.former, lookup(&e.Record, e.firstReleaseKey()))
	}
	s.keyless++
}

// lookup returns as much of a record as the cluster needs to find its link by a key.
func lookup(r *api.Record, key string) api.Record {
	return api.Record{LongURL: strings.Clone(r.LongURL), Domain: strings.Clone(r.Domain), User: strings.Clone(r.User), Key: key}
}

// probe looks up a sample of rows under their former keys.
func (p *pipeline) probe(sample []api.Record) error {
	results, err := p.ask(sample, api.ImportQuery{DryRun: true})
	p.importedByFirstRelease = slices.ContainsFunc(results, hasLink)
	return err
}

// hasLink reports whether the cluster has a link for a key, even if the caller may not see it. A dry run also calls a
// key existing if it only repeats an earlier one of its batch, but then gives no code.
func hasLink(r api.ImportResult) bool {
	return r.Status == api.ImportExisting && r.ShortCode != "" || r.Error != nil && r.Error.Code == api.CodeTaken
}

// takeFormerKeys gives each row that the first release has imported the key that it had then.
func (p *pipeline) takeFormerKeys(b *batch) error {
	var rows []*entry
	var records []api.Record
	for at := range b.rows {
		if row := &b.rows[at]; row.formerKey != "" {
			rows, records = append(rows, row), append(records, lookup(&row.Record, row.formerKey))
		}
	}
	results, err := p.ask(records, api.ImportQuery{DryRun: true})
	for i, result := range results {
		if hasLink(result) {
			rows[i].Record.Key = rows[i].formerKey
		}
	}
	return err
}
