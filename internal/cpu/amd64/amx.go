package amd64

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// This file selects and encodes the instructions of AMX. A function configures the tile registers whenever it is entered
// or resumed, and releases them whenever it returns. So it may resume on any thread, and leaves no 8 KiB of state for
// the operating system to save. Linux keeps that state across a signal.

func tileOp(s selector, what vec.Intrinsic, op *ir.Op) {
	in := mach.Inst{Size: 16, Imm: tileNumbers(what.Tiles)}
	switch {
	case what.Op == vec.TileZero:
		in.Op = tilezero
	case what.Op == vec.TileStore:
		in.Op = tilestored
	case what.Op == vec.TileLoad && what.Once:
		in.Op = tileloaddt1
	case what.Op == vec.TileLoad:
		in.Op = tileloadd
	case what.Operand == ir.BF16:
		in.Op = tdpbf16ps
	default:
		in.Op = tdpbssd
	}
	if len(op.Args) > 0 {
		in = s.at(in, op)
		if in.Args[mach.Index] != mach.None {
			sum := s.general(s.at(mach.Inst{Op: lea, Size: 8}, op).With(mach.Memory))
			in.Args[mach.Base], in.Mem.Disp = sum, 0
		}
		in.Args[mach.Index], in.Mem.Scale = s.Reg(op.Args[2]), 1
	}
	s.Do(in)
}

func tileNumbers(tiles [3]uint8) int64 {
	return int64(tiles[0]) | int64(tiles[1])<<8 | int64(tiles[2])<<16
}

func (e *encoder) onTiles(in mach.Inst) {
	tile := func(i int) mach.Reg { return mach.Real(mach.Vector, uint8(in.Imm>>(8*i))) }
	m := tile(1)
	if in.Mem.Place != mach.Nowhere {
		m = mach.Memory
	}
	e.vector(&in, tile(0), tile(2), m)
}

func usesTiles(f *mach.Func) bool {
	return slices.ContainsFunc(f.Insts, func(in mach.Inst) bool { return in.Op&layoutMask == onTiles })
}

// configureTiles returns the instruction that gives every tile register its full size, and adds its operand to f.
func configureTiles(f *mach.Func) mach.Inst {
	const palette, widths, heights = 0, 16, 48
	config := make([]byte, 64)
	config[palette] = 1
	for tile := range vec.TileRegisters {
		config[widths+2*tile], config[heights+tile] = vec.TileRowBytes, vec.TileRows
	}
	f.Consts = append(f.Consts, string(config))
	return mach.Inst{Op: ldtilecfg, Size: 16, Mem: mach.Mem{Place: mach.Pool, Disp: int32(len(f.Consts) - 1)}}
}
