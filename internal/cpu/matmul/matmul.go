// Package matmul describes the microkernel of a dot: its instruction, its block of registers, and its packed operand.
//
// With AVX2, a 96×64 product in f32 is cut into blocks of a few rows by two or three vectors, whose sums stay in registers.
// Each step along the depth loads the block's vectors from the right operand, and multiplies them by one broadcast element
// from each row of the left. The left operand is read where it lies. The right one is first copied into panels of the
// block's width, so that the microkernel reads it from start to end. One that is in panels already is read where it lies.
//
// With tile registers, a block is two by two tiles of sums, and a step takes two tiles of each operand.
package matmul

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// Instruction is a multiply-add of vectors or of tile registers, around which a microkernel is built.
type Instruction struct {
	Name         string
	Op           vec.Op  // with the arguments (sum, left, right); None stands for the elementwise FMA
	Operand, Sum ir.Kind // a lane holds one sum, or as many operands as fit it

	// Excess, if not 0, is added to the right operand's bytes to make them unsigned. They then come before the left's.
	Excess int

	temporaries int                 // the vector registers that it needs besides its arguments
	available   func(*vec.ISA) bool // nil if every instruction set has it
}

// instructions lists the fastest first.
var instructions = []*Instruction{
	{Name: "i8 tile products", Op: vec.TileDot, Operand: ir.I8, Sum: ir.I32, available: func(isa *vec.ISA) bool { return isa.Tiles }},
	{Name: "2×2 i8 products", Op: vec.DotSquares, Operand: ir.I8, Sum: ir.I32, temporaries: 3,
		available: func(isa *vec.ISA) bool { return isa.ByteSquares }},
	{Name: "4-way i8 dot products", Op: vec.DotBytes, Operand: ir.I8, Sum: ir.I32, available: func(isa *vec.ISA) bool { return isa.DotBytes }},
	{Name: "4-way i8 dot products", Op: vec.DotQuads, Operand: ir.I8, Sum: ir.I32, Excess: 128,
		available: func(isa *vec.ISA) bool { return isa.DotQuads }},
	{Name: "4-way dot products of small i8", Op: vec.DotSmallQuads, Operand: ir.I8, Sum: ir.I32, Excess: SmallBytes, temporaries: 2,
		available: func(isa *vec.ISA) bool { return isa.DotSmallQuads }},
	{Name: "2-way i16 dot products", Op: vec.DotPairs, Operand: ir.I16, Sum: ir.I32, temporaries: 1},
	{Name: "bf16 tile products", Op: vec.TileDot, Operand: ir.BF16, Sum: ir.F32, available: func(isa *vec.ISA) bool { return isa.Tiles }},
	{Name: "2×2 bf16 products", Op: vec.DotSquares, Operand: ir.BF16, Sum: ir.F32, temporaries: 3,
		available: func(isa *vec.ISA) bool { return isa.HalfSquares }},
	{Name: "2-way bf16 dot products", Op: vec.DotHalves, Operand: ir.BF16, Sum: ir.F32, available: func(isa *vec.ISA) bool { return isa.DotHalves }},
	{Name: "f32 multiply-adds", Operand: ir.F32, Sum: ir.F32},
	{Name: "f64 multiply-adds", Operand: ir.F64, Sum: ir.F64},
}

// SmallBytes bounds the magnitude of a right operand that is Small, as four-bit weights are.
const SmallBytes = vec.MaxSmallQuad / 2

// Product is what the choice of an instruction depends on.
type Product struct {
	Batch, M, K, N int
	Operand, Sum   ir.Kind
	Panels         ir.Kind // what the right operand's elements are stored as, if it is in panels already
	Small          bool    // the right operand is bytes within ±SmallBytes
}

// Choose returns the fastest instruction that isa has for a product.
func Choose(p Product, isa *vec.ISA) *Instruction {
	for _, in := range instructions {
		if in.suits(p) && (in.available == nil || in.available(isa)) {
			return in
		}
	}
	panic(fmt.Sprintf("no instruction sums products in %v", p.Sum))
}

// Lacking returns the names of the faster instructions that other processors of isa's family have for a product.
func Lacking(p Product, isa *vec.ISA) (names []string) {
	for _, in := range instructions[:slices.Index(instructions, Choose(p, isa))] {
		if slices.ContainsFunc(vec.Sets(), func(other *vec.ISA) bool { return other.Arch == isa.Arch && Choose(p, other) == in }) {
			names = append(names, in.Name)
		}
	}
	return names
}

