// Package vec is the vector IR: the dialect of package ir that the CPU code generators take.
//
// A value is a scalar or a vector, which is a tile of shape [ISA.Lanes] whatever its kind. So one lowering serves
// every instruction set, and conversions are elementwise. The code generators hold kinds of 8 and 16 bits in 32-bit
// lanes, and a vector of a 64-bit kind in two registers. A pointer is the same as an i64.
//
// A function may hold the elementwise ops that [ISA.Native] accepts; const, programid, numprograms, iota and the
// broadcast of a scalar; for, while, if and exit; and the intrinsics of this package. It is one program: the code
// generator wraps it in the loop over a batch of programs. Accesses happen in the order written.
//
// Nothing is scheduled, so a value takes a register from where it is written to its last use. Constants are the
// exception: wherever they stand, they are loaded before the loops that have room for them, and are memory operands
// elsewhere. These patterns become one instruction where the processor has it:
//
//	a load, or the broadcast of a scalar load, and its only use, with no store or loop between them
//	the load of a narrow kind and its extension; a narrowing and its store
//	select(x > y, x, y) and select(x < y, x, y) on floats, which are cheaper than max and min on x86-64
//	a fusable product and the only sum that uses it
package vec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// Op names an intrinsic. An address is base + index·Scale + Disp, in bytes, with a signed index.
type Op uint8

// The intrinsics. A lane whose mask is false touches no memory, and is loaded as zero. A scalar's mask is always true.
const (
	None Op = iota

	Load     // (base, index, mask): a scalar, or a vector of consecutive elements
	Store    // (base, index, mask, x)
	Gather   // (base, indices, mask): the indices are a vector of i32 or i64
	Scatter  // (base, indices, mask, x): in the order of the lanes
	Prefetch // (base, index): never faults
	Atomic   // (base, index, x) Update: a scalar; gives the old value, and orders all accesses
	CAS      // (base, index, expected, x): likewise
	Poll     // (): pauses the program if the Go scheduler is waiting for it

	Scratch // (): the address of this worker's scratch memory, a multiple of 64

	Table    // () Lanes: a constant vector
	Shuffle  // (x, y) Lanes: lane i is lane Lanes[i] of x and y laid end to end
	Permute  // (x, indices): lane i is x[indices[i]]; an i32 index outside x gives any value
	Extract  // (x) Lane
	Insert   // (x, scalar) Lane
	MaskBits // (mask): an i32 whose bit i is lane i
	Scale    // (x, n): x·2ⁿ rounded once, for vectors of floats of which n is whole

	DotPairs      // (acc, x, y): each i32 lane of x and y holds two signed i16, whose products are added to acc
	DotQuads      // (acc, x, y): likewise, for four unsigned bytes in x and four signed bytes in y
	DotSmallQuads // (acc, x, y): likewise, if no byte of x is above MaxSmallQuad
	DotBytes      // (acc, x, y): likewise, for four signed bytes in both
	DotHalves     // (acc, x, y): likewise, for f32 lanes that hold two bf16; subnormal numbers count as zeros
	WidenPair     // (x) Lane: the low (0) or high (1) two bytes of each i32 lane, as two signed i16

	// DotSquares (acc, x, y) is for vectors of four lanes, each half of which is a row. It adds to the 2×2 matrix acc the
	// product of x and the transpose of y, whose lanes are as for DotBytes if they are i32, and else as for DotHalves.
	DotSquares

	// These work on the tile registers, which are no values: an intrinsic names them, and a Poll loses what they hold.

	TileZero  // () Tiles
	TileLoad  // (base, index, stride) Tiles: rows that are stride bytes apart
	TileStore // (base, index, stride) Tiles
	TileDot   // () Tiles, Operand: adds to the first tile the product of the others, whose lanes are as for DotHalves or DotBytes

	// The code generators bring in the rest themselves.

	Call        // (): the address of the call block
	Pause       // (): a Poll that always pauses
	Spare       // (): the address of SpareBytes of stack
	Pack        // (x, y): the low 32 bits of the lanes of two registers of i64
	TruncateAny // (x): a float to a signed integer, with the least integer for NaN and whatever is out of range
	MulWords    // (x, y): the i64 product of the low 32 bits of x and y, read as unsigned

	numOps
)

// A tile register has TileRows rows of as many 32-bit lanes, and there are TileRegisters of them.
const (
	TileRows      = 16
	TileRowBytes  = 4 * TileRows
	TileRegisters = 8
)

// MaxSmallQuad is the greatest byte of which two products with signed bytes fit an i16.
const MaxSmallQuad = 128

// SpareBytes is room for two vectors of any kind.
const SpareBytes = 2 * 128

