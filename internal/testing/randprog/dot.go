package randprog

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// This file holds the statements that multiply matrices.

// product holds the types of a dot.
type product struct {
	a, b, sum ir.Type
	flags     ir.Flags
}

func (g *generator) product(batched bool) (p product) {
	kind, sum := pick(g, ir.F32, ir.F32, ir.F16, ir.F16, ir.BF16, ir.I8, ir.F64, ir.F8E4M3, ir.F8E5M2), ir.F32
	other := kind
	switch kind {
	case ir.I8:
		sum = ir.I32
	case ir.F64:
		sum = ir.F64
	case ir.F32:
		p.flags = pick(g, 0, ir.TF32, ir.BF16x3, ir.BF16x6)
	case ir.F16:
		sum = pick(g, ir.F32, ir.F32, ir.F32, ir.F16)
	case ir.F8E4M3, ir.F8E5M2:
		other, p.flags = pick(g, kind, ir.F8E4M3, ir.F8E5M2), pick(g, 0, ir.Approx)
	}
	var batch []int
	if batched {
		batch = []int{2}
	}
	tile := func(kind ir.Kind, dims ...int) ir.Type { return ir.Tile(kind, slices.Concat(batch, dims)...) }
	for {
		m, n, k := pick(g, g.dims[0], 16, 32, 64, 64, 128), pick(g, g.dims[1], 16, 32, 64), pick(g, g.dims[2], 16, 32, 64)
		if sum == ir.F16 {
			k = min(k, maxDotDepth)
		}
		p.a, p.b, p.sum = tile(kind, m, k), tile(other, k, n), tile(sum, m, n)
		if max(p.a.Shape.Size(), p.b.Shape.Size(), p.sum.Shape.Size()) <= g.limit {
			return p
		}
	}
}

// maxDotDepth bounds the terms of a sum in f16, which holds whole numbers only up to 2048.
const maxDotDepth = 120

func (g *generator) dot() {
	p := g.product(g.chance(15))
	a, b := g.small(p.a), g.small(p.b)
	if dims := p.b.Shape.Dims(); len(dims) == 2 && g.chance(40) {
		b = g.Permute(g.small(ir.Tile(p.b.Elem, dims[1], dims[0])), 1, 0)
	}
	if g.chance(50) {
		g.add(g.Dot(a, b, g.small(p.sum), p.flags))
	} else {
		g.add(g.Arith(ir.OpAdd, g.Dot(a, b, g.Const(p.sum, 0), p.flags), g.small(p.sum)))
	}
	g.reuse(a, b, p)
}

// reuse lets the operands of a dot serve again, in other ways, now or in a loop.
func (g *generator) reuse(a, b *ir.Value, p product) {
	if p.a.Shape.Rank() != 2 || g.chance(60) {
		return
	}
	turned := func(x *ir.Value) *ir.Value { return g.Permute(x, 1, 0) }
	operands := pick(g, [2]*ir.Value{a, turned(a)}, [2]*ir.Value{turned(b), b}, [2]*ir.Value{turned(b), turned(a)}, [2]*ir.Value{a, g.small(p.b)})
	t := ir.Tile(p.sum.Elem, operands[0].Type.Shape.Dim(0), operands[1].Type.Shape.Dim(1))
	switch {
	case t.Shape.Size() > g.limit:
		g.add(a, b)
	case t.Elem == ir.F16 || g.chance(50):
		g.add(g.Dot(operands[0], operands[1], g.small(t), p.flags))
	default:
		from, to, step := g.bounds()
		g.add(g.For(from, to, step, []*ir.Value{g.small(t)}, func(_ *ir.Value, sum []*ir.Value) []*ir.Value {
			return []*ir.Value{g.Dot(operands[0], operands[1], sum[0], p.flags)}
		})...)
	}
}

// walk is a loop along an axis of matrices, a tile at a time.
type walk struct {
	size  int
	total *ir.Value // size, as the kernel knows it
	depth int       // of a tile
}

