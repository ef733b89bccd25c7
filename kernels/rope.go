package kernels

import "github.com/tilego/tilego/tl"

// RoPE applies the rotary position embedding to in, which is [tokens, heads, d] like out. Pair k of each head turns by
// the token's position times base^(−2k/d). A pair is elements 2k and 2k+1 if interleaved, and else k and k + d/2.
// Its grid is {tokens, ⌈in.Dim(1)/heads⌉}.
func RoPE[T tl.Float](out, in tl.Tensor[T], positions tl.Tensor[int32], base float32, heads, d tl.Const, interleaved tl.Flag) {
	tl.StaticAssert(d%2 == 0, "RoPE turns pairs, but d is %d", d)
	tl.Assert(base > 0, "base is %g, want a positive number", base)
	tl.AssertShape("in", in, in.Dim64(0), in.Dim64(1), int64(d))
	tl.AssertShape("out", out, in.Dim64(0), in.Dim64(1), int64(d))
	tl.AssertShape("positions", positions, in.Dim64(0))
	tl.AssertGrid(in.Dim64(0), tileCount(in.Dim64(1), heads))
	tl.AssertApartOrSame(out, in)
	tl.AssertApart(out, positions)

	token, i, half := tl.ProgramID(0), tl.ProgramID(1), d/2
	angle := float32(positions.Load(token)) * tl.Pow(base, -float32(tl.Cols(half))/float32(half))
	sin, cos := tl.Sin(angle), tl.Cos(angle)
	turn := func(x, y T) (T, T) { return T(float32(x)*cos - float32(y)*sin), T(float32(x)*sin + float32(y)*cos) }

	if interleaved {
		pairs := in.At(token).Tiles(heads, d).Load(i, 0)
		out.At(token).Tiles(heads, d).Store(tl.Interleave(turn(tl.Deinterleave(pairs))), i, 0)
		return
	}
	from, to := in.At(token).Tiles(heads, half), out.At(token).Tiles(heads, half)
	x, y := turn(from.Load(i, 0), from.Load(i, 1))
	to.Store(x, i, 0)
	to.Store(y, i, 1)
}
