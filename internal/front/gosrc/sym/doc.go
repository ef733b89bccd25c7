// Package sym holds the state of a symbolic run of Go code, and turns it into SSA form. It walks no syntax.
//
// A [Value] is a tree whose leaves are IR values, so structs, arrays, closures, tensors and pointers to variables exist
// only while compiling. A value is known if its leaf is a constant, and there is no second evaluator.
//
// Every assignment is journaled. A run-time branch runs both arms, undoes each, and makes a result of every leaf that
// differs. A run-time loop runs its body, carries the leaves that changed, and starts over until no more do. Neither
// looks at syntax to find what is assigned, so closures and pointers need no analysis.
//
// Each function, loop, iteration and switch has a hidden flag that says whether it is still running. A break, continue
// or return clears flags, and they merge like any variable.
//
// A mistake abandons its statement and poisons what that declares, so that one run reports many mistakes and no echoes.
//
// A [Machine] is built in layers, each of which embeds the one before: mistakes (report.go), values (tree.go),
// variables (variable.go), and control flow (machine.go).
package sym
