//go:build unix

package backend

import "golang.org/x/sys/unix"

func mapPages(size int64) ([]byte, error) {
	return unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

func unmapPages(data []byte) error { return unix.Munmap(data) }
