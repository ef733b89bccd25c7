package randprog

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

type generator struct {
	*Program
	*ir.Builder
	random *rand.Rand

	limit   int       // on the elements of a tile
	dims    [3]int    // the sizes from which most shapes are made, so that values meet
	kinds   []ir.Kind // likewise
	program *ir.Value // this program's number in the grid
	pool    []*ir.Value
	arrays  map[arrayKey]*array
	depth   int  // of blocks
	tidy    bool // whether arguments are aligned and apart, and the hints say all that a launch would
}

const maxDepth = 3

func pick[T any](g *generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.random.IntN(100) < percent }

func (g *generator) kernel() {
	sizes := []int{1, 2, 3, 4, 5, 7, 8, 8, 13, 16, 16, 16, 17, 24, 32, 32, 33, 64, 100, 128}
	g.limit = 1024
	if g.chance(15) { // tiles that fill many warps
		g.limit, sizes = 8192, []int{8, 16, 32, 32, 48, 64, 64, 64, 80, 96, 128, 128, 129, 256}
	}
	for i := range g.dims {
		g.dims[i] = pick(g, sizes...)
	}
	g.kinds = []ir.Kind{ir.I32, ir.F32}
	for range 2 {
		g.kinds = append(g.kinds, pick(g, ir.I1, ir.I8, ir.I16, ir.I32, ir.I64, ir.I64, ir.F8E4M3, ir.F8E5M2, ir.F16, ir.BF16, ir.F32, ir.F64))
	}
	g.scope(nil, 3+g.random.IntN(14), nil)
}

func (g *generator) grid() {
	g.Grid = pick(g, [3]int{1, 1, 1}, [3]int{2, 1, 1}, [3]int{3, 1, 1}, [3]int{1, 2, 1}, [3]int{2, 1, 2})
	g.program = g.i32(0)
	for axis := range ir.Axis(3) {
		id, count := g.Value(ir.OpProgramID, ir.Scalar(ir.I32), axis), g.Value(ir.OpNumPrograms, ir.Scalar(ir.I32), axis)
		if g.Grid[axis] > 1 {
			g.program = g.Arith(ir.OpAdd, g.Arith(ir.OpMul, g.program, count), id)
		}
		if axis == 0 || g.Grid[axis] > 1 {
			g.add(g.Value(ir.OpProgramID, id.Type, axis)) // a copy, which Shrink may replace
		}
	}
}

// scope emits statements that also see params, stores some of what they made, and returns values of the wanted types.
func (g *generator) scope(params []*ir.Value, statements int, want []ir.Type) (results []*ir.Value) {
	outer := len(g.pool)
	g.add(params...)
	g.depth++
	for range statements {
		g.statement()
	}
	for _, v := range slices.Clone(g.pool[outer:]) {
		if g.depth == 1 && g.chance(50) || g.chance(10) || v == g.pool[len(g.pool)-1] && len(want) == 0 {
			g.observe(v)
		}
	}
	for _, t := range want {
		results = append(results, g.value(t))
	}
	g.depth--
	g.pool = g.pool[:outer]
	return results
}

func (g *generator) statement() {
	statements := []func(){
		g.arithmetic, g.arithmetic, g.arithmetic, g.arithmetic, g.indexing, g.indexing, g.choice, g.conversion, g.fusable,
		g.move, g.move, g.gather, g.reduction, g.reduction, g.dot,
		g.load, g.load, g.movedPointers, g.update, g.update, g.viewAccess, g.viewAccess, g.atomic,
	}
	if g.depth < maxDepth {
		statements = append(statements, g.countedLoop, g.breakingLoop, g.whileLoop, g.branch, g.dotLoop, g.dotLoop, g.sweep)
	}
	pick(g, statements...)()
}

func (g *generator) add(values ...*ir.Value) {
	for _, v := range values {
		g.pool, g.pooled[v] = append(g.pool, v), true
	}
}

// find returns a pooled value that suits, most often a late one, or nil.
func (g *generator) find(suits func(ir.Type) bool) (found *ir.Value) {
	for _, v := range slices.Backward(g.pool) {
		if suits(v.Type) {
			found = v
			if g.chance(50) {
				break
			}
		}
	}
	return found
}

func (g *generator) shape() ir.Shape {
	if v := g.find(ir.Type.IsTile); v != nil && g.chance(50) {
		return v.Type.Shape
	}
	a, b, c := g.dims[0], g.dims[1], g.dims[2]
	for {
		dims := pick(g, nil, []int{a}, []int{b}, []int{a * b}, []int{a, b}, []int{a, b}, []int{b, a}, []int{a, 1}, []int{1, b}, []int{c, a, b}, []int{2, c},
			[]int{a, 1, c}, []int{2, a, 3, b}, []int{2, 2, 2, 2, c})
		if shape := ir.ShapeOf(dims...); shape.Size() <= g.limit {
			return shape
		}
	}
}

func (g *generator) tileShape() ir.Shape {
	for {
		if shape := g.shape(); shape.Rank() > 0 {
			return shape
		}
	}
}

func (g *generator) kind() ir.Kind { return pick(g, g.kinds...) }

// storedKind returns a kind that memory can hold.
func (g *generator) storedKind() ir.Kind { return max(g.kind(), ir.I8) }

// operand returns a value of any type.
func (g *generator) operand() *ir.Value {
	if g.chance(70) {
		return g.find(func(ir.Type) bool { return true })
	}
	return g.value(ir.Type{Elem: g.kind(), Shape: g.shape()})
}

