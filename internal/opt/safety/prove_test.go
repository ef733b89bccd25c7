package safety_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/report"
	"github.com/tilego/tilego/internal/opt/safety"
	"github.com/tilego/tilego/internal/opt/safety/guard"
)

var seeds = flag.Uint64("seeds", 600, "how many random kernels to prove")

// indexer makes a kernel with one load, at a random index under random conditions.
type indexer struct {
	*ir.Builder
	random *rand.Rand
	shape  ir.Shape
	pool   []*ir.Value // i32 scalars and tiles
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomLoad(r *rand.Rand) *ir.Func {
	f := ir.NewFunc("load")
	g := &indexer{Builder: ir.NewBuilder(f), random: r, shape: ir.ShapeOf(3, 4)}
	if r.IntN(8) == 0 {
		g.shape = ir.ShapeOf(19, 14) // more than one piece
	}
	p := f.AddParam("p", ir.PointerTo(ir.I16))
	g.pool = []*ir.Value{f.AddParam("a", i32), f.AddParam("b", i32), f.AddParam("c", i32), g.Value(ir.OpProgramID, i32, ir.Axis(0))}
	line := g.Iota(ir.ShapeOf(g.shape.Dim(0)), 0)
	g.pool = append(g.pool, g.Iota(g.shape, 1), g.Broadcast(g.Reshape(line, g.shape.WithDim(1, 1)), g.shape))
	g.nest(g.Broadcast(p, g.shape), r.IntN(3))
	return f
}

func (g *indexer) leaf(tile bool) *ir.Value {
	v := pick(g.random, g.pool...)
	if g.random.IntN(4) == 0 || v.Type.IsTile() && !tile {
		v = g.Int(i32, pick[int64](g.random, 0, 1, 2, 3, 4, 4, 8, -1, -3, 1<<30))
	}
	if tile {
		return g.Broadcast(v, g.shape)
	}
	return v
}

func (g *indexer) integer(tile bool, depth int) (v *ir.Value) {
	if depth == 0 || g.random.IntN(5) == 0 {
		return g.leaf(tile)
	}
	x, y := g.integer(tile, depth-1), g.integer(tile, g.random.IntN(depth))
	switch g.random.IntN(16) {
	case 0:
		v = g.Select(g.condition(tile), x, y)
	case 1:
		v = g.Convert(pick(g.random, ir.OpSExt, ir.OpZExt), g.Convert(ir.OpNarrow, x, ir.I8), ir.I32)
	case 2, 3, 4:
		v = g.Arith(pick(g.random, ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpShl, ir.OpLShr, ir.OpAShr, ir.OpUDiv, ir.OpURem, ir.OpUMin, ir.OpUMax), x, y)
	case 5, 6, 7:
		v = g.Arith(pick(g.random, ir.OpSDiv, ir.OpSRem, ir.OpSMin, ir.OpSMax), x, y)
	default:
		v = g.Arith(pick(g.random, ir.OpAdd, ir.OpAdd, ir.OpMul, ir.OpSub), x, y)
	}
	g.pool = append(g.pool, v, v)
	return v
}

func (g *indexer) condition(tile bool) *ir.Value {
	switch g.random.IntN(8) {
	case 0, 1:
		return g.Arith(pick(g.random, ir.OpAnd, ir.OpAnd, ir.OpOr), g.condition(tile), g.condition(tile))
	case 2:
		return g.Not(g.condition(tile))
	}
	return g.Cmp(pick(g.random, ir.Lt, ir.Lt, ir.Pred(g.random.IntN(int(ir.UGe)+1))), g.leaf(tile), g.integer(tile, g.random.IntN(2)))
}

func (g *indexer) moved(p, by *ir.Value) *ir.Value {
	if g.random.IntN(3) == 0 {
		by = g.Convert(pick(g.random, ir.OpSExt, ir.OpSExt, ir.OpZExt), by, ir.I64)
	}
	return g.Arith(ir.OpAddPtr, p, g.Broadcast(by, g.shape))
}

// nest puts the load inside loops and ifs, or after them.
func (g *indexer) nest(p *ir.Value, depth int) {
	if depth == 0 {
		p = g.moved(p, g.integer(true, 3))
		g.Load(p, pick(g.random, nil, g.condition(true), g.condition(true)), nil)
		return
	}
	switch outer, after := slices.Clip(g.pool), g.random.IntN(4) == 0; g.random.IntN(4) {
	case 0:
		g.If(g.condition(false), func() []*ir.Value {
			if after {
				g.Do(ir.OpExit, nil)
			} else {
				g.nest(p, depth-1)
			}
			return nil
		}, nil)
		g.pool = outer
		if after {
			g.nest(p, depth-1)
		}
	default:
		step := pick(g.random, g.Int(i32, 1), g.Int(i32, 4), g.leaf(false))
		results := g.For(g.integer(false, 1), g.integer(false, 1), step, []*ir.Value{p, g.leaf(false)}, func(i *ir.Value, carried []*ir.Value) []*ir.Value {
			g.pool = append(g.pool, i, i, carried[1])
			if !after {
				g.nest(carried[0], depth-1)
			}
			return []*ir.Value{g.moved(carried[0], g.leaf(false)), g.Arith(ir.OpAdd, carried[1], g.leaf(false))}
		})
		g.pool = append(outer, results[1])
		if after {
			g.nest(results[0], depth-1)
		}
	}
}

// trial is one launch of a random load, whose pointer is in the middle of some memory.
type trial struct {
	f    *ir.Func
	grid [3]int
	args []uint64
}

// run returns the span of the addresses that f loads from. A launch that takes too long ends with an error.
func (l trial) run(t *testing.T, f *ir.Func, room memory.Buffer, more ...uint64) (start, end uint64, err error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	start, values := math.MaxUint64, 0
	err = interp.Run(ctx, f, l.grid, slices.Concat(l.args, more), memory.Map{room}, interp.Options{
		OnAccess: func(_ *ir.Op, _ int, address uint64) { start, end = min(start, address), max(end, address+2) },
		OnValue: func(*ir.Value, []uint64) {
			values++
			if values == 20000 {
				cancel()
			}
		},
	})
	return start, end, err
}

// TestProofsAndChecksAreExact gives a random load just the buffer that it needs, and one that is an element short at
// either end. The interpreter says what it needs.
func TestProofsAndChecksAreExact(t *testing.T) {
	room := memory.Buffer{Data: make([]byte, 1<<20)}
	first, last := room.Address(), room.Address()+uint64(len(room.Data))
	launches, proved := 0, 0
	for seed := range *seeds {
		r := rand.New(rand.NewPCG(seed, 0))
		l := trial{f: randomLoad(r)}
		// Tiles divide by zero in a defined way only after this.
		defined := l.f.Clone()
		before := safety.Prepare(defined, safety.Config{Rules: safety.Default}).Guard
		checked, trusting := l.f.Clone(), l.f.Clone()
		safety.Prepare(trusting, safety.Config{Rules: safety.Default}).Apply(slices.Repeat([]bool{true}, len(before.Claims)))
		provable := !slices.ContainsFunc(slices.Collect(trusting.All()), func(op *ir.Op) bool { return op.Code == ir.OpAssert })
		pointers := safety.Prepare(checked, safety.Config{Rules: safety.Default}).Apply(make([]bool, len(before.Claims)))
		if err := ir.Verify(checked); err != nil || len(pointers) != 1 {
			t.Fatalf("seed %d: %v, with buffers for %v", seed, err, pointers)
		}
		for range 4 {
			l.grid, l.args = [3]int{1 + r.IntN(3), 1, 1}, []uint64{(first + last) / 2}
			for range 3 {
				huge := pick[int64](r, math.MaxInt32, math.MinInt32, 1<<30, 1<<16)
				l.args = append(l.args, ir.I32.Wrap(uint64(pick(r, r.Int64N(12), r.Int64N(12), r.Int64N(40)-20, huge))))
			}
			holds := func(start, end uint64) (all bool, err error) {
				claims, err := before.Run(&guard.Room{Args: slices.Concat(l.args, []uint64{uint64(l.grid[0]), 1, 1, start, end})})
				return provable && !slices.Contains(claims, false), err
			}
			start, end, err := l.run(t, defined, room)
			if _, refused := holds(first, last); refused != nil || errors.Is(err, context.Canceled) || err == nil && end == 0 {
				continue
			}
			short := [][2]uint64{{first, last}}
			if err == nil {
				short = [][2]uint64{{start + 2, last}, {first, end - 2}}
				launches++
				if all, _ := holds(start, end); all {
					proved++
				}
				if _, _, err := l.run(t, checked, room, start, end); err != nil && !errors.Is(err, context.Canceled) {
					t.Fatalf("seed %d, %v: %v\n%s", seed, l, err, ir.Print(checked))
				}
			}
			for _, b := range short {
				from, to, err := l.run(t, checked, room, b[0], b[1])
				_, reported := errors.AsType[*report.Failure](err)
				if all, _ := holds(b[0], b[1]); all || !reported && !errors.Is(err, context.Canceled) || from < b[0] || to > b[1] {
					t.Fatalf("seed %d, %v: for the buffer %v the proof gives %t, and the check %v\n%s", seed, l, b, all, err, ir.Print(l.f))
				}
			}
		}
	}
	t.Logf("%d of %d launches were proved with no room to spare", proved, launches)
	if 4*proved < launches {
		t.Error("that is too few")
	}
}

func (l trial) String() string { return fmt.Sprintf("grid %v, arguments %v", l.grid, l.args) }
