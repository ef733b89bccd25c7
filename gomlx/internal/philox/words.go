package philox

import "github.com/tilego/tilego/tl"

// Words fills each row of out with blocks of four words. The state is a key and a counter of 128 bits, the low half first.
// A program makes so many blocks.
func Words(out tl.Tensor[uint32], state tl.Tensor[uint64], blocks tl.Const) {
	id, start := tl.ProgramID(0), state.Load(1)
	low := start + uint64(id)*uint64(blocks) + uint64(tl.Arange(blocks))
	high := state.Load(2) + tl.Where(low < start, uint64(1), 0)
	w := tl.Philox(state.Load(0), [4]uint32{uint32(low), uint32(low >> 32), uint32(high), uint32(high >> 32)})
	out.At(id).Tiles(4*blocks).Store(tl.Interleave(tl.Interleave(w[0], w[2]), tl.Interleave(w[1], w[3])), 0)
}
