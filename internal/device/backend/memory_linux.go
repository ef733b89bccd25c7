package backend

import (
	"bytes"
	"math"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// MemoryLimit returns how many bytes the process can touch before it is killed: the machine's, or its container's.
func MemoryLimit() int64 {
	limit := int64(math.MaxInt64)
	var system unix.Sysinfo_t
	if unix.Sysinfo(&system) == nil {
		limit = (int64(system.Totalram) + int64(system.Totalswap)) * int64(system.Unit)
	}
	for _, file := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(file)
		if n, err := strconv.ParseInt(string(bytes.TrimSpace(text)), 10, 64); err == nil {
			limit = min(limit, n)
		}
	}
	return limit
}

// preferHugePages makes kernels 3 to 5% faster. It is only advice, which a system without such pages refuses.
func preferHugePages(data []byte) { _ = unix.Madvise(data, unix.MADV_HUGEPAGE) }
