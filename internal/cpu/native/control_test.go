package native_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/ir"
)

var programs = flag.Int("programs", 150, "how many random programs to run on each instruction set")

// generator makes programs that keep more values alive than there are registers, across nested loops and ifs.
type generator struct {
	*ir.Builder
	rng    *rand.Rand
	types  []ir.Type
	values []*ir.Value
	crowd  int // the most values that a region carries
}

func (g *generator) anyType() ir.Type { return g.types[g.rng.IntN(len(g.types))] }

func (g *generator) pick(t ir.Type) *ir.Value {
	for range 100 {
		if v := g.values[g.rng.IntN(len(g.values))]; v.Type == t {
			return v
		}
	}
	return g.Const(t, random(g.rng, t.Elem))
}

func (g *generator) pickAll(types []ir.Type) (values []*ir.Value) {
	for _, t := range types {
		values = append(values, g.pick(t))
	}
	return values
}

func (g *generator) arithmetic() *ir.Value {
	t := g.anyType()
	x, y := g.pick(t), g.pick(t)
	if g.rng.IntN(5) == 0 {
		y = g.Const(t, random(g.rng, t.Elem))
	}
	codes := []ir.Code{ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpXor, ir.OpUMulHi, ir.OpSMax, ir.OpLShr}
	switch choice := g.rng.IntN(8); {
	case t.Elem == ir.I1 && choice < 6:
		operand := g.anyType().WithShape(t.Shape)
		return g.Cmp(ir.Pred(choice), g.pick(operand), g.pick(operand))
	case t.Elem == ir.I1:
		return g.Arith(ir.OpXor, x, y)
	case choice == 0:
		return g.Select(g.pick(t.WithElem(ir.I1)), x, y)
	case choice == 1:
		return g.Arith(ir.OpAdd, x, g.Broadcast(g.pick(t.Element()), t.Shape))
	case t.Elem.IsFloat() && choice < 5:
		return g.Arith(ir.OpFMA, x, y, g.pick(t))
	case t.Elem.IsFloat() && choice == 5:
		return g.Convert(ir.OpSToF, g.pick(t.WithElem(ir.I32)), t.Elem)
	case t.Elem.IsFloat():
		codes = []ir.Code{ir.OpSub, ir.OpMinNum, ir.OpMaxNum}
	case choice == 2:
		return g.Arith(ir.OpSDiv+ir.Code(g.rng.IntN(4)), x, g.Arith(ir.OpOr, y, g.Int(t, 1)))
	}
	return g.Arith(codes[g.rng.IntN(len(codes))], x, y)
}

// block emits ops, and yields values of the given types: new ones, or its parameters in any order.
func (g *generator) block(depth int, params []*ir.Value, types []ir.Type) []*ir.Value {
	outer := len(g.values)
	g.values = append(g.values, params...)
	for range g.rng.IntN(3 * g.crowd / (depth + 1)) {
		switch {
		case depth < 3 && g.rng.IntN(g.crowd) == 0:
			g.values = append(g.values, g.region(depth+1)...)
		case g.rng.IntN(4*g.crowd) == 0:
			g.Do(ir.OpBarrier, nil) // stands for a poll
		default:
			g.values = append(g.values, g.arithmetic())
		}
	}
	all := g.values
	if len(all) > outer && g.rng.IntN(4) > 0 {
		g.values = all[outer:]
	}
	yields := g.pickAll(types)
	g.values = all[:outer]
	return yields
}

func (g *generator) region(depth int) []*ir.Value {
	types := make([]ir.Type, g.rng.IntN(g.crowd))
	for i := range types {
		types[i] = g.anyType()
	}
	iterations := g.Arith(ir.OpAnd, g.pick(i32), g.Int(i32, 3))
	switch g.rng.IntN(4) {
	case 0:
		branch := func() []*ir.Value { return g.block(depth, nil, types) }
		return g.If(g.pick(ir.Scalar(ir.I1)), branch, branch)
	case 1:
		return g.While(append([]*ir.Value{iterations}, g.pickAll(types)...), func(carried []*ir.Value) []*ir.Value {
			return append([]*ir.Value{g.Cmp(ir.Gt, carried[0], g.Int(i32, 0)), carried[0]}, g.block(depth, carried, types)...)
		}, func(passed []*ir.Value) []*ir.Value {
			return append([]*ir.Value{g.Arith(ir.OpSub, passed[0], g.Int(i32, 1))}, g.block(depth, passed, types)...)
		})
	case 2:
		iterations = g.Int(i32, 3)
	}
	return g.For(g.Int(i32, 0), iterations, g.Int(i32, 1), g.pickAll(types), func(i *ir.Value, carried []*ir.Value) []*ir.Value {
		return g.block(depth, append(carried, i), types)
	})
}

