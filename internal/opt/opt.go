// Package opt holds the passes over tile IR that every back end shares.
//
// [Clean] is the cheap part, which back ends also run on their own dialects. Given
//
//	%a = broadcast %x : i32[64, 64]
//	%b = broadcast %y : i32[64, 64]
//	%c = add %a, %b
//
// it adds the scalars and broadcasts their sum. [Optimize] adds the passes that need package analysis.
//
// After Optimize:
//   - broadcasts come last, each iota is a line, a constant is an op's second argument, and nothing is dead or repeated;
//   - what a loop computes the same in each iteration is outside it;
//   - a loop with a break has an earlier end or is a while, and a loop with a dot is split where a select starts to matter;
//   - products that may fuse have fused, and no other may, so that all devices round alike;
//   - an implied barrier stands between any two accesses of a program that need ordering.
//
// Only fusing changes a result, by rounding less often. Every rule holds when integers wrap, since kernels that hash
// rely on that; the bounds that make index arithmetic provable come from the launch, as hints.
//
// Each pass is a sweep or two. Values keep no lists of uses, and the facts of a value stay true when it moves.
package opt

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

var passes = []ir.Pass{
	{Name: "clean", Run: Clean},
	{Name: "hoist", Run: ifLoops(Hoist, Clean)},
	{Name: "ranges", Run: withFacts(useRanges)},
	{Name: "clean", Run: Clean},
	{Name: "exit", Run: ifLoops(withFacts(shortenLoops), Clean, Hoist)},
	{Name: "version", Run: ifLoops(withFacts(versionBySign))},
	{Name: "split", Run: ifLoops(withFacts(splitLoops), withFacts(useRanges), Clean)},
	{Name: "fuse", Run: fuse},
	{Name: "clean", Run: Clean},
	{Name: "barriers", Run: insertBarriers},
}

func withFacts(run func(*ir.Func, *analysis.Facts)) func(*ir.Func) {
	return func(f *ir.Func) { run(f, analysis.Analyze(f)) }
}

// ifLoops returns a pass that runs the given ones on a function that has a counted loop or a while.
func ifLoops(steps ...func(*ir.Func)) func(*ir.Func) {
	return func(f *ir.Func) {
		for op := range f.All() {
			if op.Code == ir.OpFor || op.Code == ir.OpWhile {
				for _, step := range steps {
					step(f)
				}
				return
			}
		}
	}
}

// Optimize runs every pass on f, in place.
func Optimize(f *ir.Func, watch ir.Watcher) { ir.RunPasses(f, passes, watch) }

// maxSweeps bounds Clean. Each further sweep follows a constant through one more level of loops, which few kernels need.
const maxSweeps = 4

// Clean folds ops, merges equal ones and removes dead ones. It takes any dialect, keeps the order of the ops that stay,
// and keeps legalized code legal.
func Clean(f *ir.Func) {
	for sweep, again := 0, true; again && sweep < maxSweeps; sweep++ {
		again = simplify(f)
		removeDead(f)
	}
}
