// Package plan decides how the CPU runs a function of tile IR, and records that as data which prints.
//
// A tile becomes a loop over vectors, and ops of one shape share their loops. The softmax of a row is three such nests:
//
//	x := load(row); top := max(x)      keeps x in scratch memory
//	e := exp(x - top); sum := sum(e)   writes e over x, and prefetches the next program's row
//	store(row, e/sum)
//
// [Make] decides in this order, a file each: which values are computed inline, and so take no memory; which ops share a
// step; how the innermost loops are unrolled; how each load and store is done; what is prefetched, and by which step;
// which panels outlive their program; where each tile lies in scratch memory; and which stay in registers instead.
//
// Accesses are ordered only by the barriers in the tile IR. Prefetches and streaming stores change no result.
package plan

import (
	"fmt"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// Plan is every choice that is made for one function. It does not change once it is made.
type Plan struct {
	Func    *ir.Func
	ISA     *vec.ISA
	Facts   *affine.Facts
	Body    *Block
	Scratch int       // the bytes of scratch memory that a program needs
	Shared  []*Shared // of all the steps

	Paddings []*Padding // of all the loads

	values   []Value // by value ID
	accesses map[*ir.Op]*Access
}

// Value says where the elements of a value come from. A value with one element is held in a scalar, and has no Buffer.
type Value struct {
	Inline bool    // each step that uses it computes it
	Step   *Step   // that computes it, if one does; index arithmetic may be inline too
	Buffer *Buffer // where other steps find it, if they must

	hasStep bool // known before the step is
	stored  bool // another step reads it
	use     use
}

// Block is the steps of a block of the IR.
type Block struct {
	Source *ir.Block
	Steps  []*Step
	Copies []Copy // after the steps: of the tiles that it yields, to where the op around it wants them

	yields []read
}

// Kind says what a step does.
type Kind uint8

// The kinds of step. All but a Nest have one op.
const (
	Nest      Kind = iota // loops over a shape, which elementwise ops, accesses, reductions and scans share
	Scalar                // an op on single elements
	Control               // a for, a while or an if
	Rearrange             // a concatenation, or a reshape that moves elements, as Copies
	Transpose             // a permutation that changes the last axis, through registers
	Pack                  // a [matmul.Pack]
	Dot                   // a [matmul.Microkernel]
	Atomic                // whose elements may name one address
	Histogram             // likewise
)

func (k Kind) String() string {
	return [...]string{"nest", "scalar", "control", "rearrange", "transpose", "pack", "dot", "atomic", "histogram"}[k]
}

// Step is a part of a block that runs to its end before the next starts.
type Step struct {
	Kind Kind
	Ops  []*ir.Op

	Sizes []int   // Nest: the squeezed shape
	Loop  RowLoop // Nest, Histogram: its innermost loops
	Trees []*Tree // Nest: for each op, nil unless it is a reduction that finishes many rows together

	Blocks  []*Block // Control: the op's
	Copies  []Copy   // Rearrange; Control: of the tiles that a loop carries into its first iteration
	Rows    *Rows    // Transpose, Pack, Dot: the first argument
	Panels  *Rows    // Dot: the right operand, if it is read where it lies
	Shared  *Shared  // Pack: how other programs find its panels, if they can
	Stage   Span     // Dot: room for a tile register, through which the sums at the edges pass, or for partial sums; Histogram: for a chunk's bins
	Counts  *Buffer  // Histogram: the bins, and one more for what it ignores
	Updates Updates  // Atomic

	RowsAtOnce int         // Nest: in an iteration of the loop over its rows, if more than one
	Unrolled   bool        // Nest: it has no loops; Control: nor has any step of its body
	Held       []*ir.Value // Nest, Control: the results that stay in registers until the loop that makes them ends

	Prefetches []Prefetch // Nest, Dot: spread over the whole step
	NextStrip  []*ir.Op   // Dot: the loads of the left operand, whose next strip of rows each strip prefetches

	reads []read
	work  workload
	open  bool // more ops may join the nest
}

// Make plans f, which package prepare has rewritten.
func Make(f *ir.Func, isa *vec.ISA) (*Plan, error) {
	p := &Plan{
		Func: f, ISA: isa, Facts: affine.Analyze(f, isa.Lanes, analysis.Analyze(f)),
		values: make([]Value, f.NumValues()), accesses: map[*ir.Op]*Access{},
	}
	chooseInlining(p)
	p.Body = schedule(p, f.Body)
	chooseLoops(p)
	chooseAccesses(p)
	choosePrefetches(p)
	p.Scratch = allocate(p)
	chooseRegisters(p)
	if p.Scratch > maxScratch {
		return nil, fmt.Errorf("the tiles of %s need %d MiB of memory at once, and a program on the CPU may have %d: use smaller tiles",
			f.Name, RoundUp(p.Scratch, 1<<20)>>20, maxScratch>>20)
	}
	return p, nil
}

// Accesses returns the loads and stores that a step does itself.
func (s *Step) Accesses() []*ir.Op { return s.work.accesses }

// Of returns the plan of a value.
func (p *Plan) Of(v *ir.Value) *Value { return &p.values[v.ID] }

// Access returns the plan of a load or a store.
func (p *Plan) Access(op *ir.Op) *Access { return p.accesses[op] }

func (p *Plan) isInline(v *ir.Value) bool { return p.Of(v).Inline }

// walk visits b and then the blocks of its steps, at any depth.
func (b *Block) walk(visit func(*Block)) {
	visit(b)
	for _, s := range b.Steps {
		for _, inner := range s.Blocks {
			inner.walk(visit)
		}
	}
}

// RoundUp returns the least multiple of unit that is not below n.
func RoundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
