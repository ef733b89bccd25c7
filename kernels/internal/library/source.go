// Package library holds the kernels behind package ops, which checks their shapes and chooses their grids and tiles.
//
// An optional tensor comes with a constant that says whether it is there. If not, any tensor of the right rank stands in.
package library

import (
	"embed"
	"io/fs"
)

//go:embed *.go
var files embed.FS

// Source returns the files of the kernels, which import package template.
func Source() fs.FS { return files }
