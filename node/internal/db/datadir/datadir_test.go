package datadir

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/rpc/peerpb"
)

func open(t *testing.T, files vfs.FS, path string) *Dir {
	t.Helper()
	d, err := Open(files, path)
	check(t, err)
	return d
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want %q", err, cause)
	}
}

func TestIdentitySurvivesPowerCuts(t *testing.T) {
	files := vfs.NewCrashableMem()
	d := open(t, files, "/var/lib/punt")
	id := d.ID()
	cut := func() {
		boot := d.Boot()
		files = files.CrashClone(vfs.CrashCloneCfg{})
		if d = open(t, files, "/var/lib/punt"); d.ID() != id || d.Boot() != boot+1 {
			t.Fatalf("node %s at boot %d came back as %s at boot %d", id, boot, d.ID(), d.Boot())
		}
	}
	cut()
	check(t, d.SetPledge(&peerpb.Pledge{Cluster: "one"}))
	if cut(); d.Pledge().GetCluster() != "one" || d.Cluster() != "" {
		t.Errorf("pledged: %v", d.identity)
	}
	check(t, d.SetCluster(&pb.Cluster{Id: "one"}, &pb.Update{CodeKey: []byte("key")}))
	if cut(); d.Cluster() != "one" || string(d.Genesis().GetCodeKey()) != "key" || d.Pledge() != nil || d.Removed() {
		t.Errorf("founded: %v", d.identity)
	}
	check(t, d.SetRemoved())
	if cut(); !d.Removed() {
		t.Errorf("removed: %v", d.identity)
	}
}

func TestRefusals(t *testing.T) {
	path := t.TempDir()
	identity := filepath.Join(path, identityFile)
	reopen := func() error { _, err := Open(vfs.Default, path); return err }

	_, err := Inspect(vfs.Default, path)
	refused(t, err, "not a node's data directory")
	d := open(t, vfs.Default, path)
	refused(t, reopen(), "is in use")
	_, err = Inspect(vfs.Default, path)
	refused(t, err, "is in use")

	check(t, d.change(func(id *peerpb.Identity) { id.Format = format + 1 }))
	check(t, d.Close())
	refused(t, reopen(), "run a newer punt")

	check(t, os.Remove(filepath.Join(path, identityCopy)))
	b, err := os.ReadFile(identity)
	check(t, err)
	check(t, os.WriteFile(identity, b[:len(b)-2], 0o600))
	refused(t, reopen(), "is damaged")

	check(t, os.Remove(identity))
	check(t, os.MkdirAll(filepath.Join(path, groupsDir, "0"), 0o700))
	refused(t, reopen(), "has replicas but no identity")
}

