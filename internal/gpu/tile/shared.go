package tile

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// Shared is a tile in shared memory.
type Shared struct {
	layout.Panels // of which only Shared is set, unless a matrix instruction or TMA can use the tile
	Shape         layout.Shape
	Element       ir.Type
	Addr          *ir.Value
	Buffer        *ir.Value // to release after reading, or nil

	flip *ir.Value // XORed into every offset, or nil
}

// NewShared claims a buffer for a tile whose elements lie as offsets says.
func NewShared(b *Builder, shape layout.Shape, t ir.Type, offsets layout.Shared, bytes, align int) Shared {
	buffer := b.Claim(bytes, align)
	return Shared{Panels: layout.Panels{Shared: offsets}, Shape: shape, Element: t.Element(), Addr: buffer, Buffer: buffer}
}

// WritePanels writes x to a new buffer, in panels that are contiguous along an axis. The caller must publish the writes.
func WritePanels(b *Builder, x Distributed, axis int) Shared {
	size := layout.ElementBytes(x.Element())
	s := NewShared(b, x.Shape, x.Element(), nil, size<<x.Shape.Bits(), layout.PanelAlignment)
	s.Panels = layout.PanelsOf(x.Shape, axis, size)
	if axis != x.ContiguousAxis(x.Shape) && !b.Target.MatrixLoad {
		s.Shared = s.Folded()
	}
	s.Write(b, x)
	return s
}

// Window returns the part of s that is length long from start along an axis. The start is a multiple of the length.
func (s Shared) Window(b *Builder, axis int, start *ir.Value, length int) Shared {
	part := slices.Clone(s.Shape)
	part[axis] = length
	if length < s.Shape[axis] {
		s.flip = b.Linear(start, s.Of(s.Shape.Axis(axis)))
	}
	s.Shared, s.Shape = s.Of(part.Into(s.Shape)), part
	return s
}

// Addresses returns a function from a register's index to its address, given the offset that each thread bit contributes.
// Only the few bits that both can set need an XOR; the rest is a constant that the access adds by itself.
func (s Shared) Addresses(b *Builder, threads []int) func(index int) *ir.Value {
	own, mixed := b.Linear(b.Thread, threads), 0
	for _, offset := range threads {
		mixed |= offset
	}
	if s.flip != nil {
		own, mixed = b.Arith(ir.OpXor, own, s.flip), -1
	}
	bases := map[int]*ir.Value{}
	return func(index int) *ir.Value {
		offset := s.Offset(index)
		if bases[offset&mixed] == nil {
			bases[offset&mixed] = b.Arith(ir.OpAdd, s.Addr, b.Imm(ir.OpXor, own, offset&mixed))
		}
		return b.AddImm(bases[offset&mixed], offset&^mixed)
	}
}

// Write stores x, each element from the thread that owns it.
func (s Shared) Write(b *Builder, x Distributed) { s.WritePart(b, x, nil, 0, 0) }

// WritePart is Write for the threads that are on, and the registers whose index has the wanted bits under mask.
func (s Shared) WritePart(b *Builder, x Distributed, on *ir.Value, mask, want int) {
	m := widestMove(b, s, x.Layout, b.Target.MatrixStore && on == nil && x.Copies() == 0)
	address, group := s.Addresses(b, m.threads), layout.Mask(m.group)
	on = b.And(on, b.Owns(x.Layout))
	elements := make([]*ir.Value, 1<<len(m.group))
	for reg := range x.Values {
		index := x.Index(reg)
		if index&group != 0 || index&mask != want {
			continue
		}
		for i := range elements {
			elements[i] = x.At(index | layout.Deposit(i, m.group))
		}
		words := ToWords(b, elements...)
		if m.matrices == 0 {
			b.StoreShared(address(index), on, words...)
			continue
		}
		words = PackEach(b, words, 1)
		b.StoreMatrix(m.transposed, address(index), words...)
	}
}

// Read loads all of s into a layout.
func (s Shared) Read(b *Builder, in layout.Layout) Distributed {
	return Fill(b, s.Shape, s.Element, in, s.Reader(b, in))
}

