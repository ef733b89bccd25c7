// Package matmul describes the microkernel of a dot: its instruction, its block of registers, and its packed operand.
//
// With AVX2, a 96×64 product in f32 is cut into blocks of a few rows by two or three vectors, whose sums stay in registers.
// Each step along the depth loads the block's vectors from the right operand, and multiplies them by one broadcast element
// from each row of the left. The left operand is read where it lies. The right one is first copied into panels of the
// block's width, so that the microkernel reads it from start to end.
package matmul

import (
	"fmt"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// Instruction is a multiply-add of vectors, around which a microkernel is built.
type Instruction struct {
	Name         string
	Op           vec.Op  // with the arguments (sum, left, right); None stands for the elementwise FMA
	Operand, Sum ir.Kind // a lane holds one sum, or as many operands as fit it

	// UnsignedRight says that the right operand is read as unsigned, and comes before the left.
	UnsignedRight bool

	temporaries int                 // the vector registers that it needs besides its arguments
	available   func(*vec.ISA) bool // nil if every instruction set has it
}

// instructions lists the fastest first.
var instructions = []*Instruction{
	{Name: "4-way i8 dot products", Op: vec.DotQuads, Operand: ir.I8, Sum: ir.I32, UnsignedRight: true,
		available: func(isa *vec.ISA) bool { return isa.DotQuads }},
	{Name: "2-way i16 dot products", Op: vec.DotPairs, Operand: ir.I16, Sum: ir.I32, temporaries: 1},
	{Name: "f32 multiply-adds", Operand: ir.F32, Sum: ir.F32},
	{Name: "f64 multiply-adds", Operand: ir.F64, Sum: ir.F64},
}

// Choose returns the fastest instruction that isa has for sums of a kind, and the names of the faster ones that it lacks.
func Choose(sum ir.Kind, isa *vec.ISA) (chosen *Instruction, lacking []string) {
	for _, in := range instructions {
		switch {
		case in.Sum != sum:
		case in.available == nil || in.available(isa):
			return in, lacking
		default:
			lacking = append(lacking, in.Name)
		}
	}
	panic(fmt.Sprintf("no instruction sums products in %v", sum))
}

// Group returns how many products the instruction adds to each lane.
func (in *Instruction) Group() int { return in.Sum.Bytes() / in.Operand.Bytes() }

// Block is the part of a product that the microkernel holds in registers.
type Block struct{ Rows, Vectors int }

// maxBlockRows leaves a scalar register for the address of each row.
const maxBlockRows = 8

// ChooseBlock returns the block that covers an m×n product in the fewest cycles.
func ChooseBlock(m, n int, in *Instruction, isa *vec.ISA) Block {
	width := in.Sum.Bytes() / 4 // registers in a vector
	spare := 1 + in.temporaries // the 1 is for the element of the left operand
	vectors := (n + isa.Lanes - 1) / isa.Lanes
	best, least := Block{}, 0
	for rows := min(m, maxBlockRows); rows > 0; rows-- {
		for across := 1; across <= vectors && (rows*across+across+spare)*width <= isa.Registers; across++ {
			cost := func(rows int) int {
				return vectors/across*blockCost(rows, across*width) + blockCost(rows, vectors%across*width)
			}
			if total := m/rows*cost(rows) + cost(m%rows); least == 0 || total < least {
				best, least = Block{rows, across}, total
			}
		}
	}
	return best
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
