// Package syntax parses the text of Triton IR to a tree of functions, regions, blocks and ops.
//
// MLIR writes an op in its custom syntax or in the generic one, and both of these give the same [Operation]:
//
//	%2 = arith.addi %0, %1 : i32
//	%2 = "arith.addi"(%0, %1) : (i32, i32) -> i32
//
// The package knows no op by name. The caller gives it a [Form] for each, which may use one of the functions in ops.go
// for a custom syntax that a list of words cannot describe. There is one copy of each [Type], so types compare as
// pointers. A mistake is a panic with a *diag.Error, for the caller to recover.
package syntax
