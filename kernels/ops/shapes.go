package ops

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/tilego/tilego"
)

// maxMinorAxis is the most programs that every GPU takes along the second axis of a grid.
const maxMinorAxis = 65535

// sizes holds the length of each axis that has a letter.
type sizes map[rune]int

// match checks that t has an axis for each letter, as long as any earlier axis with that letter.
func match[T tilego.Element](n sizes, name string, t *tilego.Tensor[T], letters string) error {
	if t == nil {
		return fmt.Errorf("%s is nil", name)
	}
	shape, want := t.Shape(), make([]int, len(letters))
	if len(shape) != len(letters) {
		return fmt.Errorf("%s has shape %v, want rank %d", name, shape, len(letters))
	}
	for axis, letter := range letters {
		if _, known := n[letter]; !known {
			n[letter] = shape[axis]
		}
		want[axis] = n[letter]
	}
	if !slices.Equal(shape, want) {
		return fmt.Errorf("%s has shape %v, want %v", name, shape, want)
	}
	return nil
}

func onGPU[T tilego.Element](t *tilego.Tensor[T]) bool {
	name := t.Device().Info().Name
	return name != "interp" && !strings.HasPrefix(name, "cpu")
}

// choose returns the size that suits t's device.
func choose[T tilego.Element](t *tilego.Tensor[T], cpu, gpu int) int {
	if onGPU(t) {
		return gpu
	}
	return cpu
}

func cdiv(n, d int) int { return (n + d - 1) / d }

// tile returns the power of two from 16 to limit that covers n, if one does.
func tile(n, limit int) int { return min(1<<bits.Len(uint(max(n, 16)-1)), limit) }
