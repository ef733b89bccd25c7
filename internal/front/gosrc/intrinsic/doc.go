// Package intrinsic compiles the functions of package tl that have no body of their own.
//
// Each is a row of the table in table.go. It gets arguments that have been evaluated, refuses those whose shapes do not
// suit it in the words of the kernel's author, and emits IR.
package intrinsic
