package lower

import (
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// matrixAt returns the coordinates of the start of a row in one of a batch of matrices.
func (p packing) matrixAt(batch, row coord) []coord {
	if p.batch == 1 {
		return []coord{row, {}}
	}
	return []coord{batch, row, {}}
}

// rowAxis returns the extent that counts the rows of an operand.
func (p packing) rowAxis() int { return min(p.batch-1, 1) }

func (l *lowering) pack(op *ir.Op) {
	p := op.Attr.(packing)
	count, emit := p.group, l.packRows
	if p.transposed {
		count, emit = p.lanes, l.packColumns
	}
	source := l.rowsOf(op.Args[0], p.rowAxis(), count)
	defer source.done()
	l.repeat(p.batch, 1, func(batch coord) {
		emit(p, source, batch, l.offset(l.startOf(l.buffers[op.Result().ID].span), batch, p.batchBytes()))
	})
}

// packColumns packs an operand whose columns are the source's rows.
func (l *lowering) packColumns(p packing, source *rows, batch coord, to vec.Address) {
	l.repeat(p.n, p.lanes, func(column coord) {
		strip := source.from(p.matrixAt(batch, column), p.lanes, p.n%p.lanes != 0)
		j := l.number(column)
		panel := l.offset(to, coord{v: l.with(ir.OpUDiv, j, p.width())}, p.panelBytes())
		l.transposeStrip(strip, p.kind, p.depth(), l.offset(panel, coord{v: l.with(ir.OpURem, j, p.width())}, p.kind.Bytes()), p.rowBytes())
	})
}

// packRows packs an operand whose rows are the source's.
func (l *lowering) packRows(p packing, source *rows, batch coord, to vec.Address) {
	l.repeat(p.depth(), 1, func(k coord) {
		strip := source.from(p.matrixAt(batch, l.advance(coord{}, k, p.group)), p.group, false)
		row := l.offset(to, k, p.rowBytes())
		l.overPanels(p, func(column coord, width int) {
			panel := l.offset(row, column, p.panelBytes()/p.width())
			for j := 0; j < width; j += p.lanes {
				l.Store(panel.Plus(j*p.kind.Bytes()), l.interleaved(strip, source.kind, column.plus(j), l.FirstLanes(l.long(width-j))), nil)
			}
		})
	})
}

// overPanels emits body for the first column and the width of each panel.
func (l *lowering) overPanels(p packing, body func(column coord, width int)) {
	rest := p.n % p.width()
	l.repeat(p.n-rest, p.width(), func(column coord) { body(column, p.width()) })
	if rest > 0 {
		body(coord{n: p.n - rest}, rest)
	}
}

// interleaved returns a vector each of whose lanes holds an element of every row, the first lowest.
func (l *lowering) interleaved(strip []vec.Address, k ir.Kind, column coord, mask *ir.Value) (lanes *ir.Value) {
	for i, row := range strip {
		x := l.Load(l.Vector(k), indexed(row, column, k.Bytes()), mask)
		if len(strip) > 1 {
			x = l.with(ir.OpShl, l.Convert(ir.OpZExt, x, ir.I32), i*k.Bits())
		}
		if i > 0 {
			x = l.Arith(ir.OpOr, lanes, x)
		}
		lanes = x
	}
	return lanes
}
