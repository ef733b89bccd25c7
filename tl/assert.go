package tl

// AnyTensor is a [Tensor] of any type of element. A parameter of a kernel cannot have this type.
type AnyTensor interface{ isTensor() }

func (Tensor[T]) isTensor() {}

func sizeOf(t AnyTensor, axis Const) int64 { panic(notKernel) }

// AssertShape asserts that t has the given sizes along its first axes. The error calls it by the given name.
func AssertShape(name string, t AnyTensor, sizes ...int64) {
	for axis, want := range sizes {
		size := sizeOf(t, Const(axis))
		Assert(size == want, "%s has size %d along axis %d, want %d", name, size, axis, want)
	}
}

// AssertGrid asserts that the grid has at least the given number of programs along each axis, and no further axes.
// Programs beyond a tensor's tiles do nothing, but those along a further axis would repeat the work.
func AssertGrid(least ...int64) {
	for axis := range Unroll(3) {
		programs := int64(NumPrograms(axis))
		if int(axis) < len(least) {
			Assert(programs >= least[axis], "the grid has size %d along axis %d, want at least %d", programs, axis, least[axis])
		} else {
			Assert(programs == 1, "the grid has size %d along axis %d, want 1", programs, axis)
		}
	}
}

// AssertApart refuses a launch in which out shares an element with one of the inputs, or with itself at another index.
// The tensors are parameters of the kernel. Views that interleave, such as the halves of a matrix, are apart.
// It costs the kernel nothing, and applies whether or not a program reaches it.
func AssertApart(out AnyTensor, inputs ...AnyTensor) { panic(notKernel) }

// AssertApartOrSame is [AssertApart] for a kernel that can work in place: an input may also be the very same view as out.
func AssertApartOrSame(out AnyTensor, inputs ...AnyTensor) { panic(notKernel) }
