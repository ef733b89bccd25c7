package ttir_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

// graph is a function of blocks, each of which stirs a number and branches on it. The last block returns.
type graph [][2]int

// randomGraph branches anywhere forwards, and back only to a dominator, so that each loop has one way in.
func randomGraph(random *rand.Rand) graph {
	g := make(graph, 2+random.IntN(10))
	dominators := make([]uint, len(g)+1)
	for b := range dominators {
		dominators[b] = ^uint(0)
	}
	dominators[0] = 0
	for b := range g {
		dominators[b] |= 1 << b
		for side := range g[b] {
			g[b][side] = b + 1 + random.IntN(min(len(g)-b, 4))
			if back := random.IntN(b + 1); side == 0 && random.IntN(2) == 0 && dominators[b]>>back&1 == 1 {
				g[b][side] = back
			} else {
				dominators[g[b][side]] &= dominators[b]
			}
		}
	}
	return g
}

// A block takes its first branch only while there is fuel, so every run ends.
const fuel = 30

func (g graph) run(x int32) int32 {
	for b, left := 0, fuel; b < len(g); left-- {
		x = x*1664525 + int32(b) + 1013904223
		if x < 0 && left > 1 {
			b = g[b][0]
		} else {
			b = g[b][1]
		}
	}
	return x
}

func (g graph) text(inKernel bool) string {
	var body strings.Builder
	fmt.Fprintf(&body, `%%id = tt.get_program_id x : i32
		%%zero = arith.constant 0 : i32
		%%one = arith.constant 1 : i32
		%%factor = arith.constant 1664525 : i32
		%%fuel = arith.constant %d : i32
		cf.br ^b0(%%id, %%fuel : i32, i32)`, fuel)
	for b, next := range g {
		body.WriteString(strings.NewReplacer("@", fmt.Sprint(b), "ADD", fmt.Sprint(b+1013904223), "YES", fmt.Sprint(next[0]), "NO", fmt.Sprint(next[1])).Replace(`
		^b@(%x@: i32, %f@: i32):
		%c@ = arith.constant ADD : i32
		%m@ = arith.muli %x@, %factor : i32
		%y@ = arith.addi %m@, %c@ : i32
		%g@ = arith.subi %f@, %one : i32
		%negative@ = arith.cmpi slt, %y@, %zero : i32
		%fuelled@ = arith.cmpi sgt, %g@, %zero : i32
		%first@ = arith.andi %negative@, %fuelled@ : i1
		cf.cond_br %first@, ^bYES(%y@, %g@ : i32, i32), ^bNO(%y@, %g@ : i32, i32)`))
	}
	fmt.Fprintf(&body, `
		^b%d(%%x: i32, %%f: i32):
		%%p = tt.addptr %%out, %%id : !tt.ptr<i32>, i32
		tt.store %%p, %%x : !tt.ptr<i32>
		tt.return }`, len(g))
	if inKernel {
		return "tt.func public @k(%out: !tt.ptr<i32>) {" + body.String()
	}
	return `tt.func public @k(%out: !tt.ptr<i32>) { tt.call @f(%out) : (!tt.ptr<i32>) -> () tt.return }
		tt.func private @f(%out: !tt.ptr<i32>) {` + body.String()
}

func TestRandomBranches(t *testing.T) {
	t.Parallel()
	devices := []*tilego.Device{tilegotest.Open(t, "interp")}
	for seed := range uint64(300) {
		g, want := randomGraph(rand.New(rand.NewPCG(seed, 0))), make([]float64, 32)
		for i := range want {
			want[i] = float64(g.run(int32(i)))
		}
		tilegotest.CheckOn(t, devices, load(t, g.text(seed%2 == 0)), tilego.Grid{len(want)}, tilegotest.Zeros[int32](len(want)).Want(want))
		if t.Failed() {
			t.Fatalf("seed %d has the branches %v", seed, g)
		}
	}
}
