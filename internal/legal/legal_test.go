package legal_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/internal/legal"
)

// backEnds decline different ops, so that expansions build both on one another and on native ops.
var backEnds = []struct {
	name   string
	native func(*ir.Op) bool
}{
	{"bare", func(*ir.Op) bool { return false }},
	{"full", func(op *ir.Op) bool { return op.Code != ir.OpMath }},
	{"even codes", func(op *ir.Op) bool { return op.Code%2 == 0 && op.Code != ir.OpMath }},
	{"odd codes", func(op *ir.Op) bool { return op.Code%2 == 1 && op.Code != ir.OpMath }},
	{"minnum, f16 and cas", func(op *ir.Op) bool {
		return op.Code == ir.OpMinNum || op.Code == ir.OpMax || op.Code == ir.OpCAS || op.Code == ir.OpFConvert && op.Args[0].Type.Elem == ir.F16
	}},
}

// promised reports whether the package comment lets op remain.
func promised(op *ir.Op, native func(*ir.Op) bool) bool {
	among := func(codes ...ir.Code) bool { return slices.Contains(codes, op.Code) }
	if len(op.Args) == 0 || len(op.Results) == 0 {
		return true
	}
	from, to := op.Args[0].Type.Elem, op.Result().Type.Elem
	switch {
	case among(ir.OpReduce, ir.OpScan, ir.OpDot):
		return !slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return v.Type.Elem.IsNarrowFloat() })
	case among(ir.OpAtomic, ir.OpCAS):
		return op.Code == ir.OpCAS && (to == ir.I32 || to == ir.I64) || native(op)
	case !op.Code.IsElementwise(), among(ir.OpSelect, ir.OpBitcast, ir.OpAddPtr, ir.OpSExt, ir.OpZExt):
		return true
	case among(ir.OpNarrow):
		return to != ir.I1
	case among(ir.OpFConvert):
		return (from == ir.F32 || to == ir.F32) && (min(from, to) == ir.F32 && op.Flags == 0 || native(op))
	case from.IsNarrowFloat(), to.IsNarrowFloat():
		return among(ir.OpAdd, ir.OpSub, ir.OpMul) && native(op)
	case among(ir.OpSToF, ir.OpUToF, ir.OpFToS, ir.OpFToU):
		return min(from, to) >= ir.I32 && (min(from, to) == ir.I32 && among(ir.OpSToF, ir.OpFToS) || native(op))
	case from == ir.I1:
		return among(ir.OpAnd, ir.OpOr, ir.OpXor)
	case from < ir.I32:
		return native(op)
	case among(ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem):
		divisor, _ := op.Args[1].Const()
		return divisor == 0 || native(op)
	}
	return native(op) || among(ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpShl, ir.OpLShr, ir.OpAShr,
		ir.OpCmp, ir.OpDiv, ir.OpFMA, ir.OpSqrt)
}

func legalized(t *testing.T, f *ir.Func, native func(*ir.Op) bool) *ir.Func {
	t.Helper()
	f = f.Clone()
	if err := legal.Legalize(f, native); err != nil {
		t.Fatal(err)
	}
	if err := ir.Verify(f); err != nil {
		t.Fatalf("%s: %v", f.Name, err)
	}
	for op := range f.All() {
		if !promised(op, native) {
			t.Fatalf("%s: %v on %v remains", f.Name, op.Code, ir.TypesOf(op.Args))
		}
	}
	return f
}