func TestPrivateFiles(t *testing.T) {
	d := open(t, vfs.NewMem(), filepath.Join(t.TempDir(), "data"))
	_, err := d.SecretFile(true)
	refused(t, err, "--join needs --secret-file")

	read := func(path string, err error) string {
		check(t, err)
		info, err := os.Stat(path)
		check(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		b, err := os.ReadFile(path)
		check(t, err)
		return string(b)
	}
	if first, again := read(d.SecretFile(false)), read(d.SecretFile(true)); len(first) < 32 || again != first {
		t.Errorf("the secret was %q, and then %q", first, again)
	}
	if got := read(d.AdminKeyFile(), d.WriteAdminKey("key")); got != "key\n" {
		t.Errorf("the admin key is %q", got)
	}

	check(t, d.SetCluster(&pb.Cluster{Id: "one"}, nil))
	check(t, os.Remove(filepath.Join(d.Path(), secretFile)))
	_, err = d.SecretFile(false)
	refused(t, err, "give the cluster's secret")
}

func TestEitherCopyOfTheIdentityWillDo(t *testing.T) {
	files := vfs.NewMem()
	d := open(t, files, "/data")
	check(t, d.SetCluster(&pb.Cluster{Id: "one", Format: 2}, nil))
	check(t, d.Expect(3, true, true))
	for _, name := range []string{identityFile, identityCopy, identityFile} {
		check(t, d.Close())
		check(t, WriteFile(files, "/data/"+name, []byte("damaged")))
		again := open(t, files, "/data")
		if again.ID() != d.ID() || again.Boot() != d.Boot()+1 || again.Expected(3) != (Expected{true, true, true}) {
			t.Fatalf("without %s, %v became %v", name, d.identity, again.identity)
		}
		d = again
	}
}

// member returns the directory /data of a node whose cluster has a format.
func member(t *testing.T, files vfs.FS, format uint32) *Dir {
	d := open(t, files, "/data")
	check(t, d.SetCluster(&pb.Cluster{Id: "one", Format: format}, nil))
	return d
}

func mend(t *testing.T, d *Dir, want bool) {
	t.Helper()
	if damaged, err := d.Mend(); damaged != want || err != nil {
		t.Errorf("Mend gave %t and %v, want %t", damaged, err, want)
	}
}

func TestMendMakesNoCopyAtFormat1(t *testing.T) {
	files := vfs.NewMem()
	d := member(t, files, 1)
	before, err := ReadFile(files, "/data/"+identityFile)
	check(t, err)
	mend(t, d, false)
	check(t, files.Remove("/data/"+identityFile))
	mend(t, d, true)
	if after, err := ReadFile(files, "/data/"+identityFile); !bytes.Equal(after, before) {
		t.Errorf("the identity was %q, and is now %q (%v)", before, after, err)
	}
	if _, err := files.Stat("/data/" + identityCopy); err == nil {
		t.Error("the identity has a copy, which the first release would not keep up to date")
	}
}

func TestACrashDuringMendKeepsTheIdentity(t *testing.T) {
	for _, name := range []string{identityFile, identityCopy} {
		disk := vfs.NewCrashableMem()
		d := member(t, disk, 2)
		check(t, WriteFile(disk, "/data/"+name, []byte("damaged")))
		d.fs = errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			// A kill leaves the disk as it is, and a power cut leaves what was synced.
			for _, crashed := range []vfs.FS{disk, disk.CrashClone(vfs.CrashCloneCfg{})} {
				if id, err := readIdentity(crashed, "/data"); !proto.Equal(id, d.current()) {
					t.Errorf("with %s damaged, a crash at %s left %v (%v)", name, op.Path, id, err)
				}
			}
			return nil
		}))
		mend(t, d, true)
		if id, err := readIdentityFile(disk.CrashClone(vfs.CrashCloneCfg{}), "/data", name); !proto.Equal(id, d.current()) {
			t.Errorf("after a crash, the mended %s holds %v (%v)", name, id, err)
		}
	}
}

func TestMendDoesNotUndoAChange(t *testing.T) {
	files := vfs.NewMem()
	d := member(t, files, 2)
	// Each access to the disk gives way to the other goroutine.
	d.fs = errorfs.Wrap(files, errorfs.InjectorFunc(func(errorfs.Op) error { runtime.Gosched(); return nil }))
	for group := range uint32(200) {
		check(t, files.Remove("/data/"+identityCopy))
		mended := make(chan error)
		go func() { _, err := d.Mend(); mended <- err }()
		check(t, errors.Join(d.Expect(group, true, true), <-mended))
		for _, name := range []string{identityFile, identityCopy} {
			if id, err := readIdentityFile(files, "/data", name); !slices.Contains(id.GetReplicas(), group) {
				t.Fatalf("%s lacks group %d (%v)", name, group, err)
			}
		}
	}
}

func TestTheListOfReplicasDoesNotOutliveTheFirstRelease(t *testing.T) {
	files := vfs.NewMem()
	d := open(t, files, "/data")
	reopen := func(want Expected) {
		t.Helper()
		check(t, d.Close())
		if d = open(t, files, "/data"); d.Expected(3) != want {
			t.Errorf("at boot %d, the directory expects %+v, want %+v", d.Boot(), d.Expected(3), want)
		}
	}
	check(t, d.Expect(3, true, true))
	reopen(Expected{Ballot: true, Replica: true})

	// The first release counts its boot, and keeps the fields that it does not know.
	check(t, d.change(func(id *peerpb.Identity) { id.Boot++ }))
	reopen(Expected{Ballot: true})
	reopen(Expected{Ballot: true})
	check(t, d.Expect(3, true, true))
	reopen(Expected{Ballot: true, Replica: true})
}
