package ops

import (
	"math/bits"

	"github.com/tilego/tilego"
)

// maxMinorAxis is the most programs that every GPU takes along the second axis of a grid.
const maxMinorAxis = 65535

func onGPU[T tilego.Element](t *tilego.Tensor[T]) bool { return t.Device().Info().WarpSize > 0 }

// choose returns the size that suits t's device.
func choose[T tilego.Element](t *tilego.Tensor[T], cpu, gpu int) int {
	if onGPU(t) {
		return gpu
	}
	return cpu
}

// tile returns the power of two from 16 to limit that covers n, if one does.
func tile(n, limit int) int { return min(1<<bits.Len(uint(max(n, 16)-1)), limit) }
