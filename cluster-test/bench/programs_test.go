package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/punt/punt/cluster-test/internal/harness"
)

// result is what a load generator prints last.
type result struct {
	Rate     float64
	MedianMs float64 `json:"median_ms"`
	Errors   int
}

func need(b *testing.B, programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			b.Fatalf("this benchmark needs %s on PATH", program)
		}
	}
}

// generate runs load generators side by side, and adds up their rates. It fails if any request did.
func generate(b *testing.B, commands ...*exec.Cmd) (total result) {
	results := make([]result, len(commands))
	var running sync.WaitGroup
	for i, cmd := range commands {
		running.Go(func() {
			cmd.Stderr = os.Stderr
			out, err := cmd.Output()
			if err == nil {
				err = json.Unmarshal(out[max(0, bytes.LastIndexByte(out, '{')):], &results[i])
			}
			if err != nil || results[i].Errors > 0 {
				b.Errorf("%s: %v\n%s", cmd.Args[0], err, out)
			}
		})
	}
	running.Wait()
	for _, r := range results {
		total.Rate += r.Rate
		total.MedianMs += r.MedianMs / float64(len(results))
	}
	return total
}

// wrk loads a URL for one round, as testdata/load.lua's arguments say.
func wrk(url string, connections int, args ...string) *exec.Cmd {
	seconds := fmt.Sprintf("%.0fs", roundTime.Seconds())
	return exec.Command("wrk", append([]string{"-t1", "-c", strconv.Itoa(connections), "-d", seconds, "--timeout", "10s", "-s", "testdata/load.lua", url, "--"}, args...)...)
}

func onCore(core int, cmd *exec.Cmd) *exec.Cmd {
	return exec.Command("taskset", append([]string{"-c", strconv.Itoa(core)}, cmd.Args...)...)
}

// pin keeps a running node on core 0.
func pin(b *testing.B, n *harness.Node) {
	check(b, exec.Command("taskset", "-a", "-p", "-c", "0", strconv.Itoa(n.Pid())).Run())
}

// serve runs a server until the benchmark ends, and waits for it to listen.
func serve(b *testing.B, cmd *exec.Cmd, address string) {
	check(b, cmd.Start())
	b.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGKILL)
		_ = cmd.Wait()
	})
	check(b, harness.Eventually(func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			err = conn.Close()
		}
		return err
	}))
}

func freeAddress(b *testing.B) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(b, err)
	defer listener.Close()
	return listener.Addr().String()
}

// startNginx serves the links from a static map, on core 0, with the headers that punt sends. The settings go into its
// server block, after the address in "listen". It returns its address and its process ID.
func startNginx(b *testing.B, codes, urls []string, settings string) (string, int) {
	dir, address := b.TempDir(), freeAddress(b)
	var config strings.Builder
	fmt.Fprintf(&config, "daemon off; master_process off; pid %s/pid; events { worker_connections 1024; }\n", dir)
	config.WriteString("http { access_log off; keepalive_requests 1000000000; map_hash_max_size 1048576; map_hash_bucket_size 128;\nmap $uri $target {\n")
	for i, code := range codes {
		// nginx reads a dollar sign as a variable, and limits a parameter's length.
		target := strings.NewReplacer("$", "%24", `"`, "%22", `\`, "%5C").Replace(urls[i])
		fmt.Fprintf(&config, "/%s \"%s\";\n", code, target[:min(len(target), 4000)])
	}
	fmt.Fprintf(&config, "}\nserver { listen %s %s; add_header Cache-Control no-store; add_header X-Robots-Tag noindex;\n", address, settings)
	config.WriteString("location / { if ($target = \"\") { return 404; } return 302 $target; } } }\n")
	check(b, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config.String()), 0o644))
	nginx := onCore(0, exec.Command("nginx", "-e", "stderr", "-p", dir, "-c", "nginx.conf"))
	serve(b, nginx, address)
	return address, nginx.Process.Pid
}

// startEtcd runs three etcd nodes at their defaults, and returns a function that writes to them for one round.
func startEtcd(b *testing.B) func(writers int) result {
	dir := b.TempDir()
	for name, pkg := range map[string]string{"server": "go.etcd.io/etcd/server/v3", "load": "."} {
		build := exec.Command("go", "build", "-C", "etcd", "-o", filepath.Join(dir, name), pkg)
		build.Stderr = os.Stderr
		check(b, build.Run())
	}
	var peers, members, clients []string
	for i := range 3 {
		peers, clients = append(peers, freeAddress(b)), append(clients, "http://"+freeAddress(b))
		members = append(members, fmt.Sprintf("e%d=http://%s", i, peers[i]))
	}
	for i, peer := range peers {
		name := fmt.Sprint("e", i)
		serve(b, exec.Command(filepath.Join(dir, "server"), "--name", name, "--data-dir", filepath.Join(dir, name), "--log-level", "error",
			"--listen-peer-urls", "http://"+peer, "--initial-advertise-peer-urls", "http://"+peer, "--initial-cluster", strings.Join(members, ","),
			"--listen-client-urls", clients[i], "--advertise-client-urls", clients[i]), peer)
	}
	write := func(writers int, d time.Duration) result {
		args := append([]string{"-writers", strconv.Itoa(writers), "-time", d.String(), "-value", target(0)}, clients...)
		return generate(b, exec.Command(filepath.Join(dir, "load"), args...))
	}
	// The first write waits for the election.
	write(3, time.Second)
	return func(writers int) result { return write(writers, *roundTime) }
}

// usage is what a node has cost so far.
type usage struct{ cpuSeconds, residentMB, peakMB float64 }

func usageOf(b *testing.B, n *harness.Node) usage { return usageOfProcess(b, n.Pid()) }

func usageOfProcess(b *testing.B, pid int) usage {
	process, err := procfs.NewProc(pid)
	check(b, err)
	stat, err := process.Stat()
	check(b, err)
	status, err := process.NewStatus()
	check(b, err)
	return usage{stat.CPUTime(), float64(status.VmRSS) / 1e6, float64(status.VmHWM) / 1e6}
}

// diskBytes is the space that a stopped node's files take.
func diskBytes(b *testing.B, n *harness.Node) (total int64) {
	check(b, filepath.Walk(n.Dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return err
	}))
	return total
}