// newWalk returns a walk in tiles of the given depth, through matrices that are at most across wide.
func (g *generator) newWalk(depth, across int, sum ir.Kind) walk {
	size := min(depth*pick(g, 0, 1, 2, 3, 4, 6, 7)+pick(g, 0, 0, depth/2), g.room()/max(across, 2*wrapLength))
	if sum == ir.F16 {
		size = min(size, maxDotDepth/depth*depth)
	}
	return walk{size, g.given(ir.I32, size), depth}
}

// along emits the loop of w. Its body gets the start of the tile, and the operands' tiles there.
func (g *generator) along(w walk, operands []dotOperand, init []*ir.Value, body func(start *ir.Value, tiles, carried []*ir.Value) []*ir.Value) []*ir.Value {
	by, n := pick(g, 1, w.depth), len(init)
	for _, operand := range operands {
		init = append(init, operand.pointers)
	}
	to := g.with(ir.OpSDiv, g.with(ir.OpAdd, w.total, w.depth/by-1), w.depth/by)
	return g.For(g.i32(0), to, g.i32(by), init, func(counter *ir.Value, carried []*ir.Value) []*ir.Value {
		start, tiles, next := g.with(ir.OpMul, counter, w.depth/by), make([]*ir.Value, len(operands)), carried[n:]
		for i, operand := range operands {
			tiles[i], next[i] = operand.load(start, next[i])
		}
		return slices.Concat(body(start, tiles, carried[:n]), next)
	})[:n]
}

// dotLoop is a matrix product or an attention.
func (g *generator) dotLoop() {
	p := g.product(false)
	if g.chance(35) {
		g.attention(p)
		return
	}
	w := g.newWalk(p.a.Shape.Dim(1), slices.Max(p.sum.Shape.Dims()), p.sum.Elem)
	operands := []dotOperand{g.dotOperand(p.a, 1, w), g.dotOperand(p.b, 0, w)}
	init := pick(g, g.Const(p.sum, 0), g.small(p.sum))
	g.add(g.along(w, operands, []*ir.Value{init}, func(start *ir.Value, tiles, sum []*ir.Value) []*ir.Value {
		if g.chance(15) && g.depth < maxDepth {
			g.body([]*ir.Value{start, pick(g, tiles[0], tiles[1], sum[0])}, nil)
		}
		if g.chance(70) || p.sum.Elem == ir.F16 {
			return []*ir.Value{g.Dot(tiles[0], tiles[1], sum[0], p.flags)}
		}
		return []*ir.Value{g.Arith(ir.OpAdd, sum[0], g.causal(g.Dot(tiles[0], tiles[1], g.Const(p.sum, 0), p.flags), start, w, false))}
	})...)
}

// causal replaces the scores past the end of a walk, or past a diagonal, or both. For a softmax they become −∞.
func (g *generator) causal(scores, start *ir.Value, w walk, softmax bool) *ir.Value {
	shape := scores.Type.Shape
	rows := g.Arith(ir.OpAdd, g.Broadcast(g.given(ir.I32, pick(g, 0, w.depth, w.size/2, -3)), shape), g.Iota(shape, 0))
	columns := g.Arith(ir.OpAdd, g.Broadcast(start, shape), g.Iota(shape, 1))
	inside := g.Cmp(ir.Lt, columns, g.Broadcast(w.total, shape))
	keep := g.Arith(pick(g, ir.OpAnd, ir.OpAnd, ir.OpOr), inside, g.Cmp(pick(g, ir.Le, ir.Le, ir.Lt, ir.Gt), columns, rows))
	if softmax {
		return g.Select(keep, scores, g.Float(scores.Type, math.Inf(-1)))
	}
	return g.Select(keep, scores, pick(g, g.Const(scores.Type, wholeNumber(scores.Type.Elem, -4)), g.small(scores.Type)))
}

// groupRows are the fewest that an asynchronous dot has.
const groupRows = 64