// Reader returns a function that gives the register with some index. It loads each group of registers when one of them is
// first wanted, which keeps few of them live.
func (s Shared) Reader(b *Builder, in layout.Layout) func(index int) *ir.Value {
	m := widestMove(b, s, in, b.Target.MatrixLoad)
	if columns, ok := columnMove(b, s, in); ok {
		m = columns
	}
	x, address := Distributed{in, s.Shape, make([]*ir.Value, in.Len())}, s.Addresses(b, m.threads)
	return func(index int) *ir.Value {
		if x.At(index) == nil {
			first := index & layout.Mask(in.Regs) &^ layout.Mask(m.group)
			for i, element := range FromWords(b, m.load(b, s.Element, address(first)), s.Element) {
				x.Set(first|layout.Deposit(i, m.group), element)
			}
		}
		return x.At(index)
	}
}

// move is one instruction between registers and shared memory.
type move struct {
	group      []int // the register bits that it covers, in the order of its operands
	threads    []int // the offset that each thread bit contributes to its address
	matrices   int   // of 8×8 elements, as ldmatrix and stmatrix move; 0 for a plain access
	transposed bool
	columns    bool // a load of a column to each lane
}

func (m move) load(b *Builder, element ir.Type, addr *ir.Value) []*ir.Value {
	switch {
	case m.columns:
		return b.LoadColumn(addr)
	case m.matrices > 0:
		return b.LoadMatrix(m.matrices, m.transposed, addr)
	}
	kind, n := WordsFor(element, 1<<len(m.group))
	return b.LoadShared(kind, n, addr, nil)
}

// widestMove returns the instruction that moves most between s and a layout.
func widestMove(b *Builder, s Shared, in layout.Layout, matrices bool) move {
	size := layout.ElementBytes(s.Element)
	run := s.Run(size)
	vector := in.Vector(run, b.Target.VectorBytes/size)
	if matrices && size <= 4 && size<<len(run) >= 16 && !slices.Contains(in.Lanes, layout.None) {
		if m, ok := matrixMove(s, in, run[:layout.Log(16/size)]); ok && len(m.group) > len(vector) {
			return m
		}
	}
	return move{group: vector, threads: s.Of(in.Threads())}
}

// matrixMove fits 8×8 matrices to a layout, given the bits that count through a row of 16 bytes.
func matrixMove(s Shared, in layout.Layout, row []int) (m move, ok bool) {
	word := row[:len(row)-2]
	spare := slices.DeleteFunc(layout.Without(in.Regs, row), func(bit int) bool { return s.Shared[bit] == 0 })
	var rows []int
	switch {
	case slices.Equal(in.Lanes[:2], row[len(word):]) && len(layout.Without(word, in.Regs)) == 0:
		m.group, rows = word, in.Lanes[2:]
	case slices.Equal(in.Lanes[2:], row) && len(spare) > 0:
		m.group, m.transposed = spare[:1], true
		rows, spare = []int{spare[0], in.Lanes[0], in.Lanes[1]}, spare[1:]
	default:
		return m, false
	}
	which := []int{layout.None, layout.None}
	n := copy(which, spare)
	m.group, m.matrices = slices.Concat(m.group, which[:n]), 1<<n
	m.threads = s.Of(slices.Concat(rows, which, in.Warps))
	return m, true
}

// columnMove fits transposed loads to a layout whose first lanes count through neighbouring 16-bit elements.
func columnMove(b *Builder, s Shared, in layout.Layout) (m move, ok bool) {
	if !b.Target.TransposedLoad || layout.ElementBytes(s.Element) != 2 {
		return m, false
	}
	run := s.Run(2)
	rows := slices.DeleteFunc(slices.Clone(in.Regs), func(bit int) bool { return s.Shared[bit] == 0 })
	if len(run) < 2 || len(rows) < 2 || !slices.Equal(in.Lanes[:2], run[:2]) {
		return m, false
	}
	return move{group: rows[:2], threads: s.Of(slices.Concat(in.Lanes[2:4], rows[:2], in.Lanes[4:], in.Warps)), columns: true}, true
}