// tile returns a tile of any type.
func (g *generator) tile() *ir.Value {
	if v := g.find(ir.Type.IsTile); v != nil && g.chance(70) {
		return v
	}
	return g.value(ir.Type{Elem: g.kind(), Shape: g.tileShape()})
}

// value returns a value of type t.
func (g *generator) value(t ir.Type) *ir.Value {
	if v := g.find(func(u ir.Type) bool { return u == t }); v != nil && g.chance(65) {
		return v
	}
	near := g.find(func(u ir.Type) bool { return u.Shape.BroadcastsTo(t.Shape) && (u.IsTile() || t.IsScalar()) })
	var v *ir.Value
	switch {
	case near != nil && g.chance(40):
		v = g.Broadcast(g.convert(near, t.Elem), t.Shape)
	case g.chance(15):
		return g.Const(t, g.bits(t.Elem))
	case t.Elem == ir.I1:
		v = g.Cmp(pick(g, ir.Lt, ir.Lt, ir.Le, ir.Gt, ir.Ge, ir.ULt, ir.Ne), g.index(t.Shape), g.Broadcast(g.number(), t.Shape))
	case t.Elem.IsInt() && g.chance(50):
		v = g.Resize(ir.OpSExt, g.index(t.Shape), t.Elem)
	default:
		v = g.read(t, wild)
	}
	g.pooled[v] = true
	return v
}

func (g *generator) i32(n int) *ir.Value { return g.Int(ir.Scalar(ir.I32), int64(n)) }

// with applies a binary op to x and a constant.
func (g *generator) with(code ir.Code, x *ir.Value, n int) *ir.Value {
	return g.Arith(code, x, g.Int(x.Type, int64(n)))
}

// number returns an i32 scalar, most often a small one.
func (g *generator) number() *ir.Value {
	if v := g.find(func(t ir.Type) bool { return t == ir.Scalar(ir.I32) }); g.chance(50) {
		return g.with(ir.OpMul, v, pick(g, 1, 1, 4, 16, g.dims[0], g.dims[1]))
	}
	return g.given(ir.I32, pick(g, 0, 1, 2, 3, 7, 16, 32, 48, 100, 256, -1, -16, -40, math.MaxInt32-15, math.MinInt32))
}

// given returns n as a constant, or as a parameter with some true hints.
func (g *generator) given(kind ir.Kind, n int) *ir.Value {
	if g.chance(35) || g.tidy && n == 1 && kind == ir.I64 {
		return g.Int(ir.Scalar(kind), int64(n))
	}
	param := g.Program.Func.AddParam(fmt.Sprintf("n%d", len(g.args)), ir.Scalar(kind))
	g.args = append(g.args, argument{buffer: -1, bits: kind.Wrap(uint64(n))})
	param.Hint = &ir.Hint{}
	if n != 0 && (g.tidy || g.chance(70)) {
		param.Hint.Divisibility = []int64{int64(min(n&-n, 16))}
	}
	if g.tidy || g.chance(60) {
		param.Hint.Range = &ir.Range{Min: int64(min(n, 1)), Max: int64(max(n, pick(g, n, n/2+1000, 1<<30)))}
	}
	return param
}

// index returns an i32 tile of the sort from which kernels make addresses.
func (g *generator) index(shape ir.Shape) *ir.Value {
	sum := g.Broadcast(g.number(), shape)
	for axis := range shape.Rank() {
		stride := pick(g, shape.Stride(axis), shape.Stride(axis), shape.Stride(axis), 1, 0, -1, 2, 16)
		sum = g.Arith(ir.OpAdd, sum, g.Broadcast(g.with(ir.OpMul, g.line(shape, axis), stride), shape))
	}
	return sum
}

// line returns an iota along one axis of shape, in the way of either front end.
func (g *generator) line(shape ir.Shape, axis int) *ir.Value {
	line := ir.ShapeOf(slices.Repeat([]int{1}, shape.Rank())...).WithDim(axis, shape.Dim(axis))
	if g.chance(50) {
		return g.Reshape(g.Iota(ir.ShapeOf(shape.Dim(axis)), 0), line)
	}
	return g.Iota(line, axis)
}

// bits returns an element of the given kind, often one at an edge.
func (g *generator) bits(kind ir.Kind) uint64 {
	switch top := uint64(1) << (kind.Bits() - 1); {
	case g.chance(25):
		return kind.Wrap(g.random.Uint64())
	case g.chance(40):
		return wholeNumber(kind, g.random.IntN(20)-4)
	case kind.IsInt():
		return kind.Wrap(pick(g, 0, 1, 2, 16, 31, 32, 255, top, top-1, math.MaxUint64))
	case g.chance(50):
		return scalar.FromFloat(kind, g.random.NormFloat64()*100)
	default:
		return scalar.FromFloat(kind, pick(g, 0, 0.5, 1, 2.5, 1<<31, math.Inf(1), math.NaN())) ^ pick(g, 0, top)
	}
}

func wholeNumber(kind ir.Kind, n int) uint64 {
	if kind.IsFloat() {
		return scalar.FromFloat(kind, float64(n))
	}
	return kind.Wrap(uint64(n))
}

// small returns whole numbers from −4 to 3, whose sums and products are exact.
func (g *generator) small(t ir.Type) *ir.Value {
	if g.chance(40) && t.Elem != ir.I1 {
		return g.read(t, tame)
	}
	x := g.with(ir.OpSub, g.with(ir.OpAnd, g.value(t.WithElem(ir.I32)), 7), 4)
	if t.Elem.IsFloat() {
		return g.Convert(ir.OpSToF, x, t.Elem)
	}
	return g.Resize(ir.OpSExt, x, t.Elem)
}
