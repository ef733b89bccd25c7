package thread

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// What a block access demands of its array. Besides, the width is at most the pitch, and it and x cover whole words.
const (
	BlockAlignment      = 64 // of the base; also the least width
	BlockPitchAlignment = 16
	BlockMaxSize        = 1 << 24 // of the width, the height and the pitch
)

var blockOperands = kinds{ptr, i32, i32, i32, i32, i32}

// Fragment returns where the elements of a BlockLoad or a BlockStore lie in memory, counted from (y, x).
func (in Intrinsic) Fragment(t *target.Target) target.Fragment {
	m, _ := t.Matrix(in.Product.A, in.Product.B)
	swapped := func(bases [][2]int) [][2]int {
		bases = slices.Clone(bases)
		for i, base := range bases {
			bases[i] = [2]int{base[1], base[0]}
		}
		return bases
	}
	switch {
	case in.Code == BlockStore:
		return m.FragC
	case in.Count == 0:
		return m.FragA
	case in.Has(Transposed):
		return target.Fragment{Elements: swapped(m.FragB.Elements), Lanes: swapped(m.FragB.Lanes)}
	}
	return m.FragB
}

func checkBlockLoad(in Intrinsic, rest, results []*ir.Value) error {
	return want(len(rest) == 0 && allOf(i32, results) && (in.Count == 1 || in.Flags == 0), "gives words, and transposes only B")
}

func checkBlockStore(_ Intrinsic, values, results []*ir.Value) error {
	return want(len(results) == 0 && len(values) > 0 && allOf(values[0].Type.Elem, values) && slices.Contains([]int{16, 32}, values[0].Type.Elem.Bits()),
		"takes values of one kind, of 16 or 32 bits")
}

func hasBlocks(t *target.Target, in Intrinsic, op *ir.Op) bool {
	m, ok := t.Matrix(in.Product.A, in.Product.B)
	elements := len(op.Args) - len(blockOperands) + len(op.Results)*4/max(in.Product.A.Bytes(), 1)
	return t.BlockAccess && ok && m.Product == in.Product && elements == 1<<len(in.Fragment(t).Elements)
}
