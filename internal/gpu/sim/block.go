package sim

import (
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// blockAccess moves a fragment between a 2-D array and registers, an element of each lane at a time.
func blockAccess(c *compiler, op *ir.Op, in thread.Intrinsic, args, results []slot) step {
	f, d, values, size, perValue := in.Fragment(c.target), loading, results, in.Product.A.Bytes(), 4/in.Product.A.Bytes()
	if in.Code == thread.BlockStore {
		d, values, size, perValue = storing, args[6:], op.Args[6].Type.Elem.Bytes(), 1
	}
	return func(w *warp) {
		w.converge()
		number := func(i int) int { return int(int32(w.at(args[i])[0])) }
		base, width, height, pitch, x, y := w.at(args[0])[0], number(1), number(2), number(3), number(4), number(5)
		if base%thread.BlockAlignment != 0 || width < thread.BlockAlignment || width > pitch || height < 1 ||
			max(pitch, height) > thread.BlockMaxSize || pitch%thread.BlockPitchAlignment != 0 || (width|x*size)%4 != 0 {
			panic(w.fault(0, "blocks cannot reach column %d of %d rows of %d bytes, %d apart from %#x", x, height, width, pitch, base))
		}
		for _, s := range results {
			clear(w.at(s))
		}
		var addresses [64]uint64
		for element := range len(values) * perValue {
			var inside laneSet
			for lane := range w.size {
				row, col := f.At(lane, element)
				row, col = y+row, (x+col)*size
				if 0 <= row && row < height && 0 <= col && col < width {
					inside, addresses[lane] = inside|1<<lane, base+uint64(row*pitch+col)
				}
			}
			w.noteTraffic(d, inside, addresses[:w.size], size)
			for lane := range inside.all() {
				if data, value := w.global(lane, addresses[lane], size, size), &w.at(values[element/perValue])[lane]; d == storing {
					encode(data, size, *value)
				} else {
					*value |= decode(data, size) << (element % perValue * 8 * size)
				}
			}
		}
	}
}
