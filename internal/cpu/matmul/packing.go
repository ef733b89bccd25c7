package matmul

import (
	"fmt"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// PanelColumns is the width of the panels that tl.ToPanels makes. A row of one is a cache line, an AVX-512 vector and
// the row of a tile register, so that one layout serves every instruction set.
const PanelColumns = 16

// Packing says how one dot is cut into blocks, and so how its right operand lies in panels. Where a lane takes several
// products at once, their factors lie together.
type Packing struct {
	Product
	Transposed  bool // the right operand is [N, K] before it is packed
	ByRows      bool // it is not packed, but read in its own rows
	Instruction *Instruction
	Block       Block
	Band        int // the columns that all the rows meet before any meets the next: whole blocks
	Lanes       int
}

// Plan returns the fastest packing of a product. Its K is rounded up to whole instructions.
func Plan(p Product, isa *vec.ISA) Packing {
	in := Choose(p, isa)
	p.K = (p.K + in.Depth() - 1) / in.Depth() * in.Depth()
	packing := Packing{Product: p, Instruction: in, Block: chooseBlock(p, in, isa), Lanes: isa.Lanes}
	packing.Band = packing.chooseBand(isa.Caches)
	return packing
}

// InnerProducts returns the plan for a few rows of f32 whose right operand is [N, K], and is not packed. Its block has all
// the rows, and for each as many vectors as the right rows that it takes at once.
func InnerProducts(p Product, isa *vec.ISA) Packing {
	block := Block{Rows: p.M, Vectors: 4}
	for (block.Rows+1)*block.Vectors >= isa.Registers {
		block.Vectors /= 2
	}
	return Packing{Product: p, Transposed: true, ByRows: true, Instruction: Choose(p, isa), Block: block, Band: p.N, Lanes: isa.Lanes}
}

// chooseBand cuts the columns into the fewest equal bands whose panels fill at most half of the second cache.
func (p Packing) chooseBand(caches vec.Caches) int {
	blocks := max(p.N/p.Width(), 1)
	if p.M <= p.Block.Rows {
		return blocks * p.Width() // the panels are read only once
	}
	most := max(caches.Second/2/(p.Depth()*p.Width()*p.Instruction.Sum.Bytes()), 1)
	bands := (blocks + most - 1) / most
	return (blocks + bands - 1) / bands * p.Width()
}

// Cycles estimates the time of the microkernel on one matrix.
func (p Packing) Cycles() float64 {
	in := p.Instruction
	steps := float64(p.K) / float64(in.Depth())
	if in.OnTiles() {
		const multiply, load = 16, 24 // for a tile register
		down, across := (p.M+vec.TileRows-1)/vec.TileRows, (p.N+vec.TileRows-1)/vec.TileRows
		return steps * float64(multiply*down*across+load*(down*((across+1)/2)+across*((down+1)/2)))
	}
	return steps * float64(p.Block.cost(p.M, (p.N+p.Lanes-1)/p.Lanes, in.Sum.Bytes()/4)) / 16
}

func (p Packing) String() string {
	if p.ByRows && p.Transposed {
		return fmt.Sprintf("blocks of %d×%d inner products with %s", p.Block.Rows, p.Block.Vectors, p.Instruction.Name)
	}
	return fmt.Sprintf("blocks of %d×%d with %s", p.Block.Rows, p.Width(), p.Instruction.Name)
}

// InPlace reports whether the right operand is in panels already. It is then a matrix with a row for each.
func (p Packing) InPlace() bool { return p.Panels != ir.Invalid }

// RowAxis returns the squeezed axis that counts the rows of an operand.
func (p Packing) RowAxis() int { return min(p.Batch-1, 1) }

// Group returns how many elements a lane of a panel holds.
func (p Packing) Group() int {
	if p.InPlace() {
		return 4 / p.Panels.Bytes()
	}
	return p.Instruction.Group()
}

// Depth returns the number of rows in a panel.
func (p Packing) Depth() int { return p.K / p.Group() }

// Width returns the number of columns in a block.
func (p Packing) Width() int { return p.Block.Vectors * p.Lanes }

// PanelWidth returns the number of columns in a panel.
func (p Packing) PanelWidth() int {
	if p.InPlace() {
		return PanelColumns
	}
	return p.Width()
}

// RowBytes returns the size of one row of a panel.
func (p Packing) RowBytes() int { return p.PanelWidth() * p.Instruction.Sum.Bytes() }

// PanelBytes returns the size of a panel.
func (p Packing) PanelBytes() int { return p.Depth() * p.RowBytes() }

// MatrixBytes returns the size of all the panels of one matrix of the batch.
func (p Packing) MatrixBytes() int {
	return (p.N + p.PanelWidth() - 1) / p.PanelWidth() * p.PanelBytes()
}
