// Package kernels holds ready-made kernels, which serve as examples of the kernel language too.
//
//	program, err := tilego.Load(kernels.Source())
//	matmul, err := program.Kernel("MatMul")
//
// The functions here are compiled from their source and are not for calling. They take tensors of any size and any
// strides. Each says what its grid is; its constants are tile sizes, which change its speed but not its result.
package kernels

import (
	"embed"
	"io/fs"
)

//go:embed attention.go elementwise.go matmul.go rows.go softmax.go transpose.go
//go:embed conv.go crossentropy.go histogram.go rmsnorm.go rope.go topk.go
var source embed.FS

// Source returns the files of the kernels.
func Source() fs.FS { return source }
