// Package packed unpacks quantised weights within generated kernels. It is in the kernel language.
//
// On a GPU each column of a matrix is a row of blocks of 16 bytes, and a block is eight words of 16 bits. Word i holds its
// codes i, 8+i and so on, the first in the lowest bits. So the 32 bits that a thread reads are just the terms that a tensor
// core wants from it, and all codes of a block have one scale. Codes of six bits are unpacked to such blocks of bytes. In a row,
// the low four bits of each two blocks share one, and after all of those the high two bits of each four.
//
// On a CPU a matrix is cut into strips of columns, which vectors lie along. A word of 32 bits holds the next codes
// of its column, by turns in its low and its high half. So a shift and a mask leave two neighbours as a pair of int16.
// Codes of six bits leave the top four bits of each half, in which every three words hold a fourth.
package packed

import (
	"embed"
	"io/fs"
)

//go:embed packed.go row.go strips.go
var files embed.FS

// Source returns the files that generated kernels import.
func Source() fs.FS { return files }
