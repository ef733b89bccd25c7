package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// This file moves fragments straight between views and registers, on targets whose warps can access 2-D blocks.

// blockAxis returns the axis along which an access is contiguous, if blocks might do it.
func (d device) blockAxis(op *ir.Op) (axis int, ok bool) {
	if !d.target.BlockAccess || !isViewAccess(op) || op.Flags != 0 || op.Code == ir.OpViewLoad && !fillsWithZeros(op) {
		return 0, false
	}
	a, shape := op.ViewAccess(), shapeOf(op.Args[0])
	if len(shape) != 2 || shape.Padded(0) || shape.Padded(1) {
		return 0, false
	}
	axis = slices.IndexFunc(a.Strides[a.Leading():], isOne)
	return axis, axis >= 0
}

// blockForm is a way to cut a tile into the fragments of one instruction.
type blockForm struct {
	thread.Intrinsic
	axis    int
	members []int // the indices of a fragment's elements, counted from that of the first
}

// blockFormOf returns the block access that gives or takes a layout as it is, if there is one.
func (d device) blockFormOf(op *ir.Op, in layout.Layout) (form blockForm, ok bool) {
	if form.axis, ok = d.blockAxis(op); !ok {
		return form, false
	}
	k, tile := op.Args[0].Type.Pointee, matrixOf(op.Args[0])
	if form.axis == 0 {
		tile.rows, tile.cols = tile.cols, tile.rows
	}
	for _, m := range d.target.Matrices {
		for _, form.Intrinsic = range blockIntrinsics(op, k, m.Product) {
			f := form.Fragment(d.target)
			own, lanes := tile.bitsOf(f.Elements), tile.bitsOf(f.Lanes)
			if slices.Equal(lanes, in.Lanes) && !slices.Contains(lanes, layout.None) && !slices.Contains(own, layout.None) && len(layout.Without(own, in.Regs)) == 0 {
				form.members = tile.members(f)
				return form, true
			}
		}
	}
	return form, false
}

func blockIntrinsics(op *ir.Op, k ir.Kind, p target.Product) []thread.Intrinsic {
	switch load := thread.BlockLoad; {
	case op.Code == ir.OpViewStore && (k.Bits() == 16 || k.Bits() == 32):
		return []thread.Intrinsic{{Code: thread.BlockStore, Product: p}}
	case op.Code == ir.OpViewLoad && k == p.A:
		return []thread.Intrinsic{{Code: load, Product: p}, {Code: load, Product: p, Count: 1}, {Code: load, Product: p, Count: 1, Flags: thread.Transposed}}
	}
	return nil
}

// blockAnchors wishes a dot's operands into their fragments, if blocks can load them so and they leave registers over.
func (p *plan) blockAnchors(dot *ir.Op) (anchors []anchor) {
	product, ok := p.productOf(dot).(warpProduct)
	if !ok || !p.target.BlockAccess {
		return nil
	}
	for side, f := range []target.Fragment{product.FragA, product.FragB} {
		v, m := dot.Args[side], matrixOf(dot.Args[side])
		in := m.tiled(f, product.result(dot, p.chained).Map(matrixOf(dot.Result()).onto(m, side == 0), m.shape.Bits(), false).Warps)
		loaded, as := v, in
		if v.Is(ir.OpPermute) {
			loaded, as = v.Def.Args[0], in.Map(sourceBits(v.Def), m.shape.Bits(), false)
		}
		if !loaded.Is(ir.OpViewLoad) || in.Len()*sizeOf(v.Type) > p.target.MaxRegisters {
			continue
		}
		if _, ok := p.blockFormOf(loaded.Def, as); ok {
			anchors = append(anchors, anchor{[]*ir.Value{v}, [3]int{1}, func() layout.Layout { return in }})
		}
	}
	return anchors
}

