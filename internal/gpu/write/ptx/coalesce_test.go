package ptx_test

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/sim"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/ir"
)

// tangle builds random nests of loops and ifs, whose values pass through fences and so try to share registers.
type tangle struct {
	*threadtest.Builder
	random *rand.Rand
}

func (g tangle) pick(pool []*ir.Value, n int) (values []*ir.Value) {
	for range n {
		values = append(values, pool[len(pool)-1-g.random.IntN(1+g.random.IntN(len(pool)))])
	}
	return values
}

// block emits a few ops over pool, and returns n values.
func (g tangle) block(pool []*ir.Value, depth, n int) []*ir.Value {
	for range 1 + g.random.IntN(4) {
		outer, args := slices.Clip(pool), g.pick(pool, 2)
		inner := func(params ...*ir.Value) []*ir.Value { return g.block(append(outer, params...), depth-1, 2) }
		branch := func() []*ir.Value { return inner() }
		switch g.random.IntN(2 + 3*min(depth, 1)) {
		case 0:
			pool = append(outer, g.Arith(ir.OpAdd, g.Linear(args[0], 3, 1), args[1]))
		case 1:
			pool = append(outer, g.GroupFence(args...)...)
		case 2:
			pool = append(outer, g.If(g.Is(ir.Eq, g.With(ir.OpAnd, args[0], 2), 0), branch, branch)...)
		case 3:
			bound := g.With(ir.OpAnd, g.pick(pool, 1)[0], 3)
			pool = append(outer, g.For(g.I32(0), bound, g.I32(1), args, func(i *ir.Value, carried []*ir.Value) []*ir.Value {
				return inner(i, bound, carried[0], carried[1])
			})...)
		case 4:
			pool = append(outer, g.While(append(args, g.I32(g.random.IntN(3))), func(v []*ir.Value) []*ir.Value {
				return slices.Concat([]*ir.Value{g.Is(ir.Lt, v[2], 2)}, inner(v[:2]...), v[2:])
			}, func(v []*ir.Value) []*ir.Value {
				return append(inner(v[:2]...), g.With(ir.OpAdd, v[2], 1))
			})[:2]...)
		}
	}
	return g.pick(pool, n)
}

// execute runs the few instructions that a tangle becomes, and returns what its one store writes.
func execute(t *testing.T, text string) int32 {
	_, body, _ := strings.Cut(text, "%tid.x;\n")
	lines, registers := strings.Split(strings.NewReplacer(",", "", ";", "", "\t", "").Replace(body), "\n"), map[string]int32{}
	for pc := 0; ; pc++ {
		words := strings.Fields(lines[pc])
		value := func(i int) int32 {
			if n, err := strconv.Atoi(words[i]); err == nil {
				return int32(n)
			}
			return registers[words[i]]
		}
		truth := map[bool]int32{true: 1}
		if guard, ok := strings.CutPrefix(words[0], "@"); ok {
			if guard, negated := strings.CutPrefix(guard, "!"); registers[guard] == truth[negated] {
				continue
			}
			words = words[1:]
		}
		switch words[0] {
		case "bra":
			pc = slices.Index(lines, words[1]+":")
		case "mov.b32":
			registers[words[1]] = value(2)
		case "add.s32":
			registers[words[1]] = value(2) + value(3)
		case "mul.lo.s32":
			registers[words[1]] = value(2) * value(3)
		case "and.b32":
			registers[words[1]] = value(2) & value(3)
		case "setp.lt.s32":
			registers[words[1]] = truth[value(2) < value(3)]
		case "setp.eq.s32":
			registers[words[1]] = truth[value(2) == value(3)]
		case "st.global.b32":
			return value(2)
		default:
			if !strings.HasSuffix(words[0], ":") && words[0] != "wgmma.fence.sync.aligned" {
				t.Fatalf("unexpected instruction %s", lines[pc])
			}
		}
	}
}

func TestSharingRegistersKeepsEveryValue(t *testing.T) {
	gpu := parse(t, "sm_90")
	for seed := range uint64(500) {
		g := tangle{threadtest.New(1, 0, "out"), rand.New(rand.NewPCG(seed, 0))}
		hash := g.I32(0)
		for _, v := range g.block(g.GroupFence(g.I32(1), g.I32(6), g.I32(11)), 3, 3) {
			hash = g.Arith(ir.OpAdd, g.With(ir.OpMul, hash, 31), v)
		}
		g.StoreGlobal(0, g.Func.Body.Params[0], nil, hash)
		mem, args := threadtest.Sample{Kernel: g.Kernel, Buffers: [][]byte{make([]byte, 8)}}.Memory()
		if err := sim.Run(t.Context(), g.Kernel, gpu, [3]int{1, 1, 1}, args, mem); err != nil {
			t.Fatal(err)
		}
		text := write(t, g.Kernel, gpu)
		if got, want := execute(t, text), int32(binary.LittleEndian.Uint32(mem[0].Data)); got != want {
			t.Fatalf("seed %d: got %d, want %d from\n%s", seed, got, want, text)
		}
	}
}
