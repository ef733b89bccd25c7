// Package gosrc compiles kernels written in Go to tile IR.
//
// Loading parses the files and type-checks what the kernels can reach. Building then runs a kernel's syntax tree once
// for a binding, as an interpreter whose numbers are IR values:
//
//	half := d / 2                   // d is 128, so this folds to 64
//	x := t.Tiles(half).Load(i)      // emits a view and a viewload of shape [64]
//
// Each of these packages imports only those above it:
//
//	load       files, packages, types, and the Go that a kernel cannot use
//	sym        the state of a build: values, variables, run-time branches and loops, mistakes
//	intrinsic  the functions of package tl that have no body
//	eval       Go's statements, expressions and calls
package gosrc
