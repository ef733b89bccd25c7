package mach

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// Selector collects the instructions that a target picks for each op in turn.
type Selector struct {
	ISA *vec.ISA

	target Target
	f      *Func
	values []selected // by ID
	consts map[constant]Reg
	shared map[Inst]Reg // what Once has emitted since the last edge of a block
	epoch  int32        // changes at each write to memory and each edge of a block
}

type selected struct {
	reg         Reg
	uses, epoch int32
}

type constant struct {
	class Class
	bytes string
}

func selectInstructions(f *ir.Func, isa *vec.ISA, target Target) *Func {
	s := &Selector{ISA: isa, target: target, values: make([]selected, f.NumValues()), consts: map[constant]Reg{}, shared: map[Inst]Reg{}}
	ops := s.countUses(f.Body)
	s.f = &Func{Insts: make([]Inst, 0, ops+ops/4), virtuals: make([]virtual, 1, ops+ops/4), Labels: ExitLabel + 1}
	s.block(f.Body)
	return s.f
}

// countUses counts the uses by ops that are needed, and returns the number of those ops.
func (s *Selector) countUses(block *ir.Block) (ops int) {
	for _, v := range block.Yields {
		s.values[v.ID].uses++
	}
	for _, op := range slices.Backward(block.Ops) {
		if !s.needs(op) {
			continue
		}
		ops++
		for _, inner := range op.Blocks {
			ops += s.countUses(inner)
		}
		for _, v := range op.Args {
			s.values[v.ID].uses++
		}
	}
	return ops
}

func (s *Selector) needs(op *ir.Op) bool {
	return len(op.Blocks) > 0 || len(op.Results) == 0 || s.values[op.Result().ID].uses > 0 || op.Effects()&ir.Writes != 0
}

func (s *Selector) block(block *ir.Block) {
	s.edge()
	for _, op := range block.Ops {
		switch {
		case op.Code == ir.OpWhile:
			s.loop(op)
		case op.Code == ir.OpIf:
			s.choice(op)
		case op.Code == ir.OpExit:
			s.Do(Inst{Kind: Jump, Imm: ExitLabel})
		case vec.Of(op).Op == vec.Poll:
			s.Do(Inst{Kind: Poll}.With(s.Temp(General)))
		case vec.Of(op).Op == vec.Pause:
			s.Do(Inst{Kind: Poll, Imm: Always})
		case s.needs(op) && !isConstant(op):
			s.target.Select(s, op)
			if op.Effects()&ir.Writes != 0 && vec.Of(op).Op != vec.Prefetch {
				s.epoch++
			} else if len(op.Results) > 0 {
				s.values[op.Result().ID].epoch = s.epoch
			}
		}
	}
	s.edge()
}

func (s *Selector) edge() {
	s.epoch++
	clear(s.shared)
}

func (s *Selector) loop(op *ir.Op) {
	body, id := op.Blocks[0], s.newRegion()
	r := region{params: s.define(body.Params)}
	r.sources[0] = s.Regs(op.Args)
	s.Do(Inst{Kind: beginLoop, Imm: id})
	s.block(body)
	s.Do(Inst{Kind: endLoop, Imm: id, Cond: s.target.Test(s, body.Yields[0])})
	r.sources[1], r.results = s.Regs(body.Yields[1:]), s.define(op.Results)
	s.f.regions[id] = r
}

func (s *Selector) choice(op *ir.Op) {
	id := s.newRegion()
	var r region
	s.Do(Inst{Kind: beginIf, Imm: id, Cond: s.target.Test(s, op.Args[0])})
	for i, end := range []Kind{beginElse, endIf} {
		s.block(op.Blocks[i])
		r.sources[i] = s.Regs(op.Blocks[i].Yields)
		s.Do(Inst{Kind: end, Imm: id})
	}
	r.results = s.define(op.Results)
	s.f.regions[id] = r
}

func (s *Selector) newRegion() int64 {
	s.f.regions = append(s.f.regions, region{})
	return int64(len(s.f.regions) - 1)
}

// Regs returns the register of each value.
func (s *Selector) Regs(values []*ir.Value) []Reg {
	regs := make([]Reg, len(values))
	for i, v := range values {
		regs[i] = s.Reg(v)
	}
	return regs
}

func (s *Selector) define(values []*ir.Value) []Reg {
	for _, v := range values {
		s.Set(v, s.f.newReg(s.ClassOf(v.Type)))
	}
	return s.Regs(values)
}

// ClassOf returns the class of the register that holds a value of type t.
func (s *Selector) ClassOf(t ir.Type) Class {
	switch {
	case t.IsScalar() && t.Elem != ir.F32 && t.Elem != ir.F64:
		return General
	case t.Elem == ir.I1 && s.ISA.Masks > 0:
		return Mask
	}
	return Vector
}

// Do appends an instruction.
func (s *Selector) Do(in Inst) { s.f.Insts = append(s.f.Insts, in) }

