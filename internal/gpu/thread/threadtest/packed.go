package threadtest

import (
	"fmt"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// wordOf returns the word that holds n, or for 16-bit floats n and −2n.
func wordOf(k ir.Kind, n int) int {
	if k == ir.F32 {
		return int(scalar.FromFloat(k, float64(n)))
	}
	return int(scalar.FromFloat(k, float64(n)) | scalar.FromFloat(k, float64(-2*n))<<16)
}

// vectorSums has every lane but the first add to some words of floats of kind k. The sums of two words are fenced.
func vectorSums(t *target.Target, k ir.Kind, words int) Sample {
	a := answersOfWarp(t, 0, "sums", "out")
	cell, terms := a.At(0, a.I32(0), 0), make([]*ir.Value, words)
	for i := range terms {
		terms[i] = a.I32(wordOf(k, i+1))
	}
	a.AtomicVector(ir.Atomic{Update: ir.Add}, k, cell, a.Is(ir.Ne, a.Thread, 0), terms...)
	if t.Fences && words == 2 {
		a.Fence(ir.Acquire, ir.Device)
	}
	a.Barrier()
	for i, sum := range a.LoadGlobal(thread.Volatile, ir.I32, words, cell, nil) {
		a.expect(fmt.Sprint("word ", i), sum, func(int) int { return wordOf(k, (i+1)*(t.WarpSize-1)) })
	}
	return a.sample(fmt.Sprintf("sums.%vx%d", k, words), make([]byte, 4*words))
}

// packedArithmetic works on the parts of words.
func packedArithmetic(t *target.Target) Sample {
	a := answersOfWarp(t, 0, "out")
	picked := a.PickBytes(a.With(ir.OpAdd, a.Thread, 0x33221100), a.I32(0x77665544), [4]int{7, 0, 2, 4})
	a.expect("pickbytes", picked, func(lane int) int { return 0x44220077 | lane<<8 })
	for _, k := range t.Arithmetic.Computed {
		three := a.Const(ir.Scalar(k), scalar.FromFloat(k, 3))
		sums := a.PairedFMA(k, a.I32(wordOf(k, 2)), a.Pack(three, three), a.I32(wordOf(k, 5)))
		a.expect("pairedfma."+k.String(), sums, func(int) int { return wordOf(k, 11) })
	}
	return a.sample("packed")
}
