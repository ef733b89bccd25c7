// Package prove writes proofs that an access stays in its buffer, or that a condition holds.
//
// A proof is scalar code that gives true only if that is certain. For a store to p+i under the mask i < n, where
// i = program·64 + iota(64), it compares min(64·g, n) with the length of p's buffer, g being the size of the grid.
// [Launch] writes proofs for the host, over a launch's arguments. [Program] writes them into the kernel, over a
// program's own scalars.
//
// Elements are taken apart into affine forms, which are bounded under the conditions that hold where they are used.
// The arithmetic of a proof never wraps, and allows for the kernel's doing so.
package prove
