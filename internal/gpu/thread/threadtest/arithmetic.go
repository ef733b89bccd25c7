package threadtest

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

const (
	numEdges  = 16
	subnormal = 3 // as bits
)

// edge returns one of the elements of kind k at which instructions tend to differ.
func edge(k ir.Kind, i int) uint64 {
	if k.IsFloat() {
		tiny := scalar.ToFloat(k, subnormal)
		return scalar.FromFloat(k, [numEdges]float64{
			0, math.Copysign(0, -1), 1, -1.5, 2.5, 0.3, -7.7, 449, 65519, 3e9, -1e19, 1e38, tiny, math.Inf(1), math.Inf(-1), math.NaN(),
		}[i])
	}
	top := int64(1) << (k.Bits() - 1)
	return k.Wrap(uint64([numEdges]int64{0, 1, -1, 2, 7, -9, 31, 32, 33, 63, 64, 1<<32 + 1, 0x123456789ABCDEF, top, top - 1, top + 1}[i]))
}

// operandOf says which edge a thread takes for each operand: threads cover all pairs.
func operandOf(thread, operand int) int {
	return [...]int{thread, thread / numEdges, thread + thread/numEdges}[operand] % numEdges
}

// Arithmetic applies every elementwise op that t has to all pairs of edge values, in registers and as constants.
func Arithmetic(t *target.Target) Sample {
	const threads = numEdges * numEdges
	a := &answers{Builder: New(threads/t.WarpSize, 0, "edges", "out"), lanes: t.WarpSize}
	var input []byte
	var operands [ir.Ptr][3]*ir.Value
	for k := ir.I1; k <= ir.F64; k++ {
		for i := range operands[k] {
			x := a.LoadGlobal(0, max(k, ir.I8), 1, a.At(0, a.With(ir.OpMul, a.Thread, 8), len(input)), nil)[0]
			operands[k][i] = a.Convert(ir.OpNarrow, x, k)
			for thread := range threads {
				input = binary.LittleEndian.AppendUint64(input, edge(k, operandOf(thread, i)))
			}
		}
	}
	for _, form := range forms() {
		for from := ir.I1; from <= ir.F64; from++ {
			for to := ir.I1; to <= ir.F64; to++ {
				for count := 1; count <= 3; count++ {
					op := form
					op.Args, op.Results = append([]*ir.Value{}, operands[from][:count]...), []*ir.Value{{Type: ir.Scalar(to)}}
					if t.Arithmetic.NoFloat64 && (from == ir.F64 || to == ir.F64) && op.Code != ir.OpSelect {
						continue
					}
					if op.Code == ir.OpSelect {
						op.Args[0] = operands[ir.I1][0]
					}
					if (op.Code != ir.OpMath || count == 1 && from == to) && ir.Check(&op) == nil && t.Native(&op) {
						a.apply(op, t.Flushes(from))
					}
				}
			}
		}
	}
	return a.sample("arithmetic", input)
}

// forms returns each elementwise op with each of its attributes and flags.
func forms() (ops []ir.Op) {
	for code := ir.OpAdd; code <= ir.OpBitcast; code++ {
		ops = append(ops, ir.Op{Code: code}, ir.Op{Code: code, Flags: ir.Approx}, ir.Op{Code: code, Flags: ir.TowardZero})
	}
	for pred := ir.Eq; pred <= ir.UGe; pred++ {
		ops = append(ops, ir.Op{Code: ir.OpCmp, Attr: pred})
	}
	for _, name := range []ir.Text{"exp2", "rsqrt", "log2", "sin", "cos", "tanh", "rcp"} {
		ops = append(ops, ir.Op{Code: ir.OpMath, Attr: name}, ir.Op{Code: ir.OpMath, Attr: name, Flags: ir.Approx})
	}
	return ops
}

// apply emits op as it is, and then with a constant for each operand in turn.
func (a *answers) apply(form ir.Op, flushes bool) {
	const constantEdge = 8
	for constant := -1; constant < len(form.Args); constant++ {
		op := form
		op.Args = append([]*ir.Value{}, form.Args...)
		if constant >= 0 {
			t := op.Args[constant].Type
			op.Args[constant] = a.Const(t, edge(t.Elem, constantEdge))
		}
		result := a.Emit(&op, form.Result().Type)[0]
		f := scalar.Func(&op)
		a.judge(result, func(thread int, got uint64) error {
			var x [3]uint64
			for i, arg := range op.Args {
				x[i] = edge(arg.Type.Elem, operandOf(thread, i))
				if i == constant {
					x[i], _ = arg.Const()
				}
			}
			want := f(x[0], x[1], x[2])
			if flushes && (slices.Contains(x[:], subnormal) || isSubnormal(result.Type.Elem, want)) {
				return nil
			}
			if !acceptable(&op, x, got, want) {
				return fmt.Errorf("%v %v%v of %v %#x to %v is %#x, want %#x", op.Code, op.Attr, op.Flags, ir.TypesOf(op.Args), x, result.Type, got, want)
			}
			return nil
		})
	}
}

func isSubnormal(k ir.Kind, bits uint64) bool {
	size := k.Wrap(bits<<1) >> 1
	return size > 0 && (k == ir.F32 && size < 1<<23 || k == ir.F64 && size < 1<<52)
}

func acceptable(op *ir.Op, x [3]uint64, got, want uint64) bool {
	k := op.Result().Type.Elem
	if got == want || !k.IsFloat() {
		return got == want || ir.OpSDiv <= op.Code && op.Code <= ir.OpURem && x[1] == 0
	}
	have, exact := scalar.ToFloat(k, got), scalar.ToFloat(k, want)
	switch {
	case math.IsNaN(have) && math.IsNaN(exact):
		return true
	case op.Code == ir.OpMath && op.Has(ir.Approx):
		size := math.Abs(scalar.ToFloat(k, x[0]))
		return size > 100 || size < 1e-30 || math.Abs(have-exact) < 1e-3
	}
	return (op.Code == ir.OpMath || op.Has(ir.Approx)) && max(got, want)-min(got, want) <= 2
}