func randomProgram(rng *rand.Rand, lanes int) *ir.Func {
	g := &generator{Builder: ir.NewBuilder(ir.NewFunc("random")), rng: rng, crowd: 4 << rng.IntN(5)}
	for len(g.types) == 0 {
		for _, kind := range []ir.Kind{ir.I1, ir.I8, ir.I32, ir.I64, ir.F32, ir.F64} {
			g.types = append(g.types, ir.Scalar(kind), ir.Tile(kind, lanes))
		}
		g.types = slices.DeleteFunc(g.types, func(ir.Type) bool { return rng.IntN(3) > 0 })
	}
	for range g.crowd {
		g.values = append(g.values, g.Func.AddParam("", g.anyType()), g.Func.AddParam("", i32))
	}
	for range 3 {
		g.values = append(g.values, g.region(1)...)
		g.values = append(g.values, g.arithmetic())
	}
	g.Func.Body.Yields = slices.DeleteFunc(g.values, func(*ir.Value) bool { return rng.IntN(3) == 0 })
	return g.Func
}

func TestRandomPrograms(t *testing.T) {
	eachISA(t, func(t *testing.T, isa *vec.ISA) {
		for seed := range *programs {
			rng := rand.New(rand.NewPCG(uint64(seed), 0))
			checkProgram(t, isa, randomProgram(rng, isa.Lanes), func(_ int, kind ir.Kind) uint64 { return random(rng, kind) })
			if t.Failed() {
				t.Fatalf("with seed %d", seed)
			}
		}
	})
}

// checkProgram compares what f yields with what it does in the interpreter.
func checkProgram(t *testing.T, isa *vec.ISA, f *ir.Func, input func(param int, kind ir.Kind) uint64) {
	k := newKernel(isa)
	var args []*ir.Value
	elements := make([][]uint64, len(f.Body.Params))
	for i, param := range f.Body.Params {
		for range param.Type.Shape.Size() {
			elements[i] = append(elements[i], param.Type.Elem.Wrap(input(i, param.Type.Elem)))
		}
		a := newArray(param.Type.Elem, len(elements[i]), func(j int) uint64 { return elements[i][j] })
		args = append(args, k.read(a, param.Type.Shape, nil))
	}
	var results []array
	for _, v := range k.Inline(f.Body, args, ir.Mapping{}) {
		results = append(results, zeros(v.Type.Elem, v.Type.Shape.Size()))
		k.write(results[len(results)-1], nil, v)
	}
	for op := range k.Func.All() {
		if op.Code == ir.OpBarrier {
			op.Code, op.Attr = ir.OpIntrinsic, vec.Intrinsic{Op: vec.Poll}
		}
	}
	k.runPausing(t)
	want, err := interp.Call(t.Context(), f, elements, nil, interp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range results {
		for lane, bits := range want[i] {
			if !same(got.kind, got.at(lane), bits) {
				t.Errorf("result %d of kind %v has %#x in lane %d, want %#x", i, got.kind, got.at(lane), lane, bits)
				return
			}
		}
	}
}

func TestLoopCounterNeverWraps(t *testing.T) {
	eachISA(t, func(t *testing.T, isa *vec.ISA) {
		for _, counter := range []ir.Type{i32, i64} {
			top := int64(counter.Elem.Wrap(math.MaxUint64) >> 1)
			for _, bounds := range [][3]int64{
				{0, 0, 1}, {5, 3, 1}, {0, 9, 0}, {0, 9, -1}, {-7, 9, 4}, {0, 12, 6}, {top - 3, top, 1}, {top - 9, top, 4}, {top - 9, top, 7},
				{-top - 1, top, top/2 + 1}, {-top - 1, top, top},
			} {
				for known := range 8 {
					b := ir.NewBuilder(ir.NewFunc("count"))
					var args [3]*ir.Value
					for i := range args {
						args[i] = b.Func.AddParam("", counter)
						if known>>i&1 != 0 {
							args[i] = b.Int(counter, bounds[i])
						}
					}
					zero := b.Int(counter, 0)
					b.Block.Yields = b.For(args[0], args[1], args[2], []*ir.Value{zero, zero}, func(i *ir.Value, carried []*ir.Value) []*ir.Value {
						return []*ir.Value{b.Arith(ir.OpAdd, carried[0], b.Int(counter, 1)), i}
					})
					checkProgram(t, isa, b.Func, func(param int, _ ir.Kind) uint64 { return uint64(bounds[param]) })
				}
			}
		}
	})
}
