package target

import (
	"fmt"

	"github.com/tilego/tilego/internal/ir"
)

// VISA is what differs between the chips behind Intel's virtual ISA.
type VISA struct {
	Int64          bool // sums, left shifts and conversions of 64-bit integers
	RoundsDivision bool // correctly rounded quotients and square roots
	LargeFileWarps int  // the most that a program can have if each takes twice the registers
}

// ParseIntel returns visa-dg2 or visa-pvc. A warp is the SIMD lanes of one hardware thread, as many as a register has
// dwords, so that each register of a thread IR program is one of the chip's.
func ParseIntel(name string) (*Target, error) {
	const hardwareThreads, registers = 64, 128 // of a program, and of each thread
	t := &Target{
		Name:          name,
		MaxCluster:    1,
		NamedBarriers: 1,
		MaxRegisters:  registers,
		SharedPerCore: 128 << 10,
		VectorBytes:   16,
		Arithmetic: Arithmetic{
			Converted:  []ir.Kind{ir.F16, ir.BF16},
			AtomicAdd:  []ir.Kind{ir.F32},
			AtomicBits: 32,
			CASBits:    32,
			Math:       []string{"rsqrt"},
			ApproxMath: []string{"exp2", "log2", "sin", "cos"},
		},
	}
	operands := []ir.Kind{ir.F16, ir.BF16, ir.I8}
	switch name {
	case "visa-dg2":
		t.WarpSize, t.SharedBytes = 8, 64<<10
		t.VISA, t.Arithmetic.NoFloat64 = VISA{LargeFileWarps: hardwareThreads}, true
	case "visa-pvc":
		t.WarpSize, t.SharedBytes = 16, 128<<10
		t.VISA = VISA{Int64: true, RoundsDivision: true, LargeFileWarps: hardwareThreads / 2}
		t.Arithmetic.AtomicAdd = append(t.Arithmetic.AtomicAdd, ir.F64)
		t.BlockAccess, operands = true, append(operands, ir.F32)
	default:
		return nil, fmt.Errorf("unknown GPU target %q: want visa-dg2 or visa-pvc", name)
	}
	t.MaxThreads, t.RegistersPerCore = hardwareThreads*t.WarpSize, hardwareThreads*registers*t.WarpSize
	for _, k := range operands {
		t.Matrices = append(t.Matrices, systolicMatrix(k, t.WarpSize))
	}
	return t, nil
}

// systolicMatrix returns dpas.8.8, whose K is 8 words. A lane has a column of B and of C, and A's words lie row after
// row across the lanes.
func systolicMatrix(k ir.Kind, lanes int) Matrix {
	const rows, depth = 8, 8
	perWord := 4 / k.Bytes()
	m := Matrix{Product: Product{M: rows, N: lanes, K: depth * perWord, A: k, B: k, C: ir.F32}}
	if k == ir.I8 {
		m.C = ir.I32
	}
	for col := 1; col < perWord; col *= 2 {
		m.FragA.Elements = append(m.FragA.Elements, [2]int{0, col})
	}
	for word := 1; word < rows*depth; word *= 2 {
		if place := [2]int{word / depth, word % depth * perWord}; word < lanes {
			m.FragA.Lanes = append(m.FragA.Lanes, place)
		} else {
			m.FragA.Elements = append(m.FragA.Elements, place)
		}
	}
	columns := func(height int) (f Fragment) {
		for row := 1; row < height; row *= 2 {
			f.Elements = append(f.Elements, [2]int{row, 0})
		}
		for col := 1; col < lanes; col *= 2 {
			f.Lanes = append(f.Lanes, [2]int{0, col})
		}
		return f
	}
	m.FragB, m.FragC = columns(m.K), columns(rows)
	return m
}
