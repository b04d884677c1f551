package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/front/pages"
	"github.com/punt/punt/node/internal/service/access"
	"github.com/punt/punt/node/internal/service/links"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/linkfile"
)

const (
	// A node holds up to maxImports uploads in memory at once, of up to maxUpload bytes each.
	maxImports        = 4
	maxUpload  uint64 = 32 << 20

	shownRefusals = 200
)

// outcome is what became of a file's links or, in a preview, what would.
type outcome struct {
	linkfile.Summary
	Preview bool
	// Checked says that the file could be read as a whole. Otherwise the outcome has at most its columns.
	Checked bool
	// Stopped says that an error ended the import part of the way through.
	Stopped  bool
	Updating bool
	Refusals []linkfile.Refusal
	// chosen is what the reader has said about the columns.
	chosen map[string]string
}

func (s *server) importPage(c *call) error { return s.showImport(c, newForm(nil), nil) }

func (s *server) showImport(c *call, f *form, o *outcome) error {
	encodings := choices("", "UTF-8, or as the file says")
	for _, encoding := range linkfile.Encodings() {
		encodings = append(encodings, choice{encoding[0], encoding[1] + " (" + encoding[0] + ")"})
	}
	return s.render(c, "import", dict("Form", f, "Outcome", o, "Limit", maxUpload, "Encodings", encodings), f.problem)
}

// importFile previews a file, imports it once that is confirmed, or gives it back with its short links. The browser
// sends the file each time, so no node has to keep it and each may go to a different node.
func (s *server) importFile(c *call) error {
	f, reply := c.form, &importReply{ResponseWriter: c.w}
	o, err := s.runImport(c, f, reply)
	switch {
	case reply.isFile && err != nil:
		abortDownload()
	case reply.isFile:
		return nil
	case err != nil:
		// The script shows only the outcome, so the problem goes there and not beside a field.
		f.refuse(err)
		f.problem.Field = ""
	}
	c.w = reply
	return s.showImport(c, f, o)
}

// importReply is a reply that may have begun before its page is known.
type importReply struct {
	http.ResponseWriter
	// isFile says that the reply is a result to download, and begun that it has reported progress.
	isFile, begun bool
}

// progress sends a line such as "1000/5000". The script asks for those lines, and takes the rest of the reply as the page.
func (r *importReply) progress(done, total int) {
	if !r.begun {
		r.Header().Set("Content-Type", pages.ContentType)
		r.Header().Set("X-Accel-Buffering", "no") // nginx would otherwise hold the lines back.
	}
	r.begun = true
	fmt.Fprintf(r, "%d/%d\n", done, total)
	_ = http.NewResponseController(r.ResponseWriter).Flush() // A client that has gone ends the import by its context.
}

func (r *importReply) WriteHeader(status int) {
	if !r.begun {
		r.ResponseWriter.WriteHeader(status)
	}
}

