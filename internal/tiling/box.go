package tiling

// Box returns the sides of a template.Box of so many pixels, a power of two, that covers the given images, planes, rows and
// columns with the fewest boxes, and their number. Of equals it takes the widest.
func Box(pixels int, extent [4]int) (sides [4]int, count int) {
	for width := pixels; width >= 1; width /= 2 {
		for height := pixels / width; height >= 1; height /= 2 {
			for depth := pixels / width / height; depth >= 1; depth /= 2 {
				box, n := [4]int{pixels / width / height / depth, depth, height, width}, 1
				for axis, side := range box {
					n *= cdiv(max(extent[axis], 1), side)
				}
				if count == 0 || n < count {
					sides, count = box, n
				}
			}
		}
	}
	return sides, count
}