// attention feeds one dot's result to another, and rescales the second's sum by what it reduces from the first.
func (g *generator) attention(p product) {
	if p.sum.Elem == ir.F16 {
		p.sum.Elem = ir.F32
	}
	k, n := p.b.Shape.Dim(0), p.b.Shape.Dim(1)
	if groupRows*max(k, n) <= g.limit && g.chance(60) {
		p.a.Shape, p.sum.Shape = p.a.Shape.WithDim(0, groupRows), p.sum.Shape.WithDim(0, groupRows)
	}
	w, out, column := g.newWalk(n, k, p.sum.Elem), p.a.WithElem(p.sum.Elem), ir.Tile(p.sum.Elem, p.a.Shape.Dim(0), 1)
	query, operands := g.small(p.a), []dotOperand{g.dotOperand(p.b, 1, w), g.dotOperand(ir.Tile(p.b.Elem, n, k), 0, w)}
	least, greatest, narrow := ir.OpMin, ir.OpMax, ir.OpFConvert
	if p.sum.Elem.IsInt() {
		least, greatest, narrow = ir.OpSMin, ir.OpSMax, ir.OpNarrow
	}
	whole := func(t ir.Type, n int) *ir.Value { return g.Const(t, wholeNumber(t.Elem, n)) }
	var scale *ir.Value
	if p.sum.Elem == ir.F32 && g.chance(60) {
		scale = g.scale()
	}
	g.add(g.along(w, operands, []*ir.Value{whole(out, 0), whole(column, -4), whole(column, 2)}, func(start *ir.Value, tiles, carried []*ir.Value) []*ir.Value {
		scores := g.Dot(query, tiles[0], whole(p.sum, 0), p.flags)
		if scale != nil {
			scores = g.Flagged(ir.OpMul, ir.Foldable, scores, g.Broadcast(scale, p.sum.Shape))
		}
		if g.chance(60) {
			scores = g.causal(scores, start, w, scale != nil)
		}
		top := g.Arith(greatest, carried[1], g.Reduce(greatest, scores, 1))
		weights, decay := g.Arith(ir.OpSub, scores, g.Broadcast(top, p.sum.Shape)), g.Arith(ir.OpSub, top, carried[1])
		sum := carried[2]
		if scale != nil {
			weights, decay = g.coarsePower(weights), g.Arith(ir.OpCeil, decay)
		} else {
			weights = g.Arith(greatest, g.Arith(ir.OpAdd, weights, whole(p.sum, 3)), whole(p.sum, -4))
		}
		if scale == nil && p.sum.Elem == ir.F32 { // the running sum, with a decay so steep that it is 0 or 1
			steep := g.Arith(ir.OpMul, g.Arith(ir.OpSub, carried[1], top), whole(column, 512))
			sum = g.Arith(ir.OpFMA, sum, g.Value(ir.OpMath, column, ir.Text("exp2"), steep), g.Reduce(ir.OpAdd, weights, 1))
		}
		weights, decay = g.Convert(narrow, weights, p.a.Elem), g.Arith(least, decay, whole(column, 1))
		scaled := g.Arith(ir.OpMul, carried[0], g.Broadcast(g.Arith(ir.OpSub, whole(column, 1), decay), out.Shape))
		return []*ir.Value{g.Dot(weights, tiles[1], scaled, p.flags), top, sum}
	})...)
}

// scale returns a factor for a softmax's scores. It keeps them exact, and either multiples of ½ or next to nothing.
func (g *generator) scale() *ir.Value {
	n := g.Convert(ir.OpSToF, g.given(ir.I32, pick(g, 1, 1, 1, 3, 0, -1)), ir.F32)
	return g.Arith(ir.OpMul, n, g.Float(n.Type, pick(g, 0.5, 0.5, 1, 4, 0x1p70, 0x1p-70)))
}

// coarsePower returns ⌊3.3·eˣ + 0.2⌋, or the same of 2ˣ. Where x is a multiple of ½ and at most 0, no device's error can change that.
func (g *generator) coarsePower(x *ir.Value) *ir.Value {
	power := g.Value(ir.OpMath, x.Type, pick[ir.Text](g, "exp", "exp2"), x)
	return g.Arith(ir.OpFloor, g.Arith(ir.OpFMA, power, g.Float(x.Type, 3.3), g.Float(x.Type, 0.2)))
}

