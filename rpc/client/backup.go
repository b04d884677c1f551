package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/backup"
)

// restoreTimeout is long because a node checks the whole backup before it sends any reply.
const restoreTimeout = 15 * time.Minute

// Backup writes a backup of the cluster. After an error, what it has written is of no use.
func (c *Client) Backup(ctx context.Context, to io.Writer) error { return c.backUp(ctx, nil, to) }

// BackupWithVisits is Backup for a file that also holds the single visits, which reports are made from.
func (c *Client) BackupWithVisits(ctx context.Context, to io.Writer) error {
	return c.backUp(ctx, url.Values{"visits": {"true"}}, to)
}

func (c *Client) backUp(ctx context.Context, query url.Values, to io.Writer) error {
	r := request{method: http.MethodGet, path: "backup", query: query, timeout: bulkTimeout}
	return c.do(ctx, r, copyTo(to, "the backup broke off; run it again"))
}

// Restore loads a backup of this size into a cluster that has no links, and returns the last report. It calls progress
// with each one before that. If it fails after the first, calling it again with the same backup finishes the work.
func (c *Client) Restore(ctx context.Context, file io.ReaderAt, size int64, progress func(api.RestoreProgress)) (*api.RestoreProgress, error) {
	r := request{
		method: http.MethodPost,
		path:   "restore",
		// With Expect, a node that refuses the key says so before the backup is uploaded.
		header:     http.Header{"Content-Type": {backup.MediaType}, "Expect": {"100-continue"}},
		upload:     func() io.Reader { return io.NewSectionReader(file, 0, size) },
		repeatable: true,
		timeout:    restoreTimeout,
	}
	var last api.RestoreProgress
	err := c.do(ctx, r, func(body io.Reader) error {
		for lines := json.NewDecoder(body); ; progress(last) {
			var next api.RestoreProgress
			err := lines.Decode(&next)
			if next.Error != nil {
				err = next.Error
			}
			if err != nil {
				return final{fmt.Errorf("the restore stopped after %d of %d links; run it again to finish (%w)", last.Links, last.Total, err)}
			}
			if last = next; last.Done {
				return nil
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return &last, nil
}

// observedReader calls onRead at each read. During an upload, a read shows that the node is still taking data.
type observedReader struct {
	io.Reader
	onRead func()
}

func (o observedReader) Read(p []byte) (int, error) {
	o.onRead()
	return o.Reader.Read(p)
}
