package device

import "golang.org/x/sys/unix"

// preferHugePages takes memory that starts a page. It is only advice, which a kernel without such pages refuses.
func preferHugePages(data []byte) { _ = unix.Madvise(data, unix.MADV_HUGEPAGE) }
