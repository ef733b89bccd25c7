// Package mathlib is the maths library, written once for every back end.
package mathlib