var ops = [numOps]struct {
	name          string
	args, results int
	addresses     bool
	effects       ir.Effects
}{
	Load:          {"load", 3, 1, true, ir.Reads},
	Store:         {"store", 4, 0, true, ir.Writes},
	Gather:        {"gather", 3, 1, true, ir.Reads},
	Scatter:       {"scatter", 4, 0, true, ir.Writes},
	Prefetch:      {"prefetch", 2, 0, true, ir.Writes},
	Atomic:        {"atomic", 3, 1, true, ir.Reads | ir.Writes},
	CAS:           {"cas", 4, 1, true, ir.Reads | ir.Writes},
	Poll:          {name: "poll", effects: ir.Writes},
	Pause:         {name: "pause", effects: ir.Writes},
	Scratch:       {name: "scratch", results: 1},
	Table:         {name: "table", results: 1},
	Shuffle:       {name: "shuffle", args: 2, results: 1},
	Permute:       {name: "permute", args: 2, results: 1},
	Extract:       {name: "extract", args: 1, results: 1},
	Insert:        {name: "insert", args: 2, results: 1},
	MaskBits:      {name: "maskbits", args: 1, results: 1},
	DotPairs:      {name: "dotpairs", args: 3, results: 1},
	DotQuads:      {name: "dotquads", args: 3, results: 1},
	DotSmallQuads: {name: "dotsmallquads", args: 3, results: 1},
	DotBytes:      {name: "dotbytes", args: 3, results: 1},
	DotHalves:     {name: "dothalves", args: 3, results: 1},
	DotSquares:    {name: "dotsquares", args: 3, results: 1},
	WidenPair:     {name: "widenpair", args: 1, results: 1},
	TileZero:      {name: "tilezero", effects: ir.Writes},
	TileLoad:      {"tileload", 3, 0, true, ir.Reads | ir.Writes},
	TileStore:     {"tilestore", 3, 0, true, ir.Writes},
	TileDot:       {name: "tiledot", effects: ir.Writes},
	Scale:         {name: "scale", args: 2, results: 1},
	Call:          {name: "call", results: 1},
	Spare:         {name: "spare", results: 1},
	Pack:          {name: "pack", args: 2, results: 1},
	TruncateAny:   {name: "truncateany", args: 1, results: 1},
	MulWords:      {name: "mulwords", args: 2, results: 1},
}

func (op Op) String() string { return ops[op].name }

// Intrinsic is the Attr of this package's ops.
type Intrinsic struct {
	Op    Op
	Scale uint8 // 1, 2, 4 or 8
	Disp  int32

	Volatile  bool // a load that is never merged or moved
	Streaming bool // a store that bypasses the caches; its address must be a multiple of the register's size
	Once      bool // a tile load whose memory need not stay in the first cache
	Far       bool // a prefetch into the second cache rather than the first

	Update ir.Update
	Lane   uint8
	Lanes  Lanes

	Tiles   [3]uint8 // the numbers of tile registers; only TileDot has more than one
	Operand ir.Kind  // BF16 or I8
}

// Of returns the intrinsic that op is. For any other op, or nil, its Op is None.
func Of(op *ir.Op) (in Intrinsic) {
	if op != nil && op.Code == ir.OpIntrinsic {
		in, _ = op.Attr.(Intrinsic)
	}
	return in
}

// Effects says what the intrinsic does besides giving a result.
func (in Intrinsic) Effects() ir.Effects {
	if in.Volatile {
		return ir.Reads | ir.Writes
	}
	return ops[in.Op].effects
}

// PairByte returns which of a block of 16 bytes a WidenPair wants at place i, before it shifts the i16 down by 8.
func (in Intrinsic) PairByte(i int) uint64 { return uint64(i%16/4*4 + 2*int(in.Lane) + i%4/2) }

