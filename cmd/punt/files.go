package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/punt/punt/rpc/api"
)

// textOrFile returns a value as it is or, if it starts with "@", the text of the file that it names.
func textOrFile(value string) (string, error) {
	path, isFile := strings.CutPrefix(value, "@")
	if !isFile {
		return value, nil
	}
	content, err := os.ReadFile(path)
	if err == nil {
		content, err = io.ReadAll(decoded(bytes.NewReader(content)))
	}
	if err == nil && !utf8.Valid(content) {
		err = errors.New("the file is not text; save it as UTF-8")
	}
	return string(content), err
}

// addFiles adds to a patch of a domain's files. The text is PATH=TEXT, PATH=@FILE, PATH= to remove a file, or a JSON
// object as the API takes it.
func addFiles(patch *api.FilesPatch, text string) error {
	if strings.HasPrefix(text, "{") {
		return json.Unmarshal([]byte(text), patch)
	}
	path, value, paired := strings.Cut(text, "=")
	if !paired {
		return errors.New("give PATH=@FILE, such as robots.txt=@robots.txt, or PATH= to remove one")
	}
	content, err := textOrFile(value)
	if (*patch)[path] = &content; value == "" {
		(*patch)[path] = nil
	}
	return err
}

// openTwiceReadable opens a file for an import or a restore, which may read it more than once. A pipe cannot be read
// twice, so it is copied to a temporary file.
func (c *cli) openTwiceReadable(path string) (*os.File, error) {
	source := c.stdin
	if path != "-" {
		var err error
		if source, err = os.Open(path); err != nil {
			return nil, err
		}
		info, err := source.Stat()
		if err == nil && info.Mode().IsRegular() {
			return source, nil
		}
		defer source.Close()
		if err == nil && info.IsDir() {
			return nil, fmt.Errorf("%s is a directory; name a file", path)
		}
	}
	return spoolToDisk(source)
}

// spoolToDisk copies a stream into a temporary file, and returns that at its start.
func spoolToDisk(source io.Reader) (*os.File, error) {
	spool, err := os.CreateTemp("", "punt-")
	if err != nil {
		return nil, err
	}
	// The open file stays readable once it is unlinked, and disappears however the process ends.
	if err = os.Remove(spool.Name()); err == nil {
		_, err = io.Copy(spool, source)
	}
	if err == nil {
		_, err = spool.Seek(0, io.SeekStart)
	}
	if err != nil {
		spool.Close()
		return nil, err
	}
	return spool, nil
}

// decoded returns text as UTF-8, without the byte-order mark that Windows programs put first.
func decoded(text io.Reader) io.Reader {
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop))
}