// OneByOne reports whether so many vectors are best multiplied by a matrix one by one, with no microkernel. That needs no
// packing and fills every lane, but each sum must end across its lanes.
func OneByOne(vectors, depth int, operand ir.Kind, isa *vec.ISA) bool {
	return vectors < minMatrixRows && depth >= 64 || vectors <= isa.Lanes/2 && depth >= LongRow && operand == ir.F32
}

// LongRow is a depth beside which the sums across the lanes take little time.
const LongRow = 256

// TooFewToPack reports whether a left operand has so few rows that the right is best read in its own rows. Packing would take
// longer than multiplying, and meanwhile nothing more would be on its way from memory.
func TooFewToPack(rows int) bool { return rows <= maxBlockRows }

// minMatrixRows is the least for which an instruction that takes several rows at once is chosen.
const minMatrixRows = 5

func (in *Instruction) suits(p Product) bool {
	if in.Sum != p.Sum || in.Operand == ir.BF16 && p.Operand != ir.BF16 || in.Op == vec.DotSmallQuads && !p.Small {
		return false
	}
	if in.Depth() == in.Group() {
		return true
	}
	// Panels cannot be padded to a whole depth. Other operands can, if that does not more than double them.
	return p.M >= minMatrixRows && 2*p.K >= in.Depth() && (p.Panels == ir.Invalid || p.K%in.Depth() == 0)
}

// OnTiles reports whether the instruction works on tile registers.
func (in *Instruction) OnTiles() bool { return in.Op == vec.TileDot }

// Depth returns how many products a step of the instruction's microkernel adds to each sum.
func (in *Instruction) Depth() int {
	switch in.Op {
	case vec.TileDot:
		return vec.TileRows * in.Group()
	case vec.DotSquares:
		return 4 * in.Group() // a vector from each row of the left operand
	}
	return in.Group()
}

// Group returns how many operands a lane holds.
func (in *Instruction) Group() int { return in.Sum.Bytes() / in.Operand.Bytes() }

// Block is the part of a product that the microkernel holds in registers.
type Block struct{ Rows, Vectors int }

// These leave a scalar register for the address of each row, and of each panel that is read where it lies.
const (
	maxBlockRows   = 8
	maxBlockPanels = 4
)

// chooseBlock returns the block that covers a product in the fewest cycles.
func chooseBlock(p Product, in *Instruction, isa *vec.ISA) Block {
	m, vectors := p.M, (p.N+isa.Lanes-1)/isa.Lanes
	if in.OnTiles() {
		tiles := min((p.N+vec.TileRows-1)/vec.TileRows, 2)
		return Block{min(m, 2*vec.TileRows), tiles * vec.TileRows / isa.Lanes}
	}
	width := in.Sum.Bytes() / 4 // registers in a vector
	spare := 1 + in.temporaries // the 1 is for the element of the left operand
	unit, most := 1, vectors
	if p.Panels != ir.Invalid {
		unit = PanelColumns / isa.Lanes
		most = min(vectors, maxBlockPanels*unit)
	}
	best, least := Block{}, 0
	for rows := min(m, maxBlockRows); rows > 0; rows-- {
		if in.Op == vec.DotSquares && rows%2 != 0 {
			continue
		}
		for across := unit; across <= most && (rows*across+across+spare)*width <= isa.Registers; across += unit {
			if total := (Block{rows, across}).cost(m, vectors, width); least == 0 || total < least {
				best, least = Block{rows, across}, total
			}
		}
	}
	return best
}

// cost is [blockCost] for all the blocks of so many rows and vectors. A vector takes width registers.
func (b Block) cost(rows, vectors, width int) int {
	strip := func(rows int) int {
		return vectors/b.Vectors*blockCost(rows, b.Vectors*width) + blockCost(rows, vectors%b.Vectors*width)
	}
	return rows/b.Rows*strip(b.Rows) + strip(rows%b.Rows)
}

// blockCost returns the time of one step along the depth, in sixteenths of a cycle. Two multiplications start in a cycle
// and take four, and two loads. Loads and the loop also take issue slots from a thread that shares the core, and most of all
// those that stream from the L2 cache.
func blockCost(rows, registers int) int {
	if rows == 0 || registers == 0 {
		return 0
	}
	return 8*max(rows*registers, rows+registers, 9) + 5*registers + 3*rows + 4
}
