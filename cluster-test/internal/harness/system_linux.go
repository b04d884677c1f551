package harness

import (
	"fmt"
	"math/rand/v2"
	"syscall"
)

// newHost returns a loopback address for one node alone, so that nothing takes its ports while it is down.
func newHost() string {
	return fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
}

// childAttributes makes a child die with the test, however that ends.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
