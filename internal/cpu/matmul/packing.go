package matmul

import "fmt"

// Packing says how one dot is cut into blocks, and so how its right operand lies in panels. Where a lane takes several
// products at once, their factors lie together.
type Packing struct {
	Batch, M, K, N int
	Transposed     bool // the right operand is [N, K] before it is packed
	Instruction    *Instruction
	Block          Block
	Lanes          int
}

func (p Packing) String() string {
	return fmt.Sprintf("blocks of %d×%d with %s", p.Block.Rows, p.Width(), p.Instruction.Name)
}

// RowAxis returns the squeezed axis that counts the rows of an operand.
func (p Packing) RowAxis() int { return min(p.Batch-1, 1) }

// Depth returns the number of rows in a panel, which is the number of steps that a block takes.
func (p Packing) Depth() int { return p.K / p.Instruction.Group() }

// Width returns the number of columns in a panel.
func (p Packing) Width() int { return p.Block.Vectors * p.Lanes }

// RowBytes returns the size of one row of a panel.
func (p Packing) RowBytes() int { return p.Width() * p.Instruction.Sum.Bytes() }

// PanelBytes returns the size of a panel.
func (p Packing) PanelBytes() int { return p.Depth() * p.RowBytes() }

// MatrixBytes returns the size of all the panels of one matrix of the batch.
func (p Packing) MatrixBytes() int { return (p.N + p.Width() - 1) / p.Width() * p.PanelBytes() }
