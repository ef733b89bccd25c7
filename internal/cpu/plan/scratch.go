package plan

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/ir"
)

const (
	// CacheLine is the size of a cache line, and the alignment of all that is in scratch memory.
	CacheLine = 64

	// margin lies before and after all tiles, since a vector that holds the end of a row reaches past it.
	margin = 256

	// maxScratch is the most memory that the tiles of one program may take at once.
	maxScratch = 256 << 20
)

// LoadStage is room for a vector of narrow elements. It lies in the first margin, after the line that a launch clears.
var LoadStage = Span{CacheLine, 2 * CacheLine}

// Span is a range of scratch memory, in bytes.
type Span struct{ Start, End int }

func (s Span) String() string { return fmt.Sprintf("scratch[%d:%d]", s.Start, s.End) }

// Bytes returns the size of the range.
func (s Span) Bytes() int { return s.End - s.Start }

// Buffer is a tile in scratch memory.
type Buffer struct {
	Span
	Kind    ir.Kind // in memory, where a mask is bytes
	Strides []int   // in bytes, by squeezed axis
	Padded  bool    // rows hold whole vectors, so their ends can be written without a mask
}

// HeldAs returns the kind that stands for k in the vector IR.
func HeldAs(k ir.Kind) ir.Kind {
	if k == ir.Ptr {
		return ir.I64
	}
	return k
}

// StoredAs returns the kind that stands for k in scratch memory.
func StoredAs(k ir.Kind) ir.Kind {
	if k == ir.I1 {
		return ir.I8
	}
	return HeldAs(k)
}

// layOut returns a row-major buffer at the start of memory, whose rows are a multiple of unit elements.
func layOut(t ir.Type, unit int) *Buffer {
	sizes := affine.Squeeze(t.Shape)
	b := &Buffer{Kind: StoredAs(t.Elem), Strides: make([]int, len(sizes)), Padded: unit > 1}
	b.End = b.Kind.Bytes()
	for axis, size := range slices.Backward(sizes) {
		b.Strides[axis] = b.End
		b.End *= RoundUp(size, unit)
		unit = 1
	}
	return b
}

// arena hands out scratch memory, lowest first, so that what has just died is used again while it is cached.
type arena struct {
	taken []Span // in order
	peak  int
}

func (a *arena) take(bytes int) Span {
	bytes = RoundUp(bytes, CacheLine)
	start, i := margin, 0
	for ; i < len(a.taken) && a.taken[i].Start-start < bytes; i++ {
		start = a.taken[i].End
	}
	a.taken = slices.Insert(a.taken, i, Span{start, start + bytes})
	a.peak = max(a.peak, start+bytes+margin)
	return a.taken[i]
}

func (a *arena) release(s Span) {
	a.taken = slices.DeleteFunc(a.taken, func(other Span) bool { return other == s })
}

// place gives a buffer that starts at 0 memory of its own.
func (a *arena) place(b *Buffer) *Buffer {
	b.Span = a.take(b.End)
	return b
}
