package coop

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// Alignment is that of an operand's buffer. Lines of some length are padded by as much, which puts neighbours in different banks.
const (
	Alignment      = 16
	shortestPadded = 64
)

// Operand is how a dot's operand lies in shared memory. A matrix can be loaded only from lines at equal distances, so
// where other tiles are swizzled this one is padded, and the offsets of an index's bits add up.
type Operand struct {
	layout.Matrix
	Bytes int

	x       tile.Distributed
	role    int   // thread.RoleA or thread.RoleB
	axis    int   // the contiguous one
	stride  int   // between lines
	offsets []int // by bit
}

// NewOperand lays out x with the lines along which its threads hold neighbours.
func NewOperand(x tile.Distributed, role int) *Operand {
	o := &Operand{Matrix: x.Shape.Matrix(), x: x, role: role, axis: max(x.ContiguousAxis(x.Shape), len(x.Shape)-2), offsets: make([]int, x.Shape.Bits())}
	size, along := layout.ElementBytes(x.Element()), len(x.Shape.Axis(o.axis))
	o.stride = size << along
	if o.stride >= shortestPadded {
		o.stride += Alignment
	}
	for i, bit := range x.Shape.Order(o.axis) {
		if i < along {
			o.offsets[bit] = size << i
		} else {
			o.offsets[bit] = o.stride << (i - along)
		}
	}
	o.Bytes = o.stride << (len(o.offsets) - along)
	return o
}

func (o *Operand) offset(index int) (sum int) {
	for bit, offset := range o.offsets {
		sum += index >> bit & 1 * offset
	}
	return sum
}

// start returns the address that a thread's bits give, if they stand for the listed bits of the index.
func (o *Operand) start(b *tile.Builder, addr *ir.Value, threads []int) *ir.Value {
	sum := b.I32(0)
	for i, bit := range threads {
		if bit != layout.None {
			sum = b.Arith(ir.OpAdd, sum, b.Imm(ir.OpMul, b.Imm(ir.OpAnd, b.Imm(ir.OpLShr, b.Thread, i), 1), o.offsets[bit]))
		}
	}
	return b.Arith(ir.OpAdd, sum, addr)
}

// Loader returns what loads a warp's matrices of one step along the depth, given the index of a matrix in the first step.
type Loader func(step *ir.Value) func(first int) *ir.Value

// Write writes the operand at addr, with zeros for the padding that would be summed. The caller must put a barrier before
// it uses the loader, in which the bits of a warp's number stand for the listed ones.
func (o *Operand) Write(b *tile.Builder, addr *ir.Value, p target.Product, warps []int) Loader {
	x, last := o.x, len(o.Shape)-1
	vector, depth := x.Vector(x.Shape.Axis(o.axis), b.Target.VectorBytes/layout.ElementBytes(x.Element())), last-o.role
	own, owns, places := o.start(b, addr, x.Threads()), b.Owns(x.Layout), tile.PlacesOf(b, x.Shape, x.Layout)
	elements := make([]*ir.Value, 1<<len(vector))
	for reg := range x.Values {
		if first := x.Index(reg); first&layout.Mask(vector) == 0 {
			for i := range elements {
				index := first | layout.Deposit(i, vector)
				elements[i] = b.Pick(places.InsideAlong(index, depth), x.At(index), b.Zero(x.Element()))
			}
			b.StoreShared(b.AddImm(own, o.offset(first)), owns, tile.ToWords(b, elements...)...)
		}
	}

	base := o.start(b, addr, slices.Concat(slices.Repeat([]int{layout.None}, b.Machine.Lanes), warps))
	next := o.offset(p.K << x.Shape.Start(depth) & layout.Mask(x.Shape.Axis(depth)))
	return func(step *ir.Value) func(int) *ir.Value {
		start, loaded := b.Arith(ir.OpAdd, base, b.Imm(ir.OpMul, step, next)), map[int]*ir.Value{}
		return func(first int) *ir.Value {
			if loaded[first] == nil {
				loaded[first] = b.CooperativeLoad(p, o.role, o.axis != last, b.AddImm(start, o.offset(first)), o.stride)
			}
			return loaded[first]
		}
	}
}
