// Package lower turns tile IR into vector IR.
//
// A tile becomes a loop over vectors, and ops of one shape share their loops. The softmax of a row is three of them:
//
//	x := load(row); top := max(x)      keeps x in scratch memory
//	e := exp(x - top); sum := sum(e)   writes e over x, and prefetches the next program's row
//	store(row, e/sum)
//
// Pointers, indices and masks take no memory. Each line of a tile starts with scalar code that finds how far its masks
// hold and its addresses follow their slopes, and that far it runs with neither masks nor gathers.
//
// Accesses are ordered only by the barriers in the tile IR. Prefetches and streaming stores change no result.
package lower

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// MaxScratch is the most memory, in bytes, that the tiles of one program may take at once.
const MaxScratch = 256 << 20

// Program is one program of a kernel, in vector IR.
type Program struct {
	Func    *ir.Func
	Scratch int // the bytes of scratch memory that it needs
}

// lowering is the state of one function's translation.
type lowering struct {
	*builder
	facts *facts
	plan  *plan
	step  *step    // being emitted
	loops []*ir.Op // of the kernel, around that step

	streamable map[*ir.Op]bool
	fetched    map[*ir.Op]bool // the accesses that are some step's errand

	scalars []*ir.Value // by value ID: what stands for each value of one element
	buffers []*buffer   // by value ID: where each stored tile is
	arena   arena
	scratch *ir.Value
}

// Lower translates f, which it leaves as it is.
func Lower(f *ir.Func, isa *vec.ISA) (*Program, error) {
	f = f.Clone()
	if err := prepare(f, isa); err != nil {
		return nil, err
	}
	out, known := ir.NewFunc(f.Name), learnAll(f, isa.Lanes, analysis.Analyze(f))
	l := &lowering{
		builder: newBuilder(out, isa), facts: known, plan: placeValues(f, known), streamable: streamable(f), fetched: map[*ir.Op]bool{},
		scalars: make([]*ir.Value, f.NumValues()), buffers: make([]*buffer, f.NumValues()),
	}
	for _, param := range f.Body.Params {
		l.scalars[param.ID] = out.AddParam(param.Name, ir.Scalar(heldAs(param.Type.Elem)))
	}
	l.scratch = l.Scratch()
	l.sequence(l.plan.schedule(f.Body), nil)
	if l.arena.peak > MaxScratch {
		return nil, fmt.Errorf("the tiles of %s need %d MiB of memory at once, and a program on the CPU may have %d: use smaller tiles",
			f.Name, roundUp(l.arena.peak, 1<<20)>>20, MaxScratch>>20)
	}
	removeUnused(out.Body, make([]bool, out.NumValues()))
	return &Program{out, l.arena.peak}, nil
}

// removeUnused drops the addresses and conditions that were worked out and then not wanted.
func removeUnused(block *ir.Block, used []bool) {
	mark := func(values []*ir.Value) {
		for _, v := range values {
			used[v.ID] = true
		}
	}
	mark(block.Yields)
	for i, op := range slices.Backward(block.Ops) {
		if len(op.Blocks) == 0 && op.Effects()&ir.Writes == 0 && !used[op.Result().ID] {
			block.Ops[i] = nil
			continue
		}
		mark(op.Args)
		for _, inner := range op.Blocks {
			removeUnused(inner, used)
		}
	}
	block.Ops = slices.DeleteFunc(block.Ops, func(op *ir.Op) bool { return op == nil })
}
