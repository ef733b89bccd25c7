// Package packed unpacks quantised weights within generated kernels. It is in the kernel language.
//
// On a GPU each column of a matrix is a row of blocks of 16 bytes, and a block is eight words of 16 bits. Word i holds its
// codes i, 8+i and so on, the first in the lowest bits. So the 32 bits that a thread reads are just the terms that a tensor
// core wants from it, and all codes of a block have one scale.
//
// On a CPU a matrix is cut into strips of columns, which vectors lie along. The four bytes of a word hold the next four codes
// of its column, and if those have four bits, the four after them in their high halves.
package packed

import (
	"embed"
	"io/fs"
)

//go:embed packed.go row.go
var files embed.FS

// Source returns the files that generated kernels import.
func Source() fs.FS { return files }
