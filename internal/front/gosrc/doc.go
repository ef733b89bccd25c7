// Package gosrc compiles kernels written in Go to tile IR.
//
// Loading parses the files, type-checks only what the kernels can reach, and names the Go that a kernel cannot use.
// It needs no toolchain: the source of package tl is embedded, and other imports are the host's business.
//
// Building runs the kernel's syntax tree once for a binding, as an interpreter whose numbers are IR values:
//
//	half := d / 2                   // d is 128, so this folds to 64
//	x := t.Tiles(half).Load(i)      // emits a view and a viewload of shape [64]
//
// Calls are inlined, and structs, arrays, closures, tensors and pointers to variables exist only here, as trees whose
// leaves are IR values. A value is known when compiling if its leaf is a constant, so that there is no second
// evaluator, and a branch that a constant rules out is never looked at.
//
// Every assignment is journaled. A run-time branch runs both arms, undoes each, and makes a result of every leaf that
// differs. A run-time loop runs its body, carries the leaves that changed, and starts over until no more do. Neither
// looks at syntax to find what is assigned, so closures and pointers need no analysis. If a loop's body turns out
// to need the counter when compiling, the attempt is undone and the loop is unrolled.
//
// Each function, loop, trip and switch has a hidden flag that says whether it is still running. A break, continue or
// return clears flags, and they merge like any variable. Statements that follow a run-time jump go into the arm that
// did not jump, or else under a test of the flag.
//
// A mistake abandons its statement and poisons what that declares, so that one run reports many mistakes and no echoes.
package gosrc
