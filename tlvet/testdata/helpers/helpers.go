package helpers

import "github.com/tilego/tilego/tl"

func RowSums(x float32) float32 { return tl.ReduceSum(x, 1) }