// dotOperand is a matrix that a loop reads tile by tile, through a view or through pointers that it carries.
type dotOperand struct {
	pointers *ir.Value
	load     func(start, pointers *ir.Value) (tile, next *ir.Value)
}

// dotOperand returns tiles of type t whose axis inner follows w. They may be transposed or converted once loaded.
func (g *generator) dotOperand(t ir.Type, inner int, w walk) dotOperand {
	stored, finish := t, func(x *ir.Value) *ir.Value { return x }
	switch {
	case g.chance(25):
		stored, inner = ir.Tile(t.Elem, t.Shape.Dim(1), t.Shape.Dim(0)), 1-inner
		finish = func(x *ir.Value) *ir.Value { return g.Permute(x, 1, 0) }
	case g.chance(15) && t.Elem.IsFloat():
		stored.Elem = ir.I8
		finish = func(x *ir.Value) *ir.Value { return g.Convert(ir.OpSToF, x, t.Elem) }
	}
	operand := g.matrix(stored, inner, w)
	return dotOperand{operand.pointers, func(start, pointers *ir.Value) (tile, next *ir.Value) {
		tile, next = operand.load(start, pointers)
		return finish(tile), next
	}}
}

// wrapLength bounds the rows or columns of a matrix whose indices wrap round.
const wrapLength = 16

func (g *generator) matrix(t ir.Type, inner int, w walk) dotOperand {
	base, sizes := g.array(tame, t.Elem).pointers[0], t.Shape.WithDim(inner, w.size).Dims()
	strides := pick(g, []int{sizes[1], 1}, []int{sizes[1], 1}, []int{1, sizes[0]})
	pointers := g.Broadcast(base, t.Shape)
	for axis, stride := range strides {
		line := g.line(t.Shape, axis)
		if length := min(sizes[axis], wrapLength); axis != inner && g.chance(30) {
			// Wrapped as in Triton's products. A negative remainder points before the matrix, so that moves up.
			line = g.with(ir.OpSRem, g.Arith(ir.OpAdd, g.Broadcast(g.with(ir.OpMul, g.number(), 16), line.Type.Shape), line), length)
			line = g.with(ir.OpAdd, line, length)
		}
		pointers = g.Arith(ir.OpAddPtr, pointers, g.Broadcast(g.Arith(ir.OpMul, line, g.Broadcast(g.given(ir.I32, stride), line.Type.Shape)), t.Shape))
	}
	fill := wholeNumber(t.Elem, pick(g, 0, 0, 0, 0, 1))
	if g.chance(50) {
		return dotOperand{pointers, func(start, pointers *ir.Value) (tile, next *ir.Value) {
			mask := g.Cmp(ir.Lt, g.Iota(t.Shape, inner), g.Broadcast(g.Arith(ir.OpSub, w.total, start), t.Shape))
			if w.size%w.depth == 0 && g.chance(40) {
				mask = nil
			}
			return g.Load(pointers, mask, g.Const(t, fill)), g.Arith(ir.OpAddPtr, pointers, g.Int(t.WithElem(ir.I32), int64(w.depth*strides[inner])))
		}}
	}
	sizes[1-inner] -= pick(g, 0, 0, 1, sizes[1-inner]/2)
	wide := func(n int) *ir.Value { return g.given(ir.I64, n) }
	view := g.View(base, []*ir.Value{wide(sizes[0]), wide(sizes[1])}, []*ir.Value{wide(strides[0]), wide(strides[1])}, t.Shape)
	return dotOperand{pointers, func(start, pointers *ir.Value) (tile, next *ir.Value) {
		offsets := []*ir.Value{g.Int(ir.Scalar(ir.I64), 0), g.Int(ir.Scalar(ir.I64), 0)}
		offsets[inner] = g.Convert(ir.OpSExt, start, ir.I64)
		return g.ViewLoad(view, g.Const(t.Element(), fill), offsets, 0), pointers
	}}
}
