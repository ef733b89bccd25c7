//go:build !linux

package child

import "syscall"

// dieWithParent asks for nothing where the system has no such request. Only the go command is run there, briefly.
func dieWithParent() *syscall.SysProcAttr { return nil }
