package release

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/punt/punt/"

// below lists, for each directory that may hold Go code, the others that it may import.
var below = map[string][]string{
	"cluster-test": {"node", "rpc", "fsm"},
	"cmd":          {"node", "rpc", "fsm"},
	"node":         {"rpc", "fsm"},
	"rpc":          {"fsm"},
	"fsm":          {},
}

// impure is what a state machine must do without, so that every replica comes to the same state.
var impure = []string{
	"net", "net/http", "os", "math/rand", "math/rand/v2", "crypto/rand", "github.com/hashicorp/raft", "google.golang.org/grpc",
}

func TestImportsGoOneWay(t *testing.T) {
	seen := map[string]bool{}
	check(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "node_modules" || entry.IsDir() && slices.Contains([]string{".git", "cluster-test/results"}, path)) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		from, _, _ := strings.Cut(path, "/")
		seen[from] = true
		if below[from] == nil {
			t.Errorf("%s is outside the directories for Go code", path)
		}
		for _, spec := range must(parser.ParseFile(token.NewFileSet(), filepath.Join(root, path), nil, parser.ImportsOnly)).Imports {
			imported := must(strconv.Unquote(spec.Path.Value))
			inside, ours := strings.CutPrefix(imported, module)
			to, _, _ := strings.Cut(inside, "/")
			upward := ours && to != from && !slices.Contains(below[from], to)
			if upward || from == "fsm" && !strings.HasSuffix(path, "_test.go") && slices.Contains(impure, imported) {
				t.Errorf("%s may not import %s", path, imported)
			}
		}
		return nil
	}))
	if len(seen) != len(below) {
		t.Errorf("found Go code in %v", seen)
	}
}