// resultTypes has the media type of each kind of result, by its extension.
var resultTypes = map[string]string{
	"csv": "text/csv; charset=utf-8", "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

func (s *server) runImport(c *call, f *form, reply *importReply) (*outcome, error) {
	if !c.Can(access.CreateLinks, access.Own) {
		return nil, api.NewProblem(api.CodeForbidden, "the role %s may not import links; ask an admin", c.User.Role)
	}
	select {
	case s.importing <- struct{}{}:
		defer func() { <-s.importing }()
	default:
		return nil, api.NewProblem(api.CodeUnavailable, "this node is busy with %d other imports; try again shortly", maxImports)
	}
	const limit = int64(maxUpload) + 64<<10 // The other fields come on top of the file.
	admission.Stream(c.ctx, 2)              // The buffer that holds the file grows by doubling.
	c.r.Body = http.MaxBytesReader(c.w, c.r.Body, limit)
	if err := c.r.ParseMultipartForm(limit); err != nil {
		return nil, unreadable(err, "the file is over %d MiB; split it into several", maxUpload>>20)
	}
	f.values = c.r.PostForm
	file, upload, err := c.r.FormFile("file")
	if err != nil {
		return nil, api.NewProblem(api.CodeInvalidRequest, "choose a file first")
	}
	defer file.Close()
	options, err := s.importOptions(c, f)
	if err != nil {
		return nil, err
	}

	o := &outcome{Preview: options.DryRun, Updating: options.Update, chosen: options.Columns}
	options.Refused = func(r linkfile.Refusal) {
		if len(o.Refusals) < shownRefusals {
			o.Refusals = append(o.Refusals, r)
		}
	}
	// A result comes from a dry run, which finds the links that the import has made.
	extension := f.text("result")
	if resultTypes[extension] != "" && options.DryRun {
		options.Result, options.ResultWorkbook = reply, extension == "xlsx"
	}
	options.Progress = func(done, total int) {
		if options.Result != nil && !o.Checked {
			c.download(strings.TrimSuffix(upload.Filename, path.Ext(upload.Filename))+"-links."+extension, resultTypes[extension])
			reply.isFile = true
		} else if options.Result == nil && f.flag("progress") {
			reply.progress(done, total)
		}
		o.Checked = true
	}
	o.Summary, err = linkfile.Import(c.ctx, &importer{server: s, call: c}, file, options)
	o.Stopped = err != nil
	switch {
	case err != nil && !o.Checked:
		return o, api.NewProblem(api.CodeInvalidRequest, "%v", err)
	case err != nil && o.Preview:
		o.Checked = false
	}
	return o, err
}

func (s *server) importOptions(c *call, f *form) (linkfile.ImportOptions, error) {
	o := linkfile.ImportOptions{
		Format: linkfile.Format{Encoding: f.text("encoding"), DateOrder: f.text("date_order"), OptionNames: optionNames},
		DryRun: !f.flag("confirmed"), User: f.text("user"), Update: f.flag("update"),
		BaseURL: cmp.Or(s.Settings().BaseUrl, c.Base), Domains: map[string]string{},
		Caller: api.User{Name: c.User.Name, Role: c.User.Role},
	}
	var err error
	if o.Timezone, err = time.LoadLocation(f.text("timezone")); err != nil {
		return o, api.NewProblem(api.CodeInvalidRequest, "the time zone %.80q is not known; use a name such as Europe/Berlin", f.text("timezone"))
	}
	for _, choice := range f.values["column"] {
		if choice != "" && o.Choose(choice) != nil {
			return o, api.NewProblem(api.CodeInvalidRequest, "%.80q is no choice of a column; choose the file again", choice)
		}
	}
	for _, pair := range f.list("domains") {
		from, to, ok := strings.Cut(pair, "=")
		if !ok {
			return o, api.NewProblem(api.CodeInvalidRequest, "%s has %.80q; write each pair as OLD=NEW", optionNames["--domain"], pair)
		}
		o.Domains[strings.TrimSpace(from)] = strings.TrimSpace(to)
	}
	domains, err := s.Accounts.Domains(c.ctx, c.Principal)
	if err != nil {
		return o, err
	}
	for _, domain := range domains.Domains {
		o.Registered = append(o.Registered, domain.Host)
	}
	return o, nil
}

// optionNames makes an import's errors name the form's options, and not the flags of `punt import`.
var optionNames = linkfile.OptionNames{
	"--date-order": "the option “Date order”", "--timezone": "the option “Time zone”",
	"--encoding": "the option “Encoding”", "--domain": "the option “Domains”", "--column": "the list under “Columns”",
	"--update":   "the option “" + labelOf(labels, "update") + "”",
	"domain add": "the Domains page", "restore": "Whoever runs the cluster can restore it into an empty one",
}

// importer takes a file's batches to the links service.
type importer struct {
	*server
	call *call
	// paying lets one batch at a time wait for its tokens. Otherwise none would go in until all had been paid for.
	paying sync.Mutex
}

func (i *importer) Import(ctx context.Context, records []api.Record, q api.ImportQuery) (*api.ImportReply, error) {
	caller := i.call.Caller
	if !q.DryRun {
		if err := i.pay(ctx, &caller, len(records)); err != nil {
			return nil, err
		}
	}
	return i.Links.Import(ctx, caller, records, q)
}

// pay spends a rate token a link, as the API does, and waits until the debt is gone so that the pages still answer
// afterwards. It also ends an import whose key has been revoked.
func (i *importer) pay(ctx context.Context, caller *links.Caller, n int) (err error) {
	i.paying.Lock()
	defer i.paying.Unlock()
	i.SignIn.Spend(caller.Principal, n-1)
	for {
		caller.Principal, err = i.SignIn.Readmit(ctx, i.call.Principal)
		if err == nil || problem.From(err).Code != api.CodeRateLimited {
			return err
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
