package emit

import (
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// pack emits a [matmul.Pack].
func pack(e *evaluator, op *ir.Op) {
	p, emit := op.Attr.(matmul.Pack).Packing, packRows
	if p.Transposed {
		emit = packColumns
	}
	fill := func(to vec.Address) {
		e.repeat(p.Batch, 1, func(batch coord) {
			emit(e.builder, p, strips{e, e.step.Rows}, batch, e.offset(to, batch, p.MatrixBytes()))
		})
	}
	if e.step.Shared == nil {
		e.packed[op.Result()] = e.scratch.start(e.plan.Of(op.Result()).Buffer.Span)
		fill(e.packed[op.Result()])
		return
	}
	left := findOrPack(e, e.step.Shared, func(to *ir.Value) { fill(vec.Address{Base: to}) })
	e.packed[op.Result()] = vec.Address{Base: left.start}
	for _, load := range e.step.Accesses() {
		e.packedFrom[load] = scoped[panels]{left, e.scope()}
	}
}

// packColumns packs an operand whose columns are the source's rows.
func packColumns(b *builder, p matmul.Packing, source strips, batch coord, to vec.Address) {
	b.repeat(p.N, p.Lanes, func(column coord) {
		strip := source.from(matrixAt(p, batch, column), p.Lanes, p.N%p.Lanes != 0)
		j := b.number(column)
		panel := b.offset(to, coord{v: b.with(ir.OpUDiv, j, p.Width())}, p.PanelBytes())
		transposeStrip(b, strip, p.Instruction.Sum, p.Depth(), b.offset(panel, coord{v: b.with(ir.OpURem, j, p.Width())}, p.Instruction.Sum.Bytes()), p.RowBytes())
	})
}

// packRows packs an operand whose rows are the source's.
func packRows(b *builder, p matmul.Packing, source strips, batch coord, to vec.Address) {
	b.repeat(p.Depth(), 1, func(k coord) {
		strip := source.from(matrixAt(p, batch, b.advance(coord{}, k, p.Instruction.Group())), p.Instruction.Group(), false)
		row := b.offset(to, k, p.RowBytes())
		overPanels(b, p, func(column coord, width int) {
			panel := b.offset(row, column, p.PanelBytes()/p.Width())
			for j := 0; j < width; j += p.Lanes {
				b.Store(panel.Plus(j*p.Instruction.Sum.Bytes()), interleaved(b, strip, source.rows.Kind, column.plus(j), b.FirstLanes(b.long(width-j))), nil)
			}
		})
	})
}

// overPanels emits body for the first column and the width of each column of blocks.
func overPanels(b *builder, p matmul.Packing, body func(column coord, width int)) {
	rest := p.N % p.Width()
	b.repeat(p.N-rest, p.Width(), func(column coord) { body(column, p.Width()) })
	if rest > 0 {
		body(coord{n: p.N - rest}, rest)
	}
}

// overBand is overPanels for the band that starts at a column. The last band also has the columns that fill no block.
func overBand(b *builder, p matmul.Packing, first coord, body func(column coord, width int)) {
	rest := p.N % p.Width()
	if p.Band >= p.N-rest {
		overPanels(b, p, body)
		return
	}
	end := b.with(ir.OpSMin, b.number(first.plus(p.Band)), p.N-rest)
	b.loop(b.number(first), end, p.Width(), nil, func(column *ir.Value, _ []*ir.Value) []*ir.Value {
		body(coord{v: column}, p.Width())
		return nil
	})
	if rest > 0 {
		b.branch(b.Cmp(ir.Eq, end, b.long(p.N-rest)), func() { body(coord{n: p.N - rest}, rest) }, func() {})
	}
}

// interleaved returns a vector each of whose lanes holds an element of every row, the first lowest.
func interleaved(b *builder, strip []vec.Address, k ir.Kind, column coord, mask *ir.Value) (lanes *ir.Value) {
	for i, row := range strip {
		x := b.Load(b.Vector(k), indexed(row, column, k.Bytes()), mask)
		if len(strip) > 1 {
			x = b.with(ir.OpShl, b.Convert(ir.OpZExt, b.Convert(ir.OpBitcast, x, ir.IntKind(k.Bits())), ir.I32), i*k.Bits())
		}
		if i > 0 {
			x = b.Arith(ir.OpOr, lanes, x)
		}
		lanes = x
	}
	return lanes
}

// matrixAt returns the coordinates of the start of a row in one of a batch of matrices.
func matrixAt(p matmul.Packing, batch, row coord) []coord {
	if p.Batch == 1 {
		return []coord{row, {}}
	}
	return []coord{batch, row, {}}
}
