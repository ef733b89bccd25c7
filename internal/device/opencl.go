package device

import (
	"cmp"
	"errors"
	"runtime"
	"slices"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/driver/opencl"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/spirv"
	"github.com/tilego/tilego/internal/ir"
)

// openCLCards has the best first.
func openCLCards() ([]opencl.Card, error) {
	cards, err := opencl.Cards()
	return bestFirst(cards, func(c opencl.Card) []bool {
		return []bool{c.Missing == nil && !c.Software, c.Missing == nil}
	}), err
}

func listOpenCL() (infos []Info) {
	cards, err := openCLCards()
	if err != nil {
		return []Info{{Name: "opencl", Missing: err}}
	}
	for ordinal, card := range cards {
		infos = append(infos, describeOpenCL(card, ordinal))
	}
	return infos
}

func describeOpenCL(card opencl.Card, ordinal int) Info {
	return Info{Name: numbered("opencl", ordinal), Model: card.Name, Target: "opencl", Units: card.Cores, Missing: card.Missing, Software: card.Software}
}

func openOpenCL(suffix string) (backend, Info, error) {
	cards, err := openCLCards()
	if err != nil {
		return nil, Info{}, err
	}
	ordinal, err := ordinalOf(suffix, len(cards), "devices of that kind")
	card := cards[ordinal]
	if err := cmp.Or(err, card.Missing); err != nil {
		return nil, Info{}, err
	}
	opened, err := card.Open()
	return &openCLBackend{opened, openCLTarget(card)}, describeOpenCL(card, ordinal), openCLError(err)
}

// openCLTarget describes a card as its driver does.
func openCLTarget(card opencl.Card) *target.Target {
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

func openCLError(err error) error {
	if errors.Is(err, opencl.ErrOutOfMemory) {
		return ErrOutOfMemory
	}
	return err
}

// openCLBackend is an OpenCL device. Freeing waits for it, so queued work need not hold what it uses.
type openCLBackend struct {
	context *opencl.Context
	target  *target.Target
}

func (b *openCLBackend) alloc(size int64) (block, error) {
	address, allocation, err := b.context.Alloc(size)
	return block{address: address, size: size, free: func() error { return b.context.Free(allocation) }}, openCLError(err)
}

func (b *openCLBackend) pinned(size int64) (block, error) {
	if !b.context.ReachesHost {
		return block{}, errors.New("pinned memory needs fine-grained system SVM, which this device lacks")
	}
	pages, err := wholePages(size)
	if err != nil {
		return block{}, err
	}
	pinned := hostBlock(pages).part(0, size)
	pinned.free = func() error {
		defer runtime.KeepAlive(pages)
		return b.context.Settle()
	}
	return pinned, nil
}

func (b *openCLBackend) read(dst []byte, src block, offset int64) error {
	return b.context.Read(dst, src.address+uint64(offset))
}

func (b *openCLBackend) write(dst block, offset int64, src []byte) error {
	return b.context.Write(dst.address+uint64(offset), src)
}

func (b *openCLBackend) close() error { return b.context.Close() }

func (b *openCLBackend) load(u *compile.Unit) (module, error) {
	return loadGPU(u, b.target, spirv.Write, b.finish)
}

func (b *openCLBackend) finish(k *thread.Kernel, code []byte) (module, error) {
	var isPointer []bool
	for _, param := range k.Func.Body.Params {
		isPointer = append(isPointer, param.Type.Elem == ir.Ptr)
	}
	built, err := b.context.Build(code, spirv.Entry, isPointer)
	return openCLModule{built, k.Warps * b.target.WarpSize}, openCLError(err)
}

type openCLModule struct {
	kernel  *opencl.Kernel
	threads int
}

type openCLLaunch struct {
	openCLModule
	grid        [3]int
	args, reach []uint64
}

func (m openCLModule) prepare(inv *invocation) (launch, error) {
	l := &openCLLaunch{openCLModule: m, grid: inv.grid, args: inv.args}
	for _, b := range inv.options.Reach {
		l.reach = append(l.reach, b.address)
	}
	return l, nil
}

func (m openCLModule) close() error { return m.kernel.Release() }
