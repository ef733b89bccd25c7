package tl

// AtomicOption is the order or the scope of an atomic, which are otherwise [AcqRel] and [DeviceScope].
//
// Every atomic broadcasts its operands to the pointer's shape, handles repeated pointers one after the other, and
// returns the values that it found, with zero where the pointer is masked off.
type AtomicOption uint8

// The orders, as in C++. They speak for the accesses of the whole program.
const (
	Relaxed AtomicOption = iota // orders nothing else: the fastest, and enough for sums and counts
	Acquire                     // later accesses stay after the atomic
	Release                     // earlier accesses stay before it
	AcqRel                      // both
)

// The scopes, which say who sees the access as atomic.
const (
	DeviceScope  AtomicOption = iota + 4 // all programs on the device
	ProgramScope                         // this program alone
	SystemScope                          // the host and other devices too
)

// AtomicAdd adds x to what p points at.
func AtomicAdd[T Number](p Ptr[T], x T, options ...AtomicOption) (old T) { panic(notKernel) }

// AtomicMin lowers what p points at to x. On floats it is [MinNum].
func AtomicMin[T Number](p Ptr[T], x T, options ...AtomicOption) (old T) { panic(notKernel) }

// AtomicMax raises what p points at to x. On floats it is [MaxNum].
func AtomicMax[T Number](p Ptr[T], x T, options ...AtomicOption) (old T) { panic(notKernel) }

// AtomicAnd clears the bits that x lacks.
func AtomicAnd[T Integer](p Ptr[T], x T, options ...AtomicOption) (old T) { panic(notKernel) }

// AtomicOr sets the bits that x has.
func AtomicOr[T Integer](p Ptr[T], x T, options ...AtomicOption) (old T) { panic(notKernel) }

// AtomicXor flips the bits that x has.
func AtomicXor[T Integer](p Ptr[T], x T, options ...AtomicOption) (old T) { panic(notKernel) }

// AtomicSwap replaces what p points at with x.
func AtomicSwap[T Number](p Ptr[T], x T, options ...AtomicOption) (old T) { panic(notKernel) }

// AtomicCAS replaces what p points at with x, if it has the bits of expected.
func AtomicCAS[T Number](p Ptr[T], expected, x T, options ...AtomicOption) (old T) { panic(notKernel) }
