package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// stored is a tile in shared memory.
type stored struct {
	layout.Panels // of which only Shared is set, unless a matrix unit or a bulk copy can use the tile
	buffer        *buffer
	addr          *ir.Value
	shape         layout.Shape
	element       ir.Type
	flip          *ir.Value // XORed into every offset, or nil
}

func sizeOf(t ir.Type) int { return storable(t).Bytes() }

// addresses returns a function from a register's index to its address, given the offset that each thread bit contributes.
// Only the few bits that both can set need an XOR; the rest is a constant that the access adds by itself.
func (l *lowering) addresses(s stored, threads []int) func(index int) *ir.Value {
	own, mixed := l.linear(l.tid, threads), 0
	for _, offset := range threads {
		mixed |= offset
	}
	if s.flip != nil {
		own, mixed = l.Arith(ir.OpXor, own, s.flip), -1
	}
	bases := map[int]*ir.Value{}
	return func(index int) *ir.Value {
		offset := s.Offset(index)
		if bases[offset&mixed] == nil {
			bases[offset&mixed] = l.Arith(ir.OpAdd, s.addr, l.with(ir.OpXor, own, offset&mixed))
		}
		return l.plus(bases[offset&mixed], offset&^mixed)
	}
}

// move is one instruction between registers and shared memory.
type move struct {
	group      []int // the register bits that it covers, in the order of its operands
	threads    []int // the offset that each thread bit contributes to its address
	matrices   int   // 0 for a plain access
	transposed bool
	columns    bool // a load of a column to each lane
}

// moveFor picks the widest instruction between s and a layout.
func (l *lowering) moveFor(s stored, in layout.Layout, matrices bool) move {
	size := sizeOf(s.element)
	run, width := s.Run(size), 0
	for width < len(run) && size<<width < l.target.VectorBytes && slices.Contains(in.Regs, run[width]) {
		width++
	}
	if matrices && size <= 4 && size<<len(run) >= 16 && !slices.Contains(in.Lanes, layout.None) {
		if m, ok := matrixMove(s, in, run[:layout.Log(16/size)]); ok && len(m.group) > width {
			return m
		}
	}
	return move{group: run[:width], threads: s.Of(in.Threads())}
}

// matrixMove fits 8×8 matrices to a layout, given the bits that count through a row of 16 bytes.
func matrixMove(s stored, in layout.Layout, row []int) (m move, ok bool) {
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

// write stores the registers of t that wanted accepts, from the threads that own them and are on. Both may be nil.
func (l *lowering) write(s stored, t tile, on *ir.Value, wanted func(index int) bool) {
	m := l.moveFor(s, t.Layout, l.target.MatrixStore && on == nil && t.Copies() == 0)
	address, group := l.addresses(s, m.threads), layout.Mask(m.group)
	on = l.both(on, l.threadIs(t.Copies(), 0))
	elements := make([]*ir.Value, 1<<len(m.group))
	for reg := range t.regs {
		index := t.Index(reg)
		if index&group != 0 || wanted != nil && !wanted(index) {
			continue
		}
		for i := range elements {
			elements[i] = t.at(index | layout.Deposit(i, m.group))
		}
		words := l.toWords(elements)
		if m.matrices == 0 {
			l.StoreShared(address(index), on, words...)
			continue
		}
		for i, word := range words {
			words[i] = l.Pack(word)
		}
		l.StoreMatrix(m.transposed, address(index), words...)
	}
}

// reader loads a stored tile into a layout, each group of registers when it is first wanted.
type reader struct {
	*lowering
	from    stored
	into    tile
	move    move
	address func(index int) *ir.Value
}

func (l *lowering) read(s stored, in layout.Layout) *reader {
	m := l.moveFor(s, in, l.target.MatrixLoad)
	if l.target.TransposedLoad {
		if columns, ok := columnMove(s, in); ok {
			m = columns
		}
	}
	return &reader{l, s, tile{in, s.shape, make([]*ir.Value, in.Len())}, m, l.addresses(s, m.threads)}
}

func (r *reader) at(index int) *ir.Value {
	if x := r.into.at(index); x != nil {
		return x
	}
	first := index & layout.Mask(r.into.Regs) &^ layout.Mask(r.move.group)
	var words []*ir.Value
	switch {
	case r.move.columns:
		words = r.LoadColumn(r.address(first))
	case r.move.matrices > 0:
		words = r.LoadMatrix(r.move.matrices, r.move.transposed, r.address(first))
	default:
		kind, n := wordsFor(r.from.element, 1<<len(r.move.group))
		words = r.LoadShared(kind, n, r.address(first), nil)
	}
	for i, x := range r.fromWords(words, r.from.element) {
		r.into.regs[r.into.Reg(first|layout.Deposit(i, r.move.group))] = x
	}
	return r.into.at(index)
}

func (r *reader) all() tile { return r.fillShape(r.from.shape, r.from.element, r.into.Layout, r.at) }