// surface returns the first operands of a block access, but for the place of the tile instead of a fragment's. They are
// good only where usable, since hardware is particular about them.
func (l *lowering) surface(a ir.ViewAccess, axis int) (operands []*ir.Value, usable *ir.Value) {
	across, down, size := a.Leading()+axis, a.Leading()+1-axis, a.Base.Type.Pointee.Bytes()
	base, sizes, strides, offsets := l.scalar(a.Base), l.scalars(a.Sizes), l.scalars(a.Strides), l.scalars(a.Offsets)
	within := func(x *ir.Value, least, most int) *ir.Value { return l.compare(ir.ULe, l.plus(x, -least), most-least) }
	aligned := func(x *ir.Value, to int) *ir.Value { return l.compare(ir.Eq, l.with(ir.OpAnd, x, to-1), 0) }
	for i := range a.Leading() {
		base = l.Arith(ir.OpAddPtr, base, l.Arith(ir.OpMul, offsets[i], strides[i]))
		usable = l.both(usable, l.compare(ir.Ge, offsets[i], 0), l.Cmp(ir.Lt, offsets[i], sizes[i]))
	}
	const most = thread.BlockMaxSize
	width, height, pitch, x, y := sizes[across], sizes[down], strides[down], offsets[across], offsets[down]
	usable = l.both(usable, aligned(l.Pack(base), thread.BlockAlignment), within(height, 1, most),
		within(width, thread.BlockAlignment/size, most/size), within(pitch, 1, most/size), l.Cmp(ir.Le, width, pitch),
		aligned(width, 4/size), aligned(pitch, thread.BlockPitchAlignment/size),
		within(y, -most, most), within(x, -most, most), aligned(x, 4/size))
	operands = []*ir.Value{base}
	for _, n := range []*ir.Value{l.with(ir.OpMul, width, size), height, l.with(ir.OpMul, pitch, size), x, y} {
		operands = append(operands, l.Convert(ir.OpNarrow, n, ir.I32))
	}
	return operands, usable
}

// eachFragment visits the indices of each of a thread's fragments.
func (f blockForm) eachFragment(in layout.Layout, visit func(indices []int)) {
	for reg := range in.Len() {
		if first := in.Index(reg); first&f.members[len(f.members)-1] == 0 {
			indices := slices.Clone(f.members)
			for i := range indices {
				indices[i] |= first
			}
			visit(indices)
		}
	}
}

// inBlocks emits block for each fragment where the view suits that, and otherwise scattered.
func (l *lowering) inBlocks(op *ir.Op, in layout.Layout, f blockForm,
	block func(at []*ir.Value, indices []int) []*ir.Value, scattered func() []*ir.Value,
) []*ir.Value {
	at, usable := l.surface(op.ViewAccess(), f.axis)
	places := l.placesOf(shapeOf(op.Args[0]), in)
	x, y := l.Arith(ir.OpAdd, at[4], places.start(f.axis)), l.Arith(ir.OpAdd, at[5], places.start(1-f.axis))
	return l.If(usable, func() (results []*ir.Value) {
		f.eachFragment(in, func(indices []int) {
			corner := []*ir.Value{l.plus(x, places.shape.Coordinate(indices[0], f.axis)), l.plus(y, places.shape.Coordinate(indices[0], 1-f.axis))}
			results = append(results, block(slices.Concat(at[:4], corner), indices)...)
		})
		return results
	}, func() []*ir.Value {
		// This is the rare way, so its addresses stay here rather than take registers all through a loop.
		before := l.before
		defer func() { l.before = before }()
		l.before = nil
		return l.inside(scattered)
	})
}

func (l *lowering) blockLoad(op *ir.Op, in layout.Layout, f blockForm) tile {
	v := op.Result()
	perWord := 4 / sizeOf(v.Type)
	words := l.inBlocks(op, in, f, func(at []*ir.Value, indices []int) []*ir.Value {
		return l.Intrinsic(f.Intrinsic, at, slices.Repeat([]ir.Type{ir.Scalar(ir.I32)}, len(indices)/perWord)...)
	}, func() (words []*ir.Value) {
		t := l.scatteredLoad(op, in)
		f.eachFragment(in, func(indices []int) {
			for word := range slices.Chunk(t.atEach(indices), perWord) {
				words = append(words, l.Pack(word...))
			}
		})
		return words
	})
	elements, t := l.fromWords(words, v.Type), tile{in, shapeOf(v), make([]*ir.Value, in.Len())}
	f.eachFragment(in, func(indices []int) {
		for _, index := range indices {
			t.regs[in.Reg(index)], elements = elements[0], elements[1:]
		}
	})
	return t
}

func (l *lowering) blockStore(op *ir.Op, x tile, f blockForm) {
	l.inBlocks(op, x.Layout, f, func(at []*ir.Value, indices []int) []*ir.Value {
		return l.Intrinsic(f.Intrinsic, append(at, x.atEach(indices)...))
	}, func() []*ir.Value {
		l.scatteredStore(op, x)
		return nil
	})
}
