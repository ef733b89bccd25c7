package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// This file holds the microkernel for tile registers. A block has one loop and none within it, so it has no poll, and no
// register need outlast a pause.

// The first tile registers of the left and the right operand. Those before them hold the sums.
const (
	leftTiles  = 4
	rightTiles = 6
)

// sumTile is one tile register's part of a block.
type sumTile struct {
	register      uint8
	i, j          int // in tiles, from the block's corner
	rows, columns int // that are within the product
}

func sumTiles(rows, columns int) (tiles []sumTile) {
	const n = vec.TileRows
	for i := 0; i*n < rows; i++ {
		for j := 0; j*n < columns; j++ {
			tiles = append(tiles, sumTile{uint8(2*i + j), i, j, min(rows-i*n, n), min(columns-j*n, n)})
		}
	}
	return tiles
}

// multiplyTiles emits the block of the result at a corner, from rows of the left operand and the given panels.
func (k microkernel) multiplyTiles(left evenRows, panels []*ir.Value, origin corner, rows, columns int) {
	const n = vec.TileRows
	p, tiles := k.packing, sumTiles(rows, columns)
	for _, t := range tiles {
		k.loadSums(t, origin)
	}
	whole := rows == p.Block.Rows && columns == p.Width()
	var later paced
	if whole {
		later = k.shareOfPanels(origin, p.Depth()/n)
	}
	k.loop(k.long(0), k.long(p.Depth()/n), 1, slices.Concat(panels, []*ir.Value{left.start}, later.start), func(step *ir.Value, state []*ir.Value) []*ir.Value {
		panels, strip := state[:len(panels)], state[len(panels)]
		for _, t := range tiles {
			if t.j == 0 {
				k.TileLoad(leftTiles+uint8(t.i), vec.Address{Base: k.number(k.advance(coord{v: strip}, coord{v: left.pitch}, t.i*n))}, left.pitch, false)
			}
			if t.i == 0 {
				k.TileLoad(rightTiles+uint8(t.j), k.inPanels(panels, 0, t.j*n), k.long(p.RowBytes()), true)
			}
			k.TileDot(p.Instruction.Operand, t.register, leftTiles+uint8(t.i), rightTiles+uint8(t.j))
		}
		for row := range n {
			k.lookAhead(panels, row)
		}
		if whole {
			k.prefetch(origin, step, p.Depth()/n)
		}
		next := append(k.advanced(panels, n), k.with(ir.OpAdd, strip, vec.TileRowBytes))
		return append(next, later.prefetch(k.builder, state[len(next):])...)
	})
	for _, t := range tiles {
		k.storeSums(t, origin)
	}
}

// placeOf returns where a tile's sums lie in a buffer, and the distance between their rows.
func (k microkernel) placeOf(t sumTile, b *plan.Buffer, origin corner) (at vec.Address, stride int) {
	origin.row, origin.column = origin.row.plus(t.i*vec.TileRows), origin.column.plus(t.j*vec.TileRows)
	return k.scratch.address(b, k.coordsOf(origin)), b.Strides[k.packing.RowAxis()]
}

// fills reports whether a buffer has room for all of a tile register.
func (k microkernel) fills(t sumTile) bool {
	return t.rows == vec.TileRows && plan.RoundUp(t.columns, k.ISA.Lanes) == vec.TileRows
}

func (k microkernel) loadSums(t sumTile, origin corner) {
	stage := k.scratch.start(k.step.Stage)
	if bits, ok := k.acc.Const(); ok && bits == 0 {
		k.TileZero(t.register)
		return
	}
	if splat := k.acc.Splat(); splat != nil {
		for at := 0; at < vec.TileRowBytes; at += k.ISA.Bytes() {
			k.Store(stage.Plus(at), k.Splat(k.scalars[splat.ID]), nil)
		}
		k.TileLoad(t.register, stage, k.long(0), false)
		return
	}
	at, stride := k.placeOf(t, k.plan.Of(k.acc).Buffer, origin)
	if !k.fills(t) {
		k.copySums(t, stage, vec.TileRowBytes, at, stride)
		at, stride = stage, vec.TileRowBytes
	}
	k.TileLoad(t.register, at, k.long(stride), false)
}

func (k microkernel) storeSums(t sumTile, origin corner) {
	at, stride := k.placeOf(t, k.result, origin)
	if k.fills(t) {
		k.TileStore(t.register, at, stride)
		return
	}
	stage := k.scratch.start(k.step.Stage)
	k.TileStore(t.register, stage, vec.TileRowBytes)
	k.copySums(t, at, stride, stage, vec.TileRowBytes)
}

// copySums copies the part of a tile that is within the product, in whole vectors.
func (k microkernel) copySums(t sumTile, to vec.Address, toStride int, from vec.Address, fromStride int) {
	for row := range t.rows {
		for at := 0; at < 4*t.columns; at += k.ISA.Bytes() {
			k.Store(to.Plus(row*toStride+at), k.Load(k.Vector(ir.I32), from.Plus(row*fromStride+at), nil), nil)
		}
	}
}
