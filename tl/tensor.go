package tl

// Tensor is an array in the device's memory, with the shape and strides that the host gave it. Outside the tensor a
// load gives the padding and a store is dropped, and addresses are 64 bits wide.
type Tensor[T Element] struct{ _ [0]func(T) }

// TensorOf describes the memory at base as a tensor. Strides count in elements.
// An access that is inside this tensor, but outside the argument that base comes from, fails as for a [Ptr].
func TensorOf[T Element](base Ptr[T], sizes, strides []int64) Tensor[T] { panic(notKernel) }

// Dim returns the size of an axis. A launch in which it does not fit is refused.
func (t Tensor[T]) Dim(axis Const) int32 { panic(notKernel) }

// Dim64 returns the size of an axis that may have 2³¹ elements or more.
func (t Tensor[T]) Dim64(axis Const) int64 { panic(notKernel) }

// Stride returns the distance in elements between neighbours along an axis.
func (t Tensor[T]) Stride(axis Const) int64 { panic(notKernel) }

// Base returns a pointer to the first element. It may reach what lies between the ends of the kernel's argument.
func (t Tensor[T]) Base() Ptr[T] { panic(notKernel) }

// At fixes the leading axes at the given scalar indices, and returns a tensor of the others.
func (t Tensor[T]) At(index ...int32) Tensor[T] { panic(notKernel) }

// At64 is [Tensor.At] with wide indices.
func (t Tensor[T]) At64(index ...int64) Tensor[T] { panic(notKernel) }

// Slice returns the part of t from start up to end along an axis. The bounds are clamped to the tensor's.
func (t Tensor[T]) Slice(axis Const, start, end int64) Tensor[T] { panic(notKernel) }

// Permute returns the tensor whose axis i is t's axis order[i]. No data moves.
func (t Tensor[T]) Permute(order ...Const) Tensor[T] { panic(notKernel) }

// Tiles cuts t into tiles of the given shape, with a size for each of its axes.
func (t Tensor[T]) Tiles(shape ...Const) Tiles[T] { panic(notKernel) }

// Elem points at the element with the given index along each axis. Indices may be tiles, which are broadcast to one
// shape. Elements outside the tensor are masked off.
func (t Tensor[T]) Elem(index ...int32) Ptr[T] { panic(notKernel) }

// Elem64 is [Tensor.Elem] with wide indices.
func (t Tensor[T]) Elem64(index ...int64) Ptr[T] { panic(notKernel) }

// Load reads one element, or gathers a tile of them if an index is a tile. It gives zero outside the tensor.
func (t Tensor[T]) Load(index ...int32) T { return t.Elem(index...).Load() }

// Store writes one element, or scatters a tile of them if an index is a tile.
func (t Tensor[T]) Store(x T, index ...int32) { t.Elem(index...).Store(x) }

// Tiles is a tensor cut into tiles of one shape. An index counts tiles, and is a scalar.
type Tiles[T Element] struct{ _ [0]func(T) }

// Pad sets the scalar that a load gives outside the tensor, which is otherwise zero.
func (t Tiles[T]) Pad(value T) Tiles[T] { panic(notKernel) }

// Shift moves every tile by the given number of elements along each axis: tile i then starts at i·size + offset.
// Offsets may be negative.
func (t Tiles[T]) Shift(offset ...int32) Tiles[T] { panic(notKernel) }

// Shift64 is [Tiles.Shift] with wide offsets.
func (t Tiles[T]) Shift64(offset ...int64) Tiles[T] { panic(notKernel) }

// Streaming says that the data will not be used again soon, and need not stay in the cache.
func (t Tiles[T]) Streaming() Tiles[T] { panic(notKernel) }

// Count returns how many tiles it takes to cover an axis of the tensor, whatever the shift.
func (t Tiles[T]) Count(axis Const) int32 { panic(notKernel) }

// Load reads a tile.
func (t Tiles[T]) Load(index ...int32) T { panic(notKernel) }

// Store writes x, broadcast to the shape of a tile.
func (t Tiles[T]) Store(x T, index ...int32) { panic(notKernel) }

// Elems points at the elements of a tile, for atomics and masked accesses. Those outside the tensor are masked off.
func (t Tiles[T]) Elems(index ...int32) Ptr[T] { panic(notKernel) }
