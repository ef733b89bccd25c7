// Package cuda is the back end of NVIDIA's cards, and of AMD's, whose HIP repeats CUDA's API.
package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/device/backend"
	driver "github.com/tilego/tilego/internal/device/driver/cuda"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/ptx"
)

// List lists NVIDIA's cards.
func List() []backend.Info {
	library, err := driver.Load()
	if err != nil {
		return []backend.Info{{Name: "cuda", Missing: err}}
	}
	infos := make([]backend.Info, library.Devices)
	for ordinal := range infos {
		infos[ordinal], _ = describe(library, ordinal, "")
	}
	return infos
}

// describe takes the name of a target to compile for, or none for the card's own.
func describe(library *driver.Driver, ordinal int, forced string) (backend.Info, *target.Target) {
	info := backend.Info{Name: backend.Numbered("cuda", ordinal)}
	if forced != "" {
		info.Name += ":" + forced
	}
	properties, err := library.Properties(ordinal)
	if err != nil {
		info.Missing = err
		return info, nil
	}
	info.Model, info.Units = properties.Name, properties.Multiprocessors
	t, err := targetOf(properties, library.Version, forced)
	if err != nil {
		info.Missing = err
		return info, nil
	}
	info.Target = t.Name
	return info.Of(t), t
}

func targetOf(card driver.Properties, cuda int, forced string) (*target.Target, error) {
	own, err := target.NVIDIA(10*card.Major+card.Minor, cuda)
	if err != nil {
		return nil, err
	}
	own.SharedBytes, own.SharedPerCore = card.SharedBytes, own.SharedPerCore-own.SharedBytes+card.SharedBytes
	if forced == "" {
		return own, nil
	}
	t, err := target.Parse(forced)
	if err != nil {
		return nil, err
	}
	return t, t.RunOn(own, cuda)
}

// Open takes the number of one of NVIDIA's cards, a target to compile for in place of its own, or both, as in 1:sm_75.
func Open(suffix string) (backend.Backend, backend.Info, error) {
	library, err := driver.Load()
	if err != nil {
		return nil, backend.Info{}, err
	}
	number, forced := cutNumber(suffix)
	ordinal, err := backend.Ordinal(number, library.Devices, "NVIDIA cards")
	if err != nil {
		return nil, backend.Info{}, err
	}
	info, t := describe(library, ordinal, forced)
	return openCard(library, ordinal, info, &card{GPUCompiler: backend.GPUCompiler{Target: t, Writer: ptx.Write}, maxThreads: math.MaxInt64})
}

// cutNumber takes a card's number, if there is one, from the front of what follows the colon in a device's name.
func cutNumber(suffix string) (number, rest string) {
	number, rest, _ = strings.Cut(suffix, ":")
	if _, err := strconv.Atoi(number); err != nil {
		return "", suffix
	}
	return number, rest
}

// openCard finishes b.
func openCard(library *driver.Driver, ordinal int, info backend.Info, b *card) (_ backend.Backend, _ backend.Info, err error) {
	if info.Missing != nil {
		return nil, info, info.Missing
	}
	b.Finish = b.finish
	b.context, err = library.Open(ordinal)
	if err != nil {
		return nil, info, translate(err)
	}
	b.transfers, err = b.context.NewStream()
	if err != nil {
		return nil, info, errors.Join(err, b.context.Close())
	}
	return b, info, nil
}

// translate gives a full card the cause that all devices share.
func translate(err error) error {
	if failure, ok := errors.AsType[*driver.Error](err); ok && failure.Status == driver.OutOfMemory {
		return backend.ErrOutOfMemory
	}
	return err
}

// card is a GPU behind CUDA or HIP.
type card struct {
	backend.GPUCompiler
	context   *driver.Context
	transfers *driver.Stream // for what acts at once, whatever the other streams are doing

	staticShared bool  // the writer's code declares its shared memory, so a launch asks for none
	maxThreads   int64 // along axis 0 of one launch
}

