// Package typed builds tile IR from values as a programmer sees them: integers have a sign, operands broadcast, and a
// truth value can lie in memory. It is what a front end emits through.
//
// Given x of u8[4, 1] and y of u8[1, 8], b.Binary(typed.Div, x, y) emits
//
//	%0 = broadcast %x : i8[4, 8]
//	%1 = broadcast %y : i8[4, 8]
//	%2 = udiv %0, %1 : i8[4, 8]
//
// A scalar combines with any tile. Two tiles need one rank, and on each axis sizes that are equal or 1. Element types
// are never promoted: the operands of an operator have the same one, but for the count of a shift.
//
// Operations on constant scalars are folded, and each constant exists once, at the top of the function. So a front end
// needs no evaluator of its own to learn what is known when compiling: it asks [Value.Known].
package typed
