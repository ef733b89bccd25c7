package tl

// Ptr is a pointer or a tile of pointers, with a mask that says which of them may be followed. Triton's
// load(p + i, mask=i < n, other=1) is p.Add(i).Mask(i < n).Pad(1).Load().
//
// An access outside the argument that a Ptr comes from touches nothing, and fails the launch with its line.
type Ptr[T Element] struct{ _ [0]func(T) }

// PtrAt returns a pointer to an address in the device's memory. Like package unsafe, it is not checked.
func PtrAt[T Element](address uint64) Ptr[T] { panic(notKernel) }

// Address returns the address that p holds.
func (p Ptr[T]) Address() uint64 { panic(notKernel) }

// Add moves p by a number of elements. It keeps the mask.
func (p Ptr[T]) Add(offset int32) Ptr[T] { panic(notKernel) }

// Add64 is [Ptr.Add] with a wide offset.
func (p Ptr[T]) Add64(offset int64) Ptr[T] { panic(notKernel) }

// Mask turns off the pointers where keep is false, besides those that are off already.
func (p Ptr[T]) Mask(keep bool) Ptr[T] { panic(notKernel) }

// Pad sets what a load gives for the pointers that are masked off, which is otherwise zero.
func (p Ptr[T]) Pad(value T) Ptr[T] { panic(notKernel) }

// Streaming says that the data will not be used again soon, and need not stay in the cache.
func (p Ptr[T]) Streaming() Ptr[T] { panic(notKernel) }

// Volatile says that the memory may change at any time, so that each load reads it anew.
func (p Ptr[T]) Volatile() Ptr[T] { panic(notKernel) }

// Load reads the elements that p points at.
func (p Ptr[T]) Load() T { panic(notKernel) }

// Store writes x, broadcast to p's shape. Where pointers repeat, any one of their values wins.
func (p Ptr[T]) Store(x T) { panic(notKernel) }
