package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// warpProduct does a dot with the matrix instruction of a warp.
type warpProduct struct {
	device
	target.Matrix
}

// bitsOf returns the bits of m for which a fragment's bases stand.
func (m matrix) bitsOf(bases [][2]int) []int {
	bits := make([]int, len(bases))
	for i, base := range bases {
		if bits[i] = layout.None; m.index(0, base[0], base[1]) != 0 {
			bits[i] = layout.Log(m.index(0, base[0], base[1]))
		}
	}
	return bits
}

// tiled returns the layout in which each warp holds copies of a fragment side by side.
func (m matrix) tiled(f target.Fragment, warps []int) layout.Layout {
	own, lanes := layout.Without(m.bitsOf(f.Elements)), m.bitsOf(f.Lanes)
	return layout.Layout{Regs: append(own, layout.Without(layout.Span(0, m.shape.Bits()), own, lanes, warps)...), Lanes: lanes, Warps: warps}
}

// members returns the indices of a fragment's elements, counted from that of the first.
func (m matrix) members(f target.Fragment) []int {
	indices := make([]int, 1<<len(f.Elements))
	for i := range indices {
		row, col := f.At(0, i)
		indices[i] = m.index(0, row, col)
	}
	return indices
}

func above(bits []int, size int) []int { return bits[min(layout.Log(size), len(bits)):] }

func (p warpProduct) result(op *ir.Op, chained bool) layout.Layout {
	c := matrixOf(op.Result())
	batch, rows, cols, warps := c.batch, above(c.rows, p.M), above(c.cols, p.N), make([]int, p.machine.Warps)
	for i := range warps {
		switch {
		case len(batch) > 0:
			warps[i], batch = batch[0], batch[1:]
		case len(rows) > 0 && (chained || len(cols) == 0 || p.M<<len(rows) >= p.N<<len(cols)):
			warps[i], rows = rows[0], rows[1:]
		case len(cols) > 0:
			warps[i], cols = cols[0], cols[1:]
		default:
			warps[i] = layout.None
		}
	}
	return c.tiled(p.FragC, warps)
}

// operand is one side of a product of fragments.
type operand struct {
	matrix
	in      layout.Layout
	members []int
	depth   int // the axis that is summed over
	places  *places
	element func(index int) *ir.Value
	buffer  *buffer
	packed  map[int][]*ir.Value
}

// operandOf prepares an argument of a dot for fragments. If dirty, the caller must publish what it has staged.
func (l *lowering) operandOf(op *ir.Op, side int, f target.Fragment, acc layout.Layout) (o *operand, dirty bool) {
	v := op.Args[side]
	o = &operand{matrix: matrixOf(v), depth: v.Type.Shape.Rank() - 1 - side, packed: map[int][]*ir.Value{}}
	warps := acc.Map(matrixOf(op.Result()).onto(o.matrix, side == 0), o.shape.Bits(), false).Warps
	o.in, o.members = o.tiled(f, warps), o.matrix.members(f)
	if o.places = l.placesOf(o.shape, o.in); l.inRegisters(v, o.in) {
		o.element = l.tile(v, o.in).at
		return o, false
	}
	axis := o.depth
	if l.arrives(v) || l.readsAcross(v) {
		axis = anyAxis
	}
	s, dirty := l.stage(v, axis)
	o.element, o.buffer = l.read(s, o.in).at, s.buffer
	return o, dirty
}

// words returns the packed fragment that starts at an index, with zeros for the padding that would be summed.
func (l *lowering) words(o *operand, first int) []*ir.Value {
	if o.packed[first] != nil {
		return o.packed[first]
	}
	elements := make([]*ir.Value, len(o.members))
	for i, member := range o.members {
		x := o.element(first | member)
		if elements[i] = x; o.shape.Coordinate(first|member, o.depth) >= o.shape[o.depth] {
			elements[i] = l.zero(x.Type)
		} else if real := o.places.realAlong(first|member, o.depth); real != nil {
			elements[i] = l.Select(real, x, l.zero(x.Type))
		}
	}
	size := sizeOf(elements[0].Type)
	if size <= 4 {
		var words []*ir.Value
		for part := range slices.Chunk(elements, 4/size) {
			words = append(words, l.Pack(part...))
		}
		elements = words
	}
	o.packed[first] = elements
	return elements
}

func (p warpProduct) emit(l *lowering, op *ir.Op, acc tile) tile {
	p = p.fittedTo(l, op)
	a, dirtyA := l.operandOf(op, 0, p.FragA, acc.Layout)
	b, dirtyB := l.operandOf(op, 1, p.FragB, acc.Layout)
	if dirtyA || dirtyB {
		l.publish()
	}
	c, sums := matrixOf(op.Result()), tile{acc.Layout, acc.shape, slices.Clone(acc.regs)}
	members := c.members(p.FragC)
	fragment := make([]*ir.Value, len(members))
	for depth, summed := 0, p.depthMask(); depth < depthOf(op); depth = (depth | summed + 1) &^ summed {
		for reg := range sums.regs {
			first := acc.Index(reg)
			if first&members[len(members)-1] != 0 || !c.shape.Holds(first) {
				continue
			}
			for i, member := range members {
				fragment[i] = sums.at(first | member)
			}
			batch, row, col := c.split(first)
			for i, sum := range l.MMA(p.Product, l.words(a, a.index(batch, row, depth)), l.words(b, b.index(batch, depth, col)), fragment) {
				sums.regs[sums.Reg(first|members[i])] = sum
			}
		}
	}
	l.release(a.buffer)
	l.release(b.buffer)
	return sums
}
