package kernels

import (
	"fmt"

	"github.com/tilego/tilego/tl"
	"github.com/tilego/tilego/tlvet/testdata/helpers"
)

func Right(x tl.Tensor[float32], n tl.Const) {
	x.Tiles(n, 1).Store(helpers.RowSums(x.Tiles(n, n).Load(0, 0)), 0, 0)
}

func WrongShape(x tl.Tensor[float32], n tl.Const) {
	if x.Tiles(n).Load(0) > 0 { // want `if needs a scalar(?s:.*)tl.Where`
		_ = helpers.RowSums(x.Tiles(n).Load(0)) // want `helpers.go:5:42: tl.ReduceSum cannot work along axis 1`
	}
}

func WrongGo(x tl.Tensor[float32]) {
	defer x.Store(0, 0) // want `a kernel cannot use defer`
}

func Host() { defer fmt.Println(map[int]int{}) }
