package tl

import (
	"embed"
	"io/fs"
)

//go:embed assert.go atomic.go dot.go elementwise.go math.go panels.go program.go ptr.go random.go reduce.go sort.go tensor.go tile.go tl.go
var source embed.FS

// Source returns the files of this package that kernels are checked against. It is for tools, not for kernels.
func Source() fs.FS { return source }
