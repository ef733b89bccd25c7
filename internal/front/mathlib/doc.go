// Package mathlib is the maths library, written once for every back end.
//
// A front end emits an OpMath through [Call], or through [Libdevice] for a symbol of NVIDIA's library. The op stays whole
// through the optimiser and the interpreter. A back end keeps those that it has an instruction for, and package legal
// replaces the others with [Inline].
//
// The functions are in the kernel language, in the folder source, generic over float32 and float64.
// Each is compiled when it is first needed.
//
// A compiled function works on scalars, and Inline copies it at the shape of its arguments. Most are straight-line code.
// A rare slow path, such as the sine of a huge number, is an if, which a tile enters only when one of its elements needs it.
// In a combiner, which cannot branch, both ways are computed. No f32 function uses an f64, which some GPUs lack.
//
// docs/accuracy.md gives each function's error. The tests read their bounds from it, and judge against package scalar.
package mathlib
