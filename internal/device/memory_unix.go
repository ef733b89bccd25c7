//go:build unix

package device

import "golang.org/x/sys/unix"

// systemHas reports whether the system would grant size more bytes.
func systemHas(size int64) bool {
	data, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return err == nil && unix.Munmap(data) == nil
}
