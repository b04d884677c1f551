package web

import (
	"time"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/linkfile"
)

func (s *server) export(c *call) error {
	extension, mediaType, newWriter := "csv", "text/csv; charset=utf-8", linkfile.NewCSVWriter
	if c.query.Get("format") == "jsonl" {
		extension, mediaType, newWriter = "jsonl", api.RecordsType, linkfile.NewJSONWriter
	}
	var file linkfile.Writer
	write := func(records []api.Record) error {
		if file == nil {
			c.download("links-"+s.Now().UTC().Format(time.DateOnly)+"."+extension, mediaType)
			file = newWriter(c.w)
		}
		for i := range records {
			if err := file.Write(&records[i]); err != nil {
				return err
			}
		}
		return file.Flush()
	}
	err := s.Links.Export(c.ctx, c.Caller, s.listQuery(c, filterOf(c)), write)
	if err == nil {
		err = write(nil) // With no links there is still a file.
	}
	if err != nil && file != nil {
		abortDownload()
	}
	return err
}
