package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/punt/punt/rpc/api"
)

// Import adds up to api.MaxBatch whole links. A batch is repeated after a lost reply only if each of its records has a
// code or a key, since those cannot be added twice.
func (c *Client) Import(ctx context.Context, records []api.Record, query api.ImportQuery) (*api.ImportReply, error) {
	var body bytes.Buffer
	lines := json.NewEncoder(&body)
	lines.SetEscapeHTML(false)
	for i := range records {
		if err := lines.Encode(&records[i]); err != nil {
			return nil, err
		}
	}
	return fetch[api.ImportReply](ctx, c, request{
		method:     http.MethodPost,
		path:       "import",
		query:      query.Values(),
		header:     http.Header{"Content-Type": {api.RecordsType}},
		body:       body.Bytes(),
		repeatable: !slices.ContainsFunc(records, func(r api.Record) bool { return r.ShortCode == "" && r.Key == "" }),
		timeout:    bulkTimeout,
	})
}

// Export calls each with every link that the caller may read and the query's filters match. It fails if the stream
// breaks off, since starting again would give some links twice.
func (c *Client) Export(ctx context.Context, query api.ListQuery, each func(*api.Record) error) error {
	r := request{method: http.MethodGet, path: "export", query: query.Values(), timeout: bulkTimeout}
	return c.do(ctx, r, func(body io.Reader) error {
		lines := json.NewDecoder(body)
		for count := 0; ; count++ {
			record := new(api.Record)
			err := lines.Decode(record)
			switch {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil && count == 0:
				return err
			case err != nil:
				return final{fmt.Errorf("the export broke off after %d links and is incomplete; run it again (%w)", count, err)}
			}
			if err := each(record); err != nil {
				return final{err}
			}
		}
	})
}
