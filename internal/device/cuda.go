package device

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/driver/cuda"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/ptx"
)

func listCUDA() []Info {
	driver, err := cuda.Load()
	if err != nil {
		return []Info{{Name: "cuda", Missing: err}}
	}
	infos := make([]Info, driver.Devices)
	for ordinal := range infos {
		infos[ordinal], _ = describeCUDA(driver, ordinal)
	}
	return infos
}

func describeCUDA(driver *cuda.Driver, ordinal int) (Info, *target.Target) {
	info := Info{Name: numbered("cuda", ordinal)}
	card, err := driver.Properties(ordinal)
	if err != nil {
		info.Missing = err
		return info, nil
	}
	info.Model, info.Target, info.Units = card.Name, fmt.Sprintf("sm_%d%d", card.Major, card.Minor), card.Multiprocessors
	t, err := compile.GPUTarget(info.Target)
	if info.Missing = err; err == nil {
		t.SharedBytes, t.SharedPerCore = card.SharedBytes, t.SharedPerCore-t.SharedBytes+card.SharedBytes
	}
	return info, t
}

func openCUDA(suffix string) (backend, Info, error) {
	driver, err := cuda.Load()
	if err != nil {
		return nil, Info{}, err
	}
	ordinal, err := ordinalOf(suffix, driver.Devices, "NVIDIA cards")
	if err != nil {
		return nil, Info{}, err
	}
	info, t := describeCUDA(driver, ordinal)
	return openCard(driver, ordinal, info, &cudaBackend{target: t, writer: ptx.Write})
}

// openCard finishes b.
func openCard(driver *cuda.Driver, ordinal int, info Info, b *cudaBackend) (_ backend, _ Info, err error) {
	if info.Missing != nil {
		return nil, info, info.Missing
	}
	if b.context, err = driver.Open(ordinal); err != nil {
		return nil, info, cudaError(err)
	}
	if b.transfers, err = b.context.NewStream(); err != nil {
		return nil, info, errors.Join(err, b.context.Close())
	}
	return b, info, nil
}

// cudaError gives a full card the cause that all devices share.
func cudaError(err error) error {
	if failure, ok := errors.AsType[*cuda.Error](err); ok && failure.Status == cuda.OutOfMemory {
		return ErrOutOfMemory
	}
	return err
}

// cudaBackend is a card behind CUDA or HIP. Freeing waits for the card, so queued work need not hold what it uses.
type cudaBackend struct {
	context   *cuda.Context
	target    *target.Target
	transfers *cuda.Stream // for what acts at once, whatever the other streams are doing

	writer       compile.Writer
	staticShared bool  // the writer's code declares its shared memory, so a launch asks for none
	maxThreads   int64 // along a grid's axis 0, or 0 if there is no limit
}

func (b *cudaBackend) alloc(size int64) (block, error) {
	room := max(size, 1)
	address, err := b.context.Alloc(room)
	if err != nil {
		return block{}, cudaError(err)
	}
	free := func() error { return b.context.Free(address) }
	if err := b.transfers.Zero(address, room); err != nil {
		return block{}, cmp.Or(err, free())
	}
	return block{address: address, size: size, free: free}, nil
}

func (b *cudaBackend) pinned(size int64) (block, error) {
	pages, err := wholePages(size)
	if err != nil {
		return block{}, err
	}
	address, err := b.context.Pin(pages)
	if err != nil {
		return block{}, cudaError(err)
	}
	return block{address: address, size: size, host: pages[:size], free: func() error { return b.context.Unpin(pages) }}, nil
}

func (b *cudaBackend) read(dst []byte, src block, offset int64) error {
	if src.host != nil {
		copy(dst, src.host[offset:])
		return nil
	}
	return b.transfers.Read(dst, src.address+uint64(offset))
}

func (b *cudaBackend) write(dst block, offset int64, src []byte) error {
	if dst.host != nil {
		copy(dst.host[offset:], src)
		return nil
	}
	return b.transfers.Write(dst.address+uint64(offset), src)
}

func (b *cudaBackend) close() error { return cmp.Or(b.transfers.Destroy(), b.context.Close()) }

func (b *cudaBackend) load(u *compile.Unit) (module, error) {
	return loadGPU(u, b.target, b.writer, b.finish)
}

func (b *cudaBackend) finish(k *thread.Kernel, text []byte) (module, error) {
	dynamic := k.SharedBytes
	if b.staticShared {
		dynamic = 0
	}
	code, err := b.context.Load(text, k.Symbol(), dynamic)
	return &cudaModule{b, k, code}, cudaError(err)
}

type cudaModule struct {
	backend *cudaBackend
	kernel  *thread.Kernel
	code    *cuda.Kernel
}

func (m *cudaModule) prepare(inv *invocation) (launch, error) {
	k, blocks := m.kernel, inv.grid
	if blocks[0] *= max(k.Cluster, 1); blocks[0] > math.MaxInt32 {
		return nil, fmt.Errorf("grid %v: the programs of this kernel take %d cores each, and there can be at most 2³¹−1", inv.grid, k.Cluster)
	}
	threads := k.Warps * m.backend.target.WarpSize
	if most := m.backend.maxThreads / int64(threads); most > 0 && int64(inv.grid[0]) > most {
		return nil, fmt.Errorf("grid %v: this GPU takes at most %d programs of %d threads along axis 0", inv.grid, most, threads)
	}
	maps := make([]*cuda.TensorMap, len(k.TensorMaps))
	for i, recipe := range k.TensorMaps {
		tensor, err := recipe.Resolve(k.Func, inv.args)
		if err != nil {
			return nil, err
		}
		maps[i], err = m.backend.context.EncodeTensorMap(cuda.Array{
			Address: tensor.Address, ElementBytes: recipe.Elem.Bytes(), Sizes: tensor.Sizes, Strides: tensor.Strides,
			Box: recipe.Box, SwizzleBytes: recipe.Swizzle,
		})
		if err != nil {
			return nil, err
		}
	}
	return m.code.Prepare(blocks, threads, inv.args, maps)
}

func (m *cudaModule) close() error { return m.code.Unload() }

func (m *cudaModule) String() string {
	return fmt.Sprintf("%d warps, %d registers, %d bytes spilled, %d bytes shared, %d tensor maps",
		m.kernel.Warps, m.code.Registers, m.code.LocalBytes, m.kernel.SharedBytes, len(m.kernel.TensorMaps))
}
