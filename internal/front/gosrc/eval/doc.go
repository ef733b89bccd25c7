// Package eval runs the syntax tree of a Go function on a [sym.Machine], which emits IR for what is not known.
//
// Every call is inlined, and a branch that a constant rules out is never looked at. A loop is compiled to run at run
// time; if its body turns out to need the counter when compiling, the attempt is undone and the loop is unrolled.
// Statements that follow a run-time jump go into the arm that did not jump, or else under a test of the jump's flag.
package eval
