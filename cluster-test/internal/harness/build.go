package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// These variables name ready-made binaries, such as deliberately broken ones, to run in place of a fresh build.
const (
	PuntVariable     = "CLUSTER_TEST_PUNT"
	TestNodeVariable = "CLUSTER_TEST_NODE"
)

// Each is worked out at most once in a test process.
var (
	moduleRoot = sync.OnceValues(func() (string, error) {
		out, err := exec.Command("go", "env", "GOMOD").Output()
		return filepath.Dir(strings.TrimSpace(string(out))), err
	})
	puntBinary     = sync.OnceValues(func() (string, error) { return build(PuntVariable, "./cmd/punt") })
	testNodeBinary = sync.OnceValues(func() (string, error) { return build(TestNodeVariable, "./cluster-test/internal/testnode") })
)

// Root returns the top directory of the repository.
func Root(tb testing.TB) string { return need(tb, moduleRoot) }

// Punt returns the path of the release binary.
func Punt(tb testing.TB) string { return need(tb, puntBinary) }

func need(tb testing.TB, get func() (string, error)) string {
	value, err := get()
	if err != nil {
		tb.Fatal(err)
	}
	return value
}

// build puts a program in bin/cluster-test, where the go command leaves it alone if it is up to date.
func build(variable, pkg string) (string, error) {
	if binary := os.Getenv(variable); binary != "" {
		return binary, nil
	}
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	// `go test` reuses a result until a directory that the test read has changed, and knows nothing of this build.
	for _, dir := range []string{"cmd", "node", "rpc", "fsm", "cluster-test/internal"} {
		if err := filepath.WalkDir(filepath.Join(root, dir), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return "", err
		}
	}
	binary := filepath.Join(root, "bin", "cluster-test", path.Base(pkg))
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", binary, pkg)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return binary, nil
}
