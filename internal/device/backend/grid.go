package backend

import "iter"

// Slices cuts a grid into boxes of at most the given sizes, and yields the first program and the size of each. Programs
// keep their order, since one may wait for an earlier one: once an axis is cut, the later axes go one step at a time.
func Slices(grid, most [3]int) iter.Seq2[[3]int, [3]int] {
	if grid[0] > most[0] {
		most[1] = 1
	}
	if grid[0] > most[0] || grid[1] > most[1] {
		most[2] = 1
	}
	return func(yield func(first, size [3]int) bool) {
		for z := 0; z < grid[2]; z += most[2] {
			for y := 0; y < grid[1]; y += most[1] {
				for x := 0; x < grid[0]; x += most[0] {
					if !yield([3]int{x, y, z}, [3]int{min(grid[0]-x, most[0]), min(grid[1]-y, most[1]), min(grid[2]-z, most[2])}) {
						return
					}
				}
			}
		}
	}
}
