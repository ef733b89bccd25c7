package testdata

import "github.com/tilego/tilego/tl"

// Größe has names that C would not take.
func Größe(register tl.Ptr[int32], _, _ int32, errno uint8, tilego_check tl.Tensor[int32], 数 tl.Flag) {
	i := tl.ProgramID(0)
	x := tilego_check.Tiles(1).Load(i)
	tl.Assert(x >= 0, "a \"negative\" element??/ 100%% */")
	if 数 {
		x += int32(errno)
	}
	register.Add(i + tl.Arange(1)).Store(x)
}

// Fill sets the first element of out.
func Fill[T tl.Element](out tl.Tensor[T], value T) {
	out.Tiles(1).Store(value, 0)
}
