// Package opencl is the back end of OpenCL's devices.
package opencl

import (
	"cmp"
	"errors"
	"runtime"
	"slices"

	"github.com/tilego/tilego/internal/device/backend"
	driver "github.com/tilego/tilego/internal/device/driver/opencl"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/spirv"
	"github.com/tilego/tilego/internal/ir"
)

// bestCards has the best first.
func bestCards() ([]driver.Card, error) {
	cards, err := driver.Cards()
	return backend.BestFirst(cards, func(c driver.Card) []bool {
		return []bool{c.Missing == nil && !c.Software, c.Missing == nil}
	}), err
}

// List lists the devices.
func List() (infos []backend.Info) {
	cards, err := bestCards()
	if err != nil {
		return []backend.Info{{Name: "opencl", Missing: err}}
	}
	for ordinal, card := range cards {
		infos = append(infos, describe(card, ordinal))
	}
	return infos
}

func describe(card driver.Card, ordinal int) backend.Info {
	info := backend.Info{Name: backend.Numbered("opencl", ordinal), Model: card.Name, Target: "opencl", Units: card.Cores, Software: card.Software}
	info.Native = card.Software
	info.Missing = card.Missing
	if card.Missing == nil {
		info = info.Of(targetOf(card))
	}
	return info
}

// Open takes a device's number.
func Open(suffix string) (backend.Backend, backend.Info, error) {
	cards, err := bestCards()
	if err != nil {
		return nil, backend.Info{}, err
	}
	ordinal, err := backend.Ordinal(suffix, len(cards), "devices of that kind")
	card := cards[ordinal]
	if err := cmp.Or(err, card.Missing); err != nil {
		return nil, backend.Info{}, err
	}
	opened, err := card.Open()
	b := &Backend{context: opened}
	b.GPUCompiler = backend.GPUCompiler{Target: targetOf(card), Writer: spirv.Write, Finish: b.finish}
	return b, describe(card, ordinal), translate(err)
}

// targetOf describes a card as its driver does.
func targetOf(card driver.Card) *target.Target {
	t := target.OpenCL()
	t.MaxThreads, t.SharedBytes, t.SharedPerCore = min(card.MaxThreads, t.MaxThreads), card.SharedBytes, card.SharedBytes
	t.SlowCompiler, t.SPIRV.AvoidsNegation = card.Software, card.Software
	t.SPIRV.Float64, t.SPIRV.Atomics64 = card.Has("cl_khr_fp64"), card.Has("cl_khr_int64_extended_atomics")
	// The instruction has as many columns as a card's smallest sub-group has lanes.
	t.SPIRV.MatrixMultiply = card.Has("cl_intel_subgroup_matrix_multiply_accumulate") && slices.Min(card.SubgroupSizes) == t.WarpSize
	if !card.Has("cl_khr_fp16") {
		t.Arithmetic.Converted, t.Matrices = nil, slices.DeleteFunc(t.Matrices, func(m target.Matrix) bool { return m.A == ir.F16 })
	}
	if !slices.Contains(card.SubgroupSizes, t.WarpSize) {
		t.WarpSize, t.Matrices = slices.Min(card.SubgroupSizes), nil
	}
	return t
}

func translate(err error) error {
	if errors.Is(err, driver.ErrOutOfMemory) {
		return backend.ErrOutOfMemory
	}
	return err
}

// Backend is an OpenCL device.
type Backend struct {
	context *driver.Context
	backend.GPUCompiler
}

// Alloc implements [backend.Backend].
func (b *Backend) Alloc(size int64) (backend.Block, error) {
	address, allocation, err := b.context.Alloc(size)
	return backend.Block{Address: address, Size: size, Free: func() error { return b.context.Free(allocation) }}, translate(err)
}

// Pinned implements [backend.Backend].
func (b *Backend) Pinned(size int64) (backend.Block, error) {
	if !b.context.ReachesHost {
		return backend.Block{}, errors.New("pinned memory needs fine-grained system SVM, which this device lacks")
	}
	pages, err := backend.WholePages(size)
	if err != nil {
		return backend.Block{}, err
	}
	pinned := backend.HostBlock(pages).Part(0, size)
	pinned.Free = func() error {
		defer runtime.KeepAlive(pages)
		return b.context.Finish()
	}
	return pinned, nil
}

// Read implements [backend.Backend].
func (b *Backend) Read(dst []byte, src backend.Block) error {
	return b.context.Read(dst, src.Address)
}

// Write implements [backend.Backend].
func (b *Backend) Write(dst backend.Block, src []byte) error {
	return b.context.Write(dst.Address, src)
}

// Close implements [backend.Backend].
func (b *Backend) Close() error { return b.context.Close() }

func (b *Backend) finish(k *thread.Kernel, code []byte) (backend.Module, error) {
	var isPointer []bool
	for _, param := range k.Func.Body.Params {
		isPointer = append(isPointer, param.Type.Elem == ir.Ptr)
	}
	built, err := b.context.Build(code, spirv.Entry, isPointer)
	return module{built, k.Warps * b.Target.WarpSize}, translate(err)
}

type module struct {
	kernel  *driver.Kernel
	threads int
}

type launch struct {
	module
	grid        [3]int
	args, reach []uint64
}

func (m module) Prepare(inv *backend.Invocation) (backend.Launch, error) {
	l := backend.Reuse[launch](inv)
	*l = launch{module: m, grid: inv.Grid, args: inv.Args, reach: inv.Reach}
	return l, nil
}

func (m module) Close() error { return m.kernel.Release() }
