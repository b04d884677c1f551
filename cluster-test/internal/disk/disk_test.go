package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestPowerCutKeepsOnlyWhatWasSynced(t *testing.T) {
	root := t.TempDir()
	path := func(name string) string { return filepath.Join(root, name) }
	if err := os.WriteFile(path("old"), []byte("from before"), 0o600); err != nil {
		t.Fatal(err)
	}
	d := must(Open(root))
	create := func(name string) vfs.File {
		f := must(d.Create(path(name), vfs.WriteCategoryUnspecified))
		t.Cleanup(func() { f.Close() })
		must(io.WriteString(f, "synced"))
		must(0, f.Sync())
		return f
	}
	torn := create("torn")
	dir := must(d.OpenDir(root))
	must(0, errors.Join(dir.Sync(), dir.Close()))
	must(io.WriteString(torn, ", and not"))
	create("unlisted")
	must(0, d.Rename(path("old"), path("renamed")))

	must(0, must(d.CutPower(0, 1)).Apply())
	for name, want := range map[string]string{"torn": "synced", "old": "from before", "unlisted": "", "renamed": ""} {
		got, err := os.ReadFile(path(name))
		if string(got) != want || (want == "") != errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestFullAndHung(t *testing.T) {
	root := t.TempDir()
	d := must(Open(root))
	f := must(d.Create(filepath.Join(root, "f"), vfs.WriteCategoryUnspecified))
	defer f.Close()

	d.Set(Condition{Hung: true})
	done := make(chan error)
	go func() { _, err := io.WriteString(f, "x"); done <- err }()
	for d.Bites() == 0 {
		time.Sleep(time.Millisecond)
	}
	d.Set(Condition{Full: true})
	if err := <-done; !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a write that hung until the disk was full: %v", err)
	}
	if usage := must(d.GetDiskUsage(root)); usage.AvailBytes != 0 {
		t.Errorf("a full disk has %d bytes free", usage.AvailBytes)
	}
}
