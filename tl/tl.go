// Package tl declares what kernels are written against.
//
// A kernel is a Go function with no results. tilego compiles it from its source, and Go never runs it: calling into
// this package from an ordinary program panics.
//
//	// Add sets out = x + y.
//	func Add[T tl.Number](out, x, y tl.Tensor[T], block tl.Const) {
//		i, n := tl.ProgramID(0), out.Dim(0)
//		tl.Assert(x.Dim(0) == n && y.Dim(0) == n, "the lengths differ")
//		tl.Assert(tl.NumPrograms(0) >= tl.CDiv(n, block), "the grid is too small")
//		out.Tiles(block).Store(x.Tiles(block).Load(i)+y.Tiles(block).Load(i), i)
//	}
//
// The Go type of a value is the type of its elements. Whether it is a scalar or a tile, and of what shape, is
// inferred, so Go's operators and conversions work on tiles. A scalar combines with any tile; two tiles need the same
// rank, and sizes that are equal or 1. Axes count from 0, outermost first.
//
// Where a function takes a value of any type, that may also be a [Ptr], or a struct or an array of tiles, whose
// parts are all treated alike.
//
// The full reference is docs/language.md.
package tl

// notKernel is the body of every function that the compiler itself defines. The others are inlined.
const notKernel = "tl: kernels are compiled by tilego and cannot be called from Go"

// Const marks a parameter whose value is known when the kernel is compiled, such as the size of a tile.
// Arithmetic on such values is known too.
type Const = int32

// Flag marks a truth value that is known when the kernel is compiled. The branch that it rules out is not compiled.
type Flag = bool

// The narrow floats. Go sees them as float32, but in a kernel they have their own width, and arithmetic on them
// rounds to it, in constants too. They never describe host memory.
type (
	// F16 is the IEEE 754 float of 16 bits.
	F16 float32
	// BF16 is the upper half of a float32.
	BF16 float32
	// F8E4M3 is the OCP float of 8 bits that reaches ±448 and has no infinities.
	F8E4M3 float32
	// F8E5M2 is the OCP float of 8 bits that reaches ±57344.
	F8E5M2 float32
)

// Float is any floating-point element.
type Float interface {
	F8E4M3 | F8E5M2 | F16 | BF16 | float32 | float64
}

// Signed is any signed integer element. It leaves out int, so that an untyped constant never picks a tile's type.
type Signed interface{ int8 | int16 | int32 | int64 }

// Unsigned is any unsigned integer element.
type Unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

// Integer is any integer element.
type Integer interface{ Signed | Unsigned }

// Number is any element but a truth value.
type Number interface{ Integer | Float }

// Element is anything that a tensor can hold. In memory a bool takes a byte.
type Element interface{ Number | bool }

// SameType reports, when compiling, whether A and B are one type.
func SameType[A, B any]() Flag { panic(notKernel) }

// BitSize returns the width of T.
func BitSize[T Number]() Const { panic(notKernel) }

// Bitcast reads the bits of x as another type of the same width.
func Bitcast[To, From Number](x From) To { panic(notKernel) }

// ConvertTowardZero is To(x), but rounds towards zero instead of to the nearest value.
func ConvertTowardZero[To, From Float](x From) To { panic(notKernel) }

// MaxFinite returns the greatest finite value of T.
func MaxFinite[T Number]() T { panic(notKernel) }

// MinFinite returns the least finite value of T, which is negative unless T is unsigned.
func MinFinite[T Number]() T { panic(notKernel) }

// Inf returns positive infinity. [F8E4M3] has none, and is refused.
func Inf[T Float]() T { panic(notKernel) }

// NaN returns a value that is not a number.
func NaN[T Float]() T { panic(notKernel) }
