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

// Ramp writes n elements, and then the one that the first of where names.
func Ramp(out tl.Ptr[int32], where tl.Tensor[int32], n int32, scale float32) {
	tl.Assert(int64(tl.NumPrograms(0))*8 >= int64(n), "the grid is too small")
	tl.Assert(scale > 0 && uint8(n)>>1%7 != 5, "a bad scale or count")
	i := tl.ProgramID(0)*8 + tl.Arange(8)
	out.Add(i).Mask(i < n).Store(i + 1)
	out.Add(where.Load(0)).Mask(tl.ProgramID(0) == 0).Store(1)
}

func Separate(out, same tl.Tensor[int16], apart tl.Tensor[int8]) {
	tl.AssertApartOrSame(out, same)
	tl.AssertApart(out, apart)
	out.Store(same.Load(0, 0)+int16(apart.Load(0, 0, 0)), 0, 0)
}