func call(t *testing.T, f *ir.Func, args ...[]uint64) [][]uint64 {
	t.Helper()
	results, err := interp.Call(t.Context(), f, args, nil, interp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func same(k ir.Kind, x, y uint64) bool {
	return x == y || k.IsFloat() && math.IsNaN(scalar.ToFloat(k, x)) && math.IsNaN(scalar.ToFloat(k, y))
}

// keepsMeaning checks that f gives the same bits for every back end as it does as written.
func keepsMeaning(t *testing.T, f *ir.Func, args ...[]uint64) {
	t.Helper()
	want := call(t, f, args...)
	for _, backEnd := range backEnds {
		for n, got := range call(t, legalized(t, f, backEnd.native), args...) {
			for i := range got {
				if !same(f.Body.Yields[n].Type.Elem, got[i], want[n][i]) {
					t.Errorf("%s for %s: result %d of (%#x, %#x) is %#x, want %#x",
						f.Name, backEnd.name, n, args[0][i], args[len(args)-1][i], got[i], want[n][i])
					return
				}
			}
		}
	}
}

// function builds a function of tiles of one type.
func function(name string, t ir.Type, arity int, body func(b *ir.Builder, x []*ir.Value) []*ir.Value) *ir.Func {
	f := ir.NewFunc(name)
	for range arity {
		f.AddParam("", t)
	}
	f.Body.Yields = body(ir.NewBuilder(f), slices.Clone(f.Body.Params))
	return f
}

func edges(k ir.Kind) []uint64 {
	var list []uint64
	if k.IsInt() {
		for _, n := range []int64{0, 1, 2, 3, 7, 8, 10, 16, 31, 32, 63, 64, 641, 1<<24 + 1, 1 << (k.Bits() - 1), 1<<(k.Bits()-1) - 1} {
			list = append(list, k.Wrap(uint64(n)), k.Wrap(uint64(-n)))
		}
		return list
	}
	for _, x := range []float64{0, 1e-320, 1e-42, 0.3, 0.5, 0.7, 1, 1.5, 2.5, 127.5, 256, 1<<23 - 0.5, 1<<52 - 0.5, 1e38, math.Inf(1), math.NaN()} {
		list = append(list, scalar.FromFloat(k, x), scalar.FromFloat(k, -x))
	}
	return list
}

// samples returns edges, random bits, and numbers that have a few ones followed by a run, which lie at or next to ties.
func samples(k ir.Kind, n int) []uint64 {
	random, list := rand.New(rand.NewPCG(uint64(k), uint64(n))), edges(k)
	for len(list) < n {
		x := random.Uint64()
		if k.IsInt() {
			x = uint64(k.Signed(x) >> random.IntN(k.Bits()))
		} else if random.IntN(4) > 0 {
			x = scalar.FromFloat(k, math.Ldexp(random.NormFloat64(), random.IntN(100)-30))
		}
		if run := random.IntN(k.Bits()); random.IntN(2) == 0 {
			x = x>>run<<run + uint64(random.IntN(3)-1)
		}
		list = append(list, k.Wrap(x))
	}
	return list
}

func kinds() []ir.Kind {
	var all []ir.Kind
	for k := ir.I1; k <= ir.F64; k++ {
		all = append(all, k)
	}
	return all
}

// candidates returns every form of arithmetic and comparison that is defined on the first of args.
func candidates(args []*ir.Value) []*ir.Op {
	var ops []*ir.Op
	add := func(code ir.Code, attr ir.Attr, result ir.Type) {
		for arity := range args {
			if op := (&ir.Op{Code: code, Attr: attr, Args: slices.Clone(args[:arity+1]), Results: []*ir.Value{{Type: result}}}); ir.Check(op) == nil {
				ops = append(ops, op)
			}
		}
	}
	for code := ir.OpAdd; code < ir.OpMath; code++ {
		add(code, nil, args[0].Type)
	}
	for pred := ir.Eq; pred <= ir.UGe; pred++ {
		add(ir.OpCmp, pred, args[0].Type.WithElem(ir.I1))
	}
	return ops
}

func TestArithmetic(t *testing.T) {
	for _, k := range kinds() {
		x, y := samples(k, 500), samples(k, 501)[1:]
		slices.Reverse(y)
		for _, first := range edges(k) {
			x, y = append(x, slices.Repeat([]uint64{first}, len(edges(k)))...), append(y, edges(k)...)
		}
		keepsMeaning(t, function(k.String(), ir.Tile(k, len(x)), 2, func(b *ir.Builder, args []*ir.Value) (results []*ir.Value) {
			for _, op := range candidates(append(args, args[0])) {
				if ir.OpSDiv <= op.Code && op.Code <= ir.OpURem { // a division by zero gives any value
					op.Args[1] = b.Arith(ir.OpUMax, args[1], b.Int(args[1].Type, 1))
				}
				results = append(results, b.Emit(op, op.Result().Type)...)
			}
			return results
		}), x, y)
	}
}

func TestConstantOperands(t *testing.T) {
	for _, k := range kinds() {
		codes, x := []ir.Code{ir.OpMin, ir.OpMax, ir.OpMinNum, ir.OpMaxNum}, samples(k, 300)
		if k.IsInt() {
			codes = []ir.Code{ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem}
		}
		for _, c := range samples(k, 80) {
			if k.IsInt() && c == 0 {
				continue
			}
			if k.IsInt() { // a reciprocal that is too coarse fails first just below the last multiple
				last := k.Wrap(math.MaxUint64) / c * c
				x[298], x[299] = last-1, last
			}
			keepsMeaning(t, function(fmt.Sprintf("%v with %#x", k, c), ir.Tile(k, len(x)), 1, func(b *ir.Builder, x []*ir.Value) (results []*ir.Value) {
				for _, code := range codes {
					results = append(results, b.Arith(code, x[0], b.Const(x[0].Type, c)))
				}
				return results
			}), x)
		}
	}
}

func conversions(b *ir.Builder, args []*ir.Value) (results []*ir.Value) {
	for code := ir.OpSExt; code <= ir.OpFToU; code++ {
		for _, to := range kinds() {
			for _, flags := range []ir.Flags{0, ir.TowardZero} {
				result := args[0].Type.WithElem(to)
				if op := (&ir.Op{Code: code, Flags: flags, Args: slices.Clone(args), Results: []*ir.Value{{Type: result}}}); ir.Check(op) == nil {
					results = append(results, b.Emit(op, result)...)
				}
			}
		}
	}
	return results
}

// TestConversions takes every input of up to 16 bits. For f32 and f64 it takes every value of a narrow float, every tie
// between two, and the neighbours of both.
func TestConversions(t *testing.T) {
	for _, from := range kinds() {
		var x []uint64
		if from.Bits() <= 16 {
			for bits := range uint64(1) << from.Bits() {
				x = append(x, bits)
			}
		} else {
			x = samples(from, 1<<13)
		}
		for chunk := range slices.Chunk(x, 1<<12) {
			keepsMeaning(t, function("from "+from.String(), ir.Tile(from, len(chunk)), 1, conversions), chunk)
		}
	}
	for _, from := range []ir.Kind{ir.F32, ir.F64} {
		for to := ir.F8E4M3; to <= ir.BF16; to++ {
			for chunk := range slices.Chunk(aroundTies(from, to), 1<<12) {
				keepsMeaning(t, function(fmt.Sprint(from, " to ", to), ir.Tile(from, len(chunk)), 1, func(b *ir.Builder, x []*ir.Value) []*ir.Value {
					toward := b.Emit(&ir.Op{Code: ir.OpFConvert, Flags: ir.TowardZero, Args: x}, x[0].Type.WithElem(to))
					return append(toward, b.Convert(ir.OpFConvert, x[0], to))
				}), chunk)
			}
		}
	}
}

func aroundTies(from, to ir.Kind) (list []uint64) {
	for bits := range uint64(1)<<(to.Bits()-1) - 1 {
		x, next := scalar.ToFloat(to, bits), scalar.ToFloat(to, bits+1)
		if !(next <= math.MaxFloat32) {
			next = 2*x - scalar.ToFloat(to, bits-1)
		}
		for _, center := range []float64{x, (x + next) / 2} {
			wide := scalar.FromFloat(from, center*float64(1-2*int(bits/2%2)))
			list = append(list, from.Wrap(wide-1), wide, from.Wrap(wide+1))
		}
	}
	return list
}

func TestCombiners(t *testing.T) {
	for _, k := range kinds() {
		x := samples(k, 96)
		keepsMeaning(t, function("reductions of "+k.String(), ir.Tile(k, 32, 3), 1, func(b *ir.Builder, x []*ir.Value) (results []*ir.Value) {
			for _, op := range candidates([]*ir.Value{x[0], x[0]}) {
				if op.Code.Commutes() {
					results = append(results, b.Reduce(op.Code, x[0], 1))
				}
			}
			return append(results, b.Combine(ir.OpScan, ir.Reverse, 1, []*ir.Value{x[0], b.Iota(x[0].Type.Shape, 1)}, func(p, q []*ir.Value) []*ir.Value {
				return []*ir.Value{b.Arith(ir.OpAdd, p[0], b.Arith(ir.OpAbs, q[0])), b.Select(b.Cmp(ir.Gt, p[0], q[0]), p[1], q[1])}
			})...)
		}), x)
	}
}

func TestDotIntoF16(t *testing.T) {
	x := make([]uint64, 16)
	for i := range x {
		x[i] = scalar.FromFloat(ir.F16, float64(3*i-20))
	}
	keepsMeaning(t, function("dot", ir.Tile(ir.F16, 4, 4), 1, func(b *ir.Builder, x []*ir.Value) []*ir.Value {
		return []*ir.Value{b.Dot(x[0], x[0], x[0], 0)}
	}), x)
}

func TestDivisionByReciprocal(t *testing.T) {
	x, y := samples(ir.F32, 4000), samples(ir.F32, 4001)[1:]
	slices.Reverse(y)
	for _, first := range edges(ir.F32) {
		x, y = append(x, slices.Repeat([]uint64{first}, len(edges(ir.F32)))...), append(y, edges(ir.F32)...)
	}
	f := function("div", ir.Tile(ir.F32, len(x)), 2, func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		return []*ir.Value{b.Flagged(ir.OpDiv, ir.Approx, args...)}
	})
	expanded := legalized(t, f, func(*ir.Op) bool { return true })
	if expanded.Body.Yields[0].Is(ir.OpDiv) {
		t.Fatal("the division remains")
	}
	want := call(t, f, x, y)[0]
	for i, got := range call(t, expanded, x, y)[0] {
		if ulps := int64(got) - int64(want[i]); !same(ir.F32, got, want[i]) && (ulps < -1 || ulps > 1) {
			t.Errorf("%#x / %#x is %#x, want %#x", x[i], y[i], got, want[i])
		}
	}
}
