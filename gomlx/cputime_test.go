//go:build unix

package gomlx_test

import (
	"syscall"
	"time"
)

func init() {
	cpuTime = func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // which fails only for a wrong argument
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
}
