package backend

import (
	"os"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Go's allocator can only fail by crashing, and a system that overcommits kills the process later. So the host's memory is
// counted here, and the system is asked before Go is.
const (
	mapFrom    = 1 << 20   // bytes, from which a block is mapped apart from Go's heap, which never returns addresses
	headroom   = 192 << 20 // is left for Go, whose heap grows by arenas of 64 MiB and maps twice that to align one
	probeEvery = 16 << 20  // bytes of small blocks

	// Mappings start on huge pages, so the same element of each would fall in one set of the caches and one bank of memory.
	// Each therefore skips another number of bytes.
	colours, colourBytes = 16, 8 << 10
)

var (
	hostBytes  atomic.Int64 // in blocks that have not been freed
	hostLimit  = sync.OnceValue(MemoryLimit)
	sinceProbe atomic.Int64
	mappings   atomic.Int64
)

// HostAlloc returns zeros in the host's memory, which start on a 256-byte boundary.
func HostAlloc(size int64) (Block, error) {
	if size < mapFrom {
		data, err := heapBytes(size, 256)
		return HostBlock(data), err
	}
	if !systemHas(size+headroom) || !reserve(size) {
		return Block{}, ErrOutOfMemory
	}
	skip := mappings.Add(1) % colours * colourBytes
	data, err := mapPages(skip + size)
	if err != nil {
		hostBytes.Add(-size)
		return Block{}, ErrOutOfMemory
	}
	preferHugePages(data)
	block := HostBlock(data[skip:])
	block.Free = func() error {
		hostBytes.Add(-size)
		return unmapPages(data)
	}
	return block, nil
}

// WholePages returns at least size bytes of zeros on Go's heap, and at least one.
func WholePages(size int64) ([]byte, error) {
	page := int64(os.Getpagesize())
	return heapBytes((max(size, 1)+page-1)/page*page, page)
}

func heapBytes(size, alignment int64) ([]byte, error) {
	room := size + alignment
	if sinceProbe.Add(room) > probeEvery {
		fitsIdleHeap := size < mapFrom && idleHeap() > headroom
		if !fitsIdleHeap && !systemHas(room+headroom) {
			return nil, ErrOutOfMemory
		}
		sinceProbe.Store(0)
	}
	if !reserve(room) {
		return nil, ErrOutOfMemory
	}
	data := make([]byte, room)
	runtime.AddCleanup(&data[0], func(room int64) { hostBytes.Add(-room) }, room)
	skip := -int64(HostBlock(data).Address) & (alignment - 1)
	return data[skip:][:size], nil
}

func reserve(size int64) bool {
	if hostBytes.Add(size) > hostLimit()-min(hostLimit()/8, 1<<30) { // the rest of the program needs some too
		hostBytes.Add(-size)
		return false
	}
	return true
}

// systemHas reports whether the system would grant size more bytes.
func systemHas(size int64) bool {
	data, err := mapPages(size)
	return err == nil && unmapPages(data) == nil
}

// idleHeap returns how many bytes Go's heap has mapped and does not use.
func idleHeap() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64()
}

// ForeignBytes returns memory that is known by its address.
func ForeignBytes(address uint64, size int64) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)
}
