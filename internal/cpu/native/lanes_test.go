package native_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// expectations collects values of one kernel with what each lane of them must be.
type expectations struct {
	*kernel
	checks []func(t *testing.T)
}

func (e *expectations) expect(x *ir.Value, want func(lane int) uint64, what ...any) {
	kind, lanes := x.Type.Elem, x.Type.Shape.Size()
	out := zeros(kind, lanes)
	e.write(out, nil, x)
	e.checks = append(e.checks, func(t *testing.T) {
		for lane := range lanes {
			if got, want := out.at(lane), kind.Wrap(want(lane)); got != want {
				t.Errorf("%v %v has %#x in lane %d, want %#x", what, kind, got, lane, want)
				return
			}
		}
	})
}

func (e *expectations) check(t *testing.T) {
	e.run(t, 1)
	for _, check := range e.checks {
		check(t)
	}
}

// eachKind runs one kernel for each instruction set and each of the kinds.
func eachKind(t *testing.T, kinds []ir.Kind, build func(e *expectations, rng *rand.Rand, kind ir.Kind)) {
	eachISA(t, func(t *testing.T, isa *vec.ISA) {
		for _, kind := range kinds {
			e := &expectations{kernel: newKernel(isa)}
			build(e, rand.New(rand.NewPCG(uint64(kind), 0)), kind)
			e.check(t)
		}
	})
}

// shuffles returns the regular patterns, for which there are special instructions, and some random ones.
func shuffles(rng *rand.Rand, n int) (all [][]int) {
	add := func(source func(i int) int) {
		lanes := make([]int, n)
		for i := range lanes {
			lanes[i] = source(i) % (2 * n)
		}
		all = append(all, lanes)
	}
	for by := range 2 * n {
		add(func(int) int { return by })
		add(func(i int) int { return i + by })
		add(func(i int) int { return (i + by) % n })
		add(func(i int) int { return i ^ by })
		add(func(i int) int { return i + (i+by)%2*n })
	}
	for group := 1; group < n; group *= 2 {
		for block := 2 * group; block <= n; block *= 2 {
			for side := range 2 {
				add(func(i int) int { return i&^(block-1) + i%block/group/2*group + side*block/2 + i%group + i/group%2*n })
				add(func(i int) int { return i&^(2*group-1) + side*group + i%group + i/group%2*n })
				add(func(i int) int { return (2*(i/group)+side)*group + i%group })
			}
			for range 4 {
				picks, split := rng.Perm(2*n), rng.IntN(2)
				add(func(i int) int {
					return i&^(block-1) + picks[i%block/group]*group%block + i%group + i%block*2/block*n*split
				})
			}
		}
	}
	for range 20 {
		add(func(int) int { return rng.IntN(2 * n) })
	}
	return all
}

func TestShuffle(t *testing.T) {
	eachKind(t, []ir.Kind{ir.I1, ir.I8, ir.F16, ir.F32, ir.I64}, func(e *expectations, rng *rand.Rand, kind ir.Kind) {
		n := e.ISA.Lanes
		a := newArray(kind, 2*n, func(int) uint64 { return rng.Uint64() })
		x, y := e.read(a, e.Shape, nil), e.read(a, e.Shape, e.Int(i64, int64(n)))
		for _, lanes := range shuffles(rng, n) {
			source := func(lane int) int { return lanes[lane] }
			e.expect(e.Shuffle(x, y, source), func(lane int) uint64 { return a.at(lanes[lane]) }, "x, y", lanes)
			e.expect(e.Shuffle(y, x, source), func(lane int) uint64 { return a.at(lanes[lane] ^ n) }, "y, x", lanes)
			e.expect(e.Shuffle(x, nil, source), func(lane int) uint64 { return a.at(lanes[lane] % n) }, "x, x", lanes)
		}
	})
}