// Emit appends an instruction with a new register for its result, and returns that.
func (s *Selector) Emit(class Class, in Inst) Reg {
	in.Dst = s.f.newReg(class)
	s.Do(in)
	return in.Dst
}

// Once is like Emit for an instruction with no effect, whose result it reuses within a block.
func (s *Selector) Once(class Class, in Inst) Reg {
	if s.shared[in] == None {
		s.shared[in] = s.Emit(class, in)
	}
	return s.shared[in]
}

// Temp returns a register with no value, which the one instruction that has it as a source may overwrite.
func (s *Selector) Temp(class Class) Reg { return s.f.newReg(class) }

// Set says which register holds v. Values may share one.
func (s *Selector) Set(v *ir.Value, r Reg) { s.values[v.ID].reg = r }

// Reg returns the register that holds v. It emits nothing.
func (s *Selector) Reg(v *ir.Value) Reg {
	if s.values[v.ID].reg == None {
		s.Set(v, s.constantOf(v))
	}
	return s.values[v.ID].reg
}

// Folds reports whether v has one use, and could be computed here instead, even if it reads memory.
func (s *Selector) Folds(v *ir.Value) bool {
	return s.values[v.ID].uses == 1 && s.values[v.ID].epoch == s.epoch
}

// FoldedLoad returns the load without a mask that defines v, if the use at hand may do it instead.
func (s *Selector) FoldedLoad(v *ir.Value) *ir.Op {
	if vec.Of(v.Def).Op == vec.Load && s.Folds(v) && v.Def.Args[2].IsTrue() {
		return v.Def
	}
	return nil
}

// Unsupported stops at an op that the earlier steps should have expanded.
func Unsupported(op *ir.Op) {
	panic(fmt.Sprintf("no instruction for %v %v from %v to %v", op.Code, op.Attr, ir.TypesOf(op.Args), ir.TypesOf(op.Results)))
}

func isConstant(op *ir.Op) bool {
	return op.Code == ir.OpConst || op.Code == ir.OpIota || op.Code == ir.OpBroadcast && op.Args[0].Is(ir.OpConst) ||
		vec.Of(op).Op == vec.Table
}

func (s *Selector) constantOf(v *ir.Value) Reg {
	t := v.Type
	lanes := make([]uint64, t.Shape.Size())
	switch known, isSplat := v.Const(); {
	case isSplat && t.Elem != ir.I1 && s.ClassOf(t) == Vector:
		return s.Splat(LaneBytes(t.Elem), known)
	case isSplat && t.IsScalar():
		return s.Int(known)
	case isSplat:
		lanes = slices.Repeat([]uint64{known}, len(lanes))
	case v.Is(ir.OpIota):
		for i := range lanes {
			lanes[i] = uint64(i)
		}
	default:
		lanes = vec.Of(v.Def).Lanes.All()
	}
	if t.Elem == ir.I1 {
		return s.MaskOf(len(lanes), func(lane int) bool { return lanes[lane] != 0 })
	}
	return s.Table(LaneBytes(t.Elem), func(lane int) uint64 { return lanes[lane] })
}

// LaneBytes returns the size of the lane, or of the part of a general register, that holds kind k.
func LaneBytes(k ir.Kind) int { return max(k.Bytes(), 4) }

// Int returns a general register that holds a constant.
func (s *Selector) Int(bits uint64) Reg {
	return s.intern(General, binary.LittleEndian.AppendUint64(make([]byte, 0, 8), bits))
}

// Splat returns a vector register with a constant in every lane of the given size.
func (s *Selector) Splat(size int, bits uint64) Reg {
	return s.Table(size, func(int) uint64 { return bits })
}

// Table returns a vector register with a constant in each lane of the given size.
func (s *Selector) Table(size int, bits func(lane int) uint64) Reg {
	bytes := make([]byte, 0, 64+8)
	for lane := range s.ISA.Bytes() / size {
		bytes = binary.LittleEndian.AppendUint64(bytes, bits(lane))[:(lane+1)*size]
	}
	return s.intern(Vector, bytes)
}

// MaskOf returns a constant mask of so many lanes.
func (s *Selector) MaskOf(lanes int, on func(lane int) bool) Reg {
	var set uint64
	for lane := range lanes {
		if on(lane) {
			set |= 1 << lane
		}
	}
	if s.ISA.Masks > 0 {
		return s.intern(Mask, binary.LittleEndian.AppendUint64(nil, set))
	}
	return s.Table(s.ISA.Bytes()/lanes, func(lane int) uint64 { return set >> lane & 1 * math.MaxUint64 })
}

func (s *Selector) intern(class Class, bytes []byte) Reg {
	r, ok := s.consts[constant{class, string(bytes)}]
	if !ok {
		r = s.f.newReg(class)
		s.f.Consts = append(s.f.Consts, string(bytes))
		s.f.virtuals[r].constant = int32(len(s.f.Consts))
		s.consts[constant{class, string(bytes)}] = r
	}
	return r
}
