package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// SumInGroups sums a row in the finest shape that it passes through. A reshape that merges axes goes through scratch memory,
// as does an interleaving, but a sum needs neither, since its order is free. For quantised weights with a scale for each 32:
//
//	sum(reshape(reshape(interleave(lo, hi), [g, 32]) · scale, [32·g]) · x)  =>  sum(lo·scale·even(x) + hi·scale·odd(x)) in [g, 16]
func SumInGroups(f *ir.Func, isa *vec.ISA) {
	uses, before := f.UseCounts(), f.NumValues()
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		g := grouper{Builder: &r.Builder, uses: uses, ways: 1}
		switch op.Code {
		case ir.OpReduce:
			x := op.Args[0]
			if code, ok := op.Combiner(); !ok || code != ir.OpAdd || x.Type.Shape.Stride(op.Axis()) != 1 || x.Type.Elem.IsNarrowFloat() {
				return
			}
			if sum := g.sum(x, x.Type.Shape.Dim(op.Axis()), isa.Lanes); sum != nil {
				r.Replace(op, r.Reshape(sum, op.Result().Type.Shape))
			}
		case ir.OpDot: // of one row by a transposed matrix, which is such a sum
			row, matrix, acc := op.Args[0], unpermuted(op.Args[1], transposing(op.Args[1])), op.Args[2]
			depth := row.Type.Shape.Dim(row.Type.Shape.Rank() - 1)
			if matrix == nil || row.Type.Shape.Size() != depth || row.Type.Elem != acc.Type.Elem || row.Type.Elem.IsNarrowFloat() {
				return
			}
			if sum := g.sum(product(&r.Builder, matrix, row, matrix.Type.Shape), depth, isa.Lanes); sum != nil {
				r.Replace(op, r.Arith(ir.OpAdd, acc, r.Reshape(sum, acc.Type.Shape)))
			}
		}
	})
	if f.NumValues() > before {
		opt.Clean(f)
	}
}

// grouper computes an expression again, in a finer shape.
type grouper struct {
	*ir.Builder
	uses []int

	own     map[*ir.Value]bool // the values that only the expression uses, and which it computes again
	strides []int              // of every axis of every shape in it, counted in elements of the whole
	merges  bool               // it has an op that is worth avoiding
	ways    int                // how many tiles it interleaves, each of which gets a term of the sum
	shape   ir.Shape           // of such a term
}

// sum returns the sums of x's rows, which have the given length, or nil if no finer shape is better for that.
func (g *grouper) sum(x *ir.Value, length, lanes int) *ir.Value {
	g.own = map[*ir.Value]bool{}
	g.survey(x, 1)
	if !g.merges || length < lanes || !g.chooseShape(lanes) {
		return nil
	}
	sum := g.part(x, g.ways, 0)
	for way := 1; way < g.ways; way++ {
		sum = g.Arith(ir.OpAdd, sum, g.part(x, g.ways, way))
	}
	for axis := range g.shape.Rank() {
		if g.shape.Stride(axis)*g.ways < length {
			sum = g.Reduce(ir.OpAdd, sum, axis)
		}
	}
	return sum
}

// survey visits v, each of whose elements stands for unit elements of the whole.
func (g *grouper) survey(v *ir.Value, unit int) {
	op, shape := v.Def, v.Type.Shape
	if v.Splat() != nil {
		return
	}
	for axis := -1; axis < shape.Rank(); axis++ {
		g.strides = append(g.strides, unit*shape.Stride(axis))
	}
	switch {
	case op == nil || v.ID < len(g.uses) && g.uses[v.ID] != 1:
		return
	case op.Code == ir.OpReshape:
		g.merges = g.merges || len(affine.Squeeze(shape)) < len(affine.Squeeze(op.Args[0].Type.Shape))
	case affine.Interleaves(op) && unit == 1 && (g.ways == 1 || g.ways == len(op.Args)):
		g.ways, unit = len(op.Args), len(op.Args)
	case !op.Code.IsElementwise():
		return
	}
	g.own[v] = true
	for _, arg := range op.Args {
		g.survey(arg, unit)
	}
}

// chooseShape finds the shape that all the others are merged from, and reports whether there is one that fills vectors.
func (g *grouper) chooseShape(lanes int) bool {
	slices.Sort(g.strides)
	strides := slices.Compact(g.strides)
	var dims []int
	for i := len(strides) - 1; i > 0; i-- {
		if strides[i]%strides[i-1] != 0 || strides[i]%g.ways != 0 {
			return false
		}
		if strides[i] > g.ways {
			dims = append(dims, strides[i]/strides[i-1])
		}
	}
	g.shape = ir.ShapeOf(dims...)
	return len(dims) > 0 && dims[len(dims)-1] >= lanes && g.shape.Valid()
}

// part returns one of every so many elements of v, from the given one on, in the grouper's shape.
func (g *grouper) part(v *ir.Value, every, first int) *ir.Value {
	op := v.Def
	switch {
	case v.Splat() != nil:
		return g.Broadcast(v.Splat(), g.shape)
	case v.Is(ir.OpBroadcast):
		return g.Broadcast(g.picked(op.Args[0], g.unbroadcast(op, every), first), g.shape)
	case !g.own[v]:
		return g.picked(v, g.shape, first)
	case op.Code == ir.OpReshape:
		return g.part(op.Args[0], every, first)
	case op.Code == ir.OpConcat:
		return g.part(op.Args[first], 1, 0)
	}
	args := make([]*ir.Value, len(op.Args))
	for i, arg := range op.Args {
		args[i] = g.part(arg, every, first)
	}
	return g.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: args}, v.Type.WithShape(g.shape))[0]
}

// unbroadcast returns the grouper's shape with a size of 1 for the axes along which a broadcast repeats its argument.
func (g *grouper) unbroadcast(op *ir.Op, every int) ir.Shape {
	from, to, shape := op.Args[0].Type.Shape, op.Result().Type.Shape, g.shape
	for fine := range shape.Rank() {
		axis := 0
		for to.Stride(axis) > every*g.shape.Stride(fine) {
			axis++
		}
		if from.Dim(axis) == 1 {
			shape = shape.WithDim(fine, 1)
		}
	}
	return shape
}

// picked returns v in a shape. If v has several elements for each of the shape's, it gives the one at the given place.
func (g *grouper) picked(v *ir.Value, shape ir.Shape, place int) *ir.Value {
	if every := v.Type.Shape.Size() / shape.Size(); every > 1 {
		v = g.Slice(g.Reshape(v, ir.ShapeOf(shape.Size(), every)), 1, place, place+1)
	}
	return g.Reshape(v, shape)
}
