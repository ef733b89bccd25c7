package interp

import (
	"fmt"
	"unsafe"
)

// arena holds all of a run's memory that can get large, since Go's allocator can only fail by crashing. It starts as
// zeros. The collector does not look inside, so what lies there may point only at the arena and at the kernel's ops.
type arena struct {
	alloc  func(bytes int64) ([]byte, error)
	chunks [][]byte
	free   []byte
}

// reserve makes sure that so many bytes can be carved.
func (a *arena) reserve(bytes int, purpose string) error {
	if bytes <= len(a.free) {
		return nil
	}
	chunk, err := a.alloc(int64(max(bytes, 4<<10<<min(2*len(a.chunks), 12))))
	if err != nil {
		return fmt.Errorf("the interpreter has no room for %s: %w", purpose, err)
	}
	a.chunks, a.free = append(a.chunks, chunk), chunk
	return nil
}

func onHeap(bytes int64) ([]byte, error) { return make([]byte, bytes), nil }

// carve returns n elements that have been reserved, and takes whole words for them.
func carve[T any](a *arena, n int) []T {
	var element T
	bytes := (n*int(unsafe.Sizeof(element)) + 7) &^ 7
	taken := a.free[:bytes:len(a.free)]
	a.free = a.free[bytes:]
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(taken))), n)
}
