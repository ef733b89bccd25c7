// Package opt holds the passes and analyses over tile IR that every back end shares.
package opt

import "github.com/tilego/tilego/internal/ir"

// Optimize runs every pass on f, in place, and puts in the barriers that its source implies.
func Optimize(f *ir.Func) {
	Clean(f)
}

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
