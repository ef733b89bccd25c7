package tl

// ProgramID returns this program's place along axis 0, 1 or 2 of the grid.
func ProgramID(axis Const) int32 { panic(notKernel) }

// NumPrograms returns the size of the grid along axis 0, 1 or 2.
func NumPrograms(axis Const) int32 { panic(notKernel) }

// Swizzle maps id, from 0 up to rows·cols, to a tile of a grid of that size. It goes through bands of group rows, a
// column at a time, so that programs that run together share their inputs in the cache.
func Swizzle(id, rows, cols, group int32) (row, col int32) {
	band := max(group*cols, 1) // no divisor can be zero, which spares the kernel a check
	first := id / band * group
	height, inBand := max(min(rows-first, group), 1), id%band
	return first + inBand%height, inBand / height
}

// Unroll marks a loop to be unrolled, so that its counter is known when compiling:
//
//	for i := range tl.Unroll(4) {
//
// A loop whose body cannot be compiled otherwise is unrolled without it.
func Unroll(n Const) Const { panic(notKernel) }

// Barrier makes all of this program's loads and stores before it happen before those after it.
// A program sees its own accesses in order without it. A CPU also fuses no arithmetic across it, which bounds what one loop holds.
func Barrier() { panic(notKernel) }

// Printf prints a line for each element of its operands, which are broadcast to one shape. The format has Go's verbs.
func Printf(format string, args ...any) { panic(notKernel) }

// Assert ends the program unless ok holds everywhere. The host gets an error with the source line, the program's id
// and the message, formatted with the elements of args where ok failed. Programs that wait for a lock end too.
//
// An assertion about the arguments and the grid alone is checked by the launch. One that needs a tile or a loop stays in
// the kernel too, and is left to it after a [Printf] or milliseconds of work. Any other costs the kernel nothing.
func Assert(ok bool, format string, args ...any) { panic(notKernel) }

// StaticAssert refuses to compile the kernel unless ok holds. Its arguments must be known when compiling.
func StaticAssert(ok Flag, format string, args ...any) { panic(notKernel) }

// MultipleOf returns x, and promises that it is a multiple of n. For a tile, give an n for each axis: the promise is
// about the first element of each run that [Contiguous] describes. Pointers count in bytes.
// A false promise, here or in the other hints, fails like an [Assert].
func MultipleOf[T any](x T, n ...Const) T { panic(notKernel) }

// Contiguous returns x, and promises that along each axis it consists of runs of n elements that count up by one.
func Contiguous[T any](x T, n ...Const) T { panic(notKernel) }

// Repeated returns x, and promises that along each axis it consists of runs of n equal elements.
func Repeated[T any](x T, n ...Const) T { panic(notKernel) }

// Within returns x, and promises that low ≤ x ≤ high. The bounds must be known when compiling.
func Within[T Signed](x, low, high T) T { panic(notKernel) }

// PTX applies inline assembly with LLVM's operand constraints to pack elements of args at a time. R is an element
// type, or a struct or an array of them. The code must have no effect besides its results.
//
// On devices other than NVIDIA's GPUs it must be plain: arithmetic, logic, comparisons and conversions of registers.
func PTX[R any](code, constraints string, pack Const, args ...any) R { panic(notKernel) }

// VolatilePTX is [PTX] for code with other effects: it is never moved, merged or dropped.
func VolatilePTX[R any](code, constraints string, pack Const, args ...any) R { panic(notKernel) }