func TestSingleLanes(t *testing.T) {
	eachKind(t, allKinds, func(e *expectations, rng *rand.Rand, kind ir.Kind) {
		n := e.ISA.Lanes
		a, order := randomArray(rng, kind, n+1), rng.Perm(n)
		x, other := e.read(a, e.Shape, nil), e.read(a, ir.Shape{}, e.Int(i64, int64(n)))
		for at := range n {
			e.expect(e.Extract(x, at), func(int) uint64 { return a.at(at) }, "extract", at)
			e.expect(e.Insert(x, other, at), func(lane int) uint64 {
				if lane == at {
					return a.at(n)
				}
				return a.at(lane)
			}, "insert", at)
		}
		indices := newArray(ir.I32, n, func(i int) uint64 { return uint64(order[i]) })
		e.expect(e.Permute(x, e.read(indices, e.Shape, nil)), func(lane int) uint64 { return a.at(order[lane]) }, "permute")
		e.expect(e.Table(kind, a.at), a.at, "table")
	})
}

func TestMasks(t *testing.T) {
	eachKind(t, []ir.Kind{ir.I32, ir.I64}, func(e *expectations, _ *rand.Rand, kind ir.Kind) {
		n := int64(e.ISA.Lanes)
		for _, bits := range slices.Concat(edges(kind), []uint64{uint64(n - 1), uint64(n), uint64(n + 1)}) {
			count := min(max(kind.Signed(bits), 0), n)
			loaded := e.read(newArray(kind, 1, func(int) uint64 { return bits }), ir.Shape{}, nil)
			compared := e.Cmp(ir.Lt, e.Convert(ir.OpSExt, e.Iota(e.Shape, 0), kind), e.Splat(loaded))
			for way, mask := range []*ir.Value{e.FirstLanes(loaded), e.FirstLanes(e.Const(loaded.Type, bits)), compared} {
				e.expect(e.MaskBits(mask), func(int) uint64 { return 1<<count - 1 }, "bits", way, bits)
				e.expect(e.Any(mask), func(int) uint64 { return uint64(min(count, 1)) }, "any", way, bits)
				e.expect(e.All(mask), func(int) uint64 { return uint64(count / n) }, "all", way, bits)
			}
		}
	})
}

func TestIntegerDots(t *testing.T) {
	eachKind(t, []ir.Kind{ir.I8, ir.I16}, func(e *expectations, rng *rand.Rand, part ir.Kind) {
		dot, most := vec.DotPairs, uint64(0xffffffff)
		switch {
		case part == ir.I16:
		case e.ISA.DotBytes:
			dot = vec.DotBytes
		case e.ISA.DotQuads:
			dot = vec.DotQuads
		case e.ISA.DotSmallQuads:
			dot, most = vec.DotSmallQuads, 0x7f7f8080
		default:
			return
		}
		for round := range 20 {
			var in [3]array
			for i, bits := range []uint64{0xffffffff, most, 0xffffffff} {
				in[i] = newArray(ir.I32, e.ISA.Lanes, func(int) uint64 {
					return bits & []uint64{0x80008000, 0x80808080, 0x7fff7fff, rng.Uint64()}[rng.IntN(4)]
				})
			}
			var args [3]*ir.Value
			var elements [3]func(int) uint64
			for i, from := range []source{inRegister, []source{loaded, broadcast}[round%2], []source{loaded, broadcast}[round/2%2]} {
				args[i], elements[i] = from(e.kernel, in[i], e.Shape, nil)
			}
			e.expect(e.Intrinsic(dot, args[0].Type, args[:]...), func(lane int) uint64 {
				sum := elements[0](lane)
				for shift := 0; shift < 32; shift += part.Bits() {
					x := part.Wrap(elements[1](lane) >> shift)
					if dot == vec.DotPairs || dot == vec.DotBytes {
						x = uint64(part.Signed(x))
					}
					sum += x * uint64(part.Signed(part.Wrap(elements[2](lane)>>shift)))
				}
				return sum
			}, "dot of", part)
		}
	})
}

func TestScale(t *testing.T) {
	eachKind(t, floatKinds, func(e *expectations, rng *rand.Rand, kind ir.Kind) {
		for _, n := range []int{0, 1, -127, -149, 128, -1074, 1024} {
			if !e.ISA.Scales {
				return
			}
			x := newArray(kind, e.ISA.Lanes, func(int) uint64 { return scalar.FromFloat(kind, rng.NormFloat64()) })
			e.expect(e.Scale(e.read(x, e.Shape, nil), e.Const(e.Vector(kind), scalar.FromFloat(kind, float64(n)))), func(lane int) uint64 {
				return scalar.FromFloat(kind, math.Ldexp(scalar.ToFloat(kind, x.at(lane)), n))
			}, "scale by", n)
		}
	})
}