func (in Intrinsic) String() string {
	words := []string{in.Op.String()}
	add := func(present bool, format string, args ...any) {
		if present {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	add(in.Op == Atomic, "%v", in.Update)
	add(in.Scale > 1, "*%d", in.Scale)
	add(in.Disp != 0, "%+d", in.Disp)
	add(in.Volatile, "volatile")
	add(in.Streaming, "streaming")
	add(in.Far, "far")
	add(in.Once, "once")
	add(in.Op == Extract || in.Op == Insert || in.Op == WidenPair, "%d", in.Lane)
	add(in.Op == TileZero || in.Op == TileLoad || in.Op == TileStore, "%d", in.Tiles[0])
	add(in.Op == TileDot, "%v %d", in.Operand, in.Tiles)
	add(in.Op == Shuffle, "%d", in.Lanes.All())
	add(in.Op == Table, "%#x", in.Lanes.All())
	return strings.Join(words, " ")
}

// Check applies the intrinsic's type rule.
func (in Intrinsic) Check(op *ir.Op) error {
	info := ops[in.Op]
	if len(op.Args) != info.args || len(op.Results) != info.results {
		return fmt.Errorf("%v has %d operands and %d results, want %d and %d", in.Op, len(op.Args), len(op.Results), info.args, info.results)
	}
	if info.addresses {
		return in.checkAccess(op)
	}
	if info.results == 0 {
		return nil
	}
	args, t, ok := ir.TypesOf(op.Args), op.Result().Type, true
	switch in.Op {
	case Table:
		ok = len(in.Lanes.All()) == t.Shape.Size()
	case Shuffle:
		ok = args[0] == t && args[1] == t && len(in.Lanes.All()) == t.Shape.Size()
		for _, lane := range in.Lanes.All() {
			ok = ok && lane < uint64(2*t.Shape.Size())
		}
	case Permute:
		ok = args[0] == t && args[1] == t.WithElem(ir.I32)
	case Extract:
		ok = args[0].Element() == t && int(in.Lane) < args[0].Shape.Size()
	case Insert:
		ok = args[0] == t && args[1] == t.Element() && int(in.Lane) < t.Shape.Size()
	case MaskBits:
		ok = args[0].Elem == ir.I1 && args[0].IsTile()
	case Scale:
		ok = (t.Elem == ir.F32 || t.Elem == ir.F64) && t.IsTile() && args[0] == t && args[1] == t
	case WidenPair:
		ok = t.Elem == ir.I32 && t.IsTile() && args[0] == t && in.Lane < 2
	case DotSquares:
		ok = (t.Elem == ir.F32 || t.Elem == ir.I32) && t.Shape.Size() == 4 && args[0] == t && args[1] == t && args[2] == t
	case DotHalves:
		ok = t.Elem == ir.F32 && t.IsTile() && args[0] == t && args[1] == t && args[2] == t
	case DotPairs, DotQuads, DotSmallQuads, DotBytes:
		ok = t.Elem == ir.I32 && t.IsTile() && args[0] == t && args[1] == t && args[2] == t
	}
	if !ok {
		return fmt.Errorf("%v cannot turn %v into %v", in, args, t)
	}
	return nil
}

func (in Intrinsic) checkAccess(op *ir.Op) error {
	base, index, spread := op.Args[0].Type, op.Args[1].Type, in.Op == Gather || in.Op == Scatter
	switch {
	case !base.IsScalar() || base.Elem != ir.I64 && base.Elem != ir.Ptr:
		return fmt.Errorf("the base is %v, want a scalar i64 or pointer", base)
	case index.IsTile() != spread || index.Elem != ir.I64 && (!spread || index.Elem != ir.I32):
		return fmt.Errorf("%v cannot take an index of %v", in.Op, index)
	case in.Scale != 1 && in.Scale != 2 && in.Scale != 4 && in.Scale != 8:
		return fmt.Errorf("the scale is %d, want 1, 2, 4 or 8", in.Scale)
	case in.Op == Prefetch, in.Op == TileLoad, in.Op == TileStore:
		return nil
	}
	t := op.Args[len(op.Args)-1].Type
	if len(op.Results) > 0 {
		t = op.Result().Type
	}
	switch {
	case t.Elem == ir.I1:
		return errors.New("a mask cannot be in memory")
	case in.Op == Atomic || in.Op == CAS:
		if !t.IsScalar() || op.Args[2].Type != t {
			return fmt.Errorf("%v cannot turn %v into %v", in.Op, op.Args[2].Type, t)
		}
	case op.Args[2].Type != t.WithElem(ir.I1) || t.IsScalar() && (spread || !op.Args[2].IsTrue()):
		return fmt.Errorf("the mask of %v does not suit %v", op.Args[2].Type, t)
	}
	return nil
}

// Lanes is a number for each lane, in a form that compares with ==.
type Lanes string

// LanesOf packs numbers.
func LanesOf[T int | uint64](numbers []T) Lanes {
	packed := make([]byte, 0, 8*len(numbers))
	for _, n := range numbers {
		packed = binary.LittleEndian.AppendUint64(packed, uint64(n))
	}
	return Lanes(packed)
}

// All returns the numbers in a new slice.
func (l Lanes) All() []uint64 {
	numbers := make([]uint64, len(l)/8)
	for i := range numbers {
		numbers[i] = binary.LittleEndian.Uint64([]byte(l[8*i : 8*i+8]))
	}
	return numbers
}
