package backend_test

import (
	"testing"

	"github.com/tilego/tilego/internal/device/backend"
)

func TestSlicesKeepTheOrderOfPrograms(t *testing.T) {
	grid := [3]int{5, 4, 3}
	for n := range 6 * 6 * 6 {
		most, next := [3]int{1 + n%6, 1 + n/6%6, 1 + n/36}, 0
		for first, size := range backend.Slices(grid, most) {
			for i := range size[0] * size[1] * size[2] {
				x, y, z := i%size[0], i/size[0]%size[1], i/size[0]/size[1]
				if x >= most[0] || y >= most[1] || z >= most[2] || first[0]+x+grid[0]*(first[1]+y+grid[1]*(first[2]+z)) != next {
					t.Fatalf("with at most %v, %v from %v does not have program %d next", most, size, first, next)
				}
				next++
			}
		}
		if next != 5*4*3 {
			t.Errorf("with at most %v, there are %d programs", most, next)
		}
	}
}
