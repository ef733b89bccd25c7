package safety

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// pieceSize is how many elements of an access are searched at a time. On a GPU, code takes registers even if it never
// runs, and the addresses of a whole tile would take more than the kernel does.
const pieceSize = 256

// piece works out some elements of a tile again, from their indices.
type piece struct {
	*checkWriter
	known   map[place]*ir.Value
	largest int  // of a tile that it may gather from
	failed  bool // it met a larger one, or too many ops
}

// place is some elements of a tile: a line of indices for each axis.
type place struct {
	v       *ir.Value
	indices [ir.MaxRank]*ir.Value
}

var pieceShape = ir.ShapeOf(pieceSize)

// lowestInPieces returns the least value that key gives for the elements of an access, a piece at a time.
// It returns nil if the access is small, or is not made of indices and much smaller tiles.
func (w *checkWriter) lowestInPieces(c *check, key func(part) *ir.Value) *ir.Value {
	size := c.Pointer.Type.Shape.Size()
	if size <= pieceSize {
		return nil
	}
	p, start := piece{checkWriter: w, known: map[place]*ir.Value{}, largest: size / 8}, len(w.Block.Ops)
	i32, init := ir.Scalar(ir.I32), w.Int(long.WithShape(pieceShape), noStray)
	lowest := w.For(w.Int(i32, 0), w.Int(i32, int64(size)), w.Int(i32, pieceSize), []*ir.Value{init}, func(first *ir.Value, lowest []*ir.Value) []*ir.Value {
		line := p.with(ir.OpSMin, w.Arith(ir.OpAdd, w.Broadcast(first, pieceShape), w.Iota(pieceShape, 0)), size-1)
		at := p.unflatten(c.Pointer, line)
		keys := key(func(tile *ir.Value) *ir.Value { return p.value(place{tile, at.indices}) })
		return []*ir.Value{w.Arith(ir.OpSMin, lowest[0], keys)}
	})[0]
	if p.failed {
		w.Block.Ops = w.Block.Ops[:start]
		return nil
	}
	lowest.Def.Flags = ir.Cold
	return w.ReduceAll(ir.OpSMin, lowest)
}

func (p *piece) with(code ir.Code, x *ir.Value, n int) *ir.Value {
	return p.Arith(code, x, p.Int(x.Type, int64(n)))
}

// unflatten returns the elements of v with the given numbers in row-major order.
func (p *piece) unflatten(v, line *ir.Value) place {
	at, shape := place{v: v}, v.Type.Shape
	for axis := range shape.Rank() {
		at.indices[axis] = p.with(ir.OpURem, p.with(ir.OpUDiv, line, shape.Stride(axis)), shape.Dim(axis))
	}
	return at
}

// flatten is the inverse of unflatten.
func (p *piece) flatten(at place) *ir.Value {
	line, shape := p.Int(ir.Tile(ir.I32, pieceSize), 0), at.v.Type.Shape
	for axis := range shape.Rank() {
		if shape.Dim(axis) > 1 {
			line = p.Arith(ir.OpAdd, line, p.with(ir.OpMul, at.indices[axis], shape.Stride(axis)))
		}
	}
	return line
}

func (p *piece) value(at place) *ir.Value {
	if p.known[at] == nil {
		p.failed = p.failed || len(p.known) > maxOps
		p.known[at] = p.compute(at)
	}
	return p.known[at]
}

func (p *piece) compute(at place) *ir.Value {
	v, op := at.v, at.v.Def
	switch before := p.kernel.known.Before(v); {
	case v.Type.IsScalar():
		return p.Broadcast(v, pieceShape)
	case p.failed:
		return p.Const(v.Type.WithShape(pieceShape), 0)
	case before != nil:
		return p.value(place{before, at.indices})
	case v.Is(ir.OpIota):
		return at.indices[op.Axis()]
	case v.Is(ir.OpReshape):
		return p.value(p.unflatten(op.Args[0], p.flatten(at)))
	case v.Is(ir.OpBroadcast), v.Is(ir.OpPermute):
		return p.value(p.source(at))
	case op != nil && op.Code.IsElementwise() && !slices.ContainsFunc(op.Args, func(arg *ir.Value) bool { return arg.Type.Elem.IsFloat() }):
		args := make([]*ir.Value, len(op.Args))
		for i, arg := range op.Args {
			args[i] = p.value(place{arg, at.indices})
		}
		return p.Value(op.Code, v.Type.WithShape(pieceShape), op.Attr, args...)
	}
	size := v.Type.Shape.Size()
	p.failed = size > p.largest
	return p.Gather(p.Reshape(v, ir.ShapeOf(size)), p.flatten(at), 0)
}

// source returns the elements that a broadcast or a permutation takes from its operand.
func (p *piece) source(at place) place {
	op := at.v.Def
	from := place{v: op.Args[0]}
	for axis, size := range from.v.Type.Shape.Dims() {
		switch {
		case op.Code == ir.OpPermute:
			from.indices[op.Attr.(ir.Perm).At(axis)] = at.indices[axis]
		case size > 1:
			from.indices[axis] = at.indices[axis]
		default:
			from.indices[axis] = p.Int(ir.Tile(ir.I32, pieceSize), 0)
		}
	}
	return from
}
