package pool

import "syscall"

// yieldCore lets another thread have the core, if one is waiting for it.
func yieldCore() { _, _, _ = syscall.Syscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) } // which cannot fail
