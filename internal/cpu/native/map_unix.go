//go:build unix

package native

import (
	"errors"

	"golang.org/x/sys/unix"
)

func mapCode(text []byte) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, len(text), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	copy(memory, text)
	if err := unix.Mprotect(memory, unix.PROT_READ|unix.PROT_EXEC); err != nil {
		return nil, errors.Join(err, unmapCode(memory))
	}
	flushInstructions(memory)
	return memory, nil
}

func unmapCode(memory []byte) error { return unix.Munmap(memory) }