func (b *card) Alloc(size int64) (backend.Block, error) {
	room := max(size, 1)
	address, err := b.context.Alloc(room)
	if err != nil {
		return backend.Block{}, translate(err)
	}
	free := func() error { return b.context.Free(address) }
	if err := b.transfers.Zero(address, room); err != nil {
		return backend.Block{}, cmp.Or(err, free())
	}
	return backend.Block{Address: address, Size: size, Free: free}, nil
}

func (b *card) Pinned(size int64) (backend.Block, error) {
	pages, err := backend.WholePages(size)
	if err != nil {
		return backend.Block{}, err
	}
	address, err := b.context.Pin(pages)
	if err != nil {
		return backend.Block{}, translate(err)
	}
	return backend.Block{Address: address, Size: size, Host: pages[:size], Free: func() error { return b.context.Unpin(pages) }}, nil
}

func (b *card) Read(dst []byte, src backend.Block) error {
	if src.Host != nil {
		copy(dst, src.Host)
		return nil
	}
	return b.transfers.Read(dst, src.Address)
}

func (b *card) Write(dst backend.Block, src []byte) error {
	if dst.Host != nil {
		copy(dst.Host, src)
		return nil
	}
	return b.transfers.Write(dst.Address, src)
}

func (b *card) Close() error { return cmp.Or(b.transfers.Destroy(), b.context.Close()) }

func (b *card) finish(k *thread.Kernel, text []byte) (backend.Module, error) {
	code, err := b.load(k, text)
	return &module{card: b, kernel: k, code: code}, err
}

func (b *card) load(k *thread.Kernel, text []byte) (*driver.Kernel, error) {
	dynamic := k.SharedBytes
	if b.staticShared {
		dynamic = 0
	}
	code, err := b.context.Load(text, k.Symbol(), dynamic)
	if err != nil {
		return nil, translate(err)
	}
	code.Cooperative, code.Dependent = k.Cooperative, k.Dependent
	return code, nil
}

type module struct {
	card   *card
	kernel *thread.Kernel
	code   *driver.Kernel
	sliced lazyCode
}

func (m *module) threads() int { return m.kernel.Warps * m.card.Target.WarpSize }

func (m *module) Prepare(inv *backend.Invocation) (backend.Launch, error) {
	k, blocks := m.kernel, inv.Grid
	blocks[0] *= max(k.Cluster, 1)
	if blocks[0] > math.MaxInt32 {
		return nil, fmt.Errorf("grid %v: the programs of this kernel take %d cores each, and there can be at most 2³¹−1", inv.Grid, k.Cluster)
	}
	launch := backend.Reuse[driver.Launch](inv)
	maps := launch.Maps(len(k.TensorMaps))
	for i, recipe := range k.TensorMaps {
		var sizes, strides [5]uint64
		tensor, err := recipe.ResolveIn(thread.Tensor{Sizes: sizes[:], Strides: strides[:]}, k.Func, inv.Args)
		if err != nil {
			return nil, err
		}
		err = m.card.context.EncodeTensorMap(maps[i], driver.Array{
			Address: tensor.Address, ElementBytes: recipe.Elem.Bytes(), Sizes: tensor.Sizes, Strides: tensor.Strides,
			Box: recipe.Box, SwizzleBytes: recipe.Swizzle,
		})
		if err != nil {
			return nil, err
		}
	}
	most := m.largestGrid()
	if blocks[0] <= most[0] && blocks[1] <= most[1] && blocks[2] <= most[2] {
		return m.code.PrepareIn(launch, blocks, m.threads(), inv.Args, maps)
	}
	code, err := m.slicedCode()
	return &slicedLaunch{code, blocks, most, m.threads(), inv.Args, maps}, err
}

func (m *module) Close() error {
	if m.sliced.code != nil {
		return cmp.Or(m.code.Unload(), m.sliced.code.Unload())
	}
	return m.code.Unload()
}

func (m *module) String() string {
	return fmt.Sprintf("%d warps, %d registers, %d bytes spilled, %d bytes shared, %d tensor maps",
		m.kernel.Warps, m.code.Registers, m.code.LocalBytes, m.kernel.SharedBytes, len(m.kernel.TensorMaps))
}
