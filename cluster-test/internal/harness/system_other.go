//go:build !linux

package harness

import "syscall"

func newHost() string { return "127.0.0.1" }

func childAttributes() *syscall.SysProcAttr { return nil }
