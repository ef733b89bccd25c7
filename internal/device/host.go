package device

import (
	"context"
	"unsafe"

	"github.com/tilego/tilego/internal/compile"
)

// host is the back end of the devices that compute in the host's memory.
type host struct {
	compile func(*compile.Unit) (module, error)
}

const (
	bufferAlignment = 256

	// probeAbove is the size from which the system is asked first, since Go's allocator can only fail by crashing.
	probeAbove = 64 << 20

	// hugeFrom is the size at which a buffer is sure to hold a whole huge page, which makes kernels 3 to 5% faster.
	hugeFrom = 4 << 20
)

// alignedBytes returns zeros on Go's heap, which keeps them for as long as any work or view refers to them.
func alignedBytes(size, alignment int64) ([]byte, error) {
	if size > probeAbove && !systemHas(size+alignment) {
		return nil, ErrOutOfMemory
	}
	data := make([]byte, size+alignment)
	if size >= hugeFrom {
		preferHugePages(data)
	}
	skip := -int64(hostBlock(data).address) & (alignment - 1)
	return data[skip:][:size], nil
}

func foreignBytes(address uint64, size int64) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)
}

func (*host) alloc(size int64) (block, error) {
	data, err := alignedBytes(size, bufferAlignment)
	return hostBlock(data), err
}

func (h *host) pinned(size int64) (block, error) { return h.alloc(size) }

func (*host) read(dst []byte, src block, offset int64) error {
	copy(dst, src.host[offset:])
	return nil
}

func (*host) write(dst block, offset int64, src []byte) error {
	copy(dst.host[offset:], src)
	return nil
}

func (h *host) load(u *compile.Unit) (module, error) { return h.compile(u) }
func (*host) newQueue() (queue, error)               { return newHostQueue(), nil }
func (*host) close() error                           { return nil }

// interpreted is a module that Go code runs, and which holds nothing to free.
type interpreted struct {
	kernel, stage string
	run           func(ctx context.Context, inv *invocation, args []uint64) error
}

func (m interpreted) prepare(inv *invocation) (launch, error) {
	return &task{args: inv.args, run: func(ctx context.Context, args []uint64) error {
		return compile.Guard(m.kernel, m.stage, func() error { return m.run(ctx, inv, args) })
	}}, nil
}

func (interpreted) close() error { return nil }
