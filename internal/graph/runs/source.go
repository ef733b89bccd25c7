// Package runs has the kernel that sums rows with equal keys, always in the same order.
package runs

import (
	"embed"
	"io/fs"
)

//go:embed sum.go
var source embed.FS

// Source returns the kernel's Go source.
func Source() fs.FS { return source }
