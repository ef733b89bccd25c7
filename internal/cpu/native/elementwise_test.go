package native_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// signature is an elementwise op with its kinds.
type signature struct {
	code   ir.Code
	attr   ir.Attr
	args   []ir.Kind
	result ir.Kind
}

func (s signature) String() string {
	return fmt.Sprintf("%v %v %v %v", s.code, s.attr, s.args, s.result)
}

func (s signature) op() *ir.Op {
	op := &ir.Op{Code: s.code, Attr: s.attr, Results: []*ir.Value{{Type: ir.Scalar(s.result)}}}
	for _, kind := range s.args {
		op.Args = append(op.Args, &ir.Value{Type: ir.Scalar(kind)})
	}
	return op
}

// signatures returns every well-typed elementwise op on numbers that the instruction set calls native.
func signatures(isa *vec.ISA) (all []signature) {
	add := func(s signature) {
		if ir.Check(s.op()) == nil && isa.Native(s.op()) {
			all = append(all, s)
		}
	}
	for _, kind := range allKinds {
		for code := ir.OpAdd; code < ir.OpMath; code++ {
			for count := 1; count <= 3; count++ {
				add(signature{code, nil, slices.Repeat([]ir.Kind{kind}, count), kind})
			}
		}
		for pred := ir.Eq; pred <= ir.UGe; pred++ {
			add(signature{ir.OpCmp, pred, []ir.Kind{kind, kind}, ir.I1})
		}
		add(signature{ir.OpSelect, nil, []ir.Kind{ir.I1, kind, kind}, kind})
		for code := ir.OpSExt; code <= ir.OpBitcast; code++ {
			for _, to := range allKinds {
				add(signature{code, nil, []ir.Kind{kind}, to})
			}
		}
	}
	return all
}

// operandsOf returns n operands for each argument: every pair of edges in the last two, and then random values.
func operandsOf(rng *rand.Rand, s signature) (operands []array, n int) {
	n = 64
	for _, kind := range s.args[max(len(s.args)-2, 0):] {
		n *= len(edges(kind))
	}
	n = (n/64 + 128) &^ 15
	period := 1
	for _, kind := range slices.Backward(s.args) {
		values := edges(kind)
		operands = slices.Insert(operands, 0, newArray(kind, n, func(i int) uint64 {
			if i >= n-112 || period > n-128 {
				return random(rng, kind)
			}
			return values[i/period%len(values)]
		}))
		period *= len(values)
	}
	return operands, n
}

// A source turns the load of an operand into what the op is given, and says what element i then is.
type source func(k *kernel, a array, shape ir.Shape, i *ir.Value) (*ir.Value, func(i int) uint64)

func loaded(k *kernel, a array, shape ir.Shape, i *ir.Value) (*ir.Value, func(int) uint64) {
	return k.read(a, shape, i), a.at
}

func inRegister(k *kernel, a array, shape ir.Shape, i *ir.Value) (*ir.Value, func(int) uint64) {
	x := k.read(a, shape, i)
	k.Store(vec.Address{Base: k.Scratch()}, k.Int(i32, 0), nil) // keeps the load from folding into its use
	return x, a.at
}

func broadcast(k *kernel, a array, shape ir.Shape, i *ir.Value) (*ir.Value, func(int) uint64) {
	return k.Broadcast(k.read(a, ir.Shape{}, i), shape), func(i int) uint64 { return a.at(i - i%shape.Size()) }
}

func constant(bits uint64) source {
	return func(k *kernel, a array, shape ir.Shape, _ *ir.Value) (*ir.Value, func(int) uint64) {
		return k.Const(ir.Type{Elem: a.kind, Shape: shape}, bits), func(int) uint64 { return bits }
	}
}

// sourcesFor returns the ways in which to give an op its operands, each of which may select other instructions.
func sourcesFor(rng *rand.Rand, s signature) [][]source {
	ways := [][]source{slices.Repeat([]source{loaded}, len(s.args)), slices.Repeat([]source{inRegister}, len(s.args))}
	for i, kind := range s.args {
		values := edges(kind)
		for _, special := range []source{broadcast, constant(values[0]), constant(values[1]), constant(values[rng.IntN(len(values))])} {
			way := slices.Repeat([]source{inRegister}, len(s.args))
			way[i] = special
			ways = append(ways, way)
		}
	}
	return ways
}

func TestElementwise(t *testing.T) {
	eachISA(t, func(t *testing.T, isa *vec.ISA) {
		rng := rand.New(rand.NewPCG(1, 2))
		for _, s := range signatures(isa) {
			operands, n := operandsOf(rng, s)
			for way, sources := range sourcesFor(rng, s) {
				for _, shape := range []ir.Shape{{}, ir.ShapeOf(isa.Lanes)} {
					if err := checkOp(t, newKernel(isa), s, shape, operands, sources, n); err != nil {
						t.Errorf("%v on shape %v, operands given in way %d: %v", s, shape, way, err)
					}
				}
			}
		}
	})
}

func checkOp(t *testing.T, k *kernel, s signature, shape ir.Shape, operands []array, sources []source, n int) error {
	out := zeros(s.result, n)
	elements := make([]func(int) uint64, len(operands))
	k.each(n, shape.Size(), func(i *ir.Value) {
		args := make([]*ir.Value, len(operands))
		for j, a := range operands {
			args[j], elements[j] = sources[j](k, a, shape, i)
		}
		k.write(out, i, k.Value(s.code, ir.Type{Elem: s.result, Shape: shape}, s.attr, args...))
	})
	k.run(t, 1)
	reference := scalar.Func(s.op())
	for i := range n {
		var x [3]uint64
		for j, element := range elements {
			x[j] = element(i)
		}
		if want := reference(x[0], x[1], x[2]); !same(s.result, out.at(i), want) && (s.code < ir.OpSDiv || s.code > ir.OpURem || x[1] != 0) {
			return fmt.Errorf("%#x gives %#x, want %#x", x[:len(operands)], out.at(i), want)
		}
	}
	return nil
}
