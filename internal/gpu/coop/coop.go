// Package coop moves accumulators between registers and cooperative matrices, whose layout only the driver knows, so that
// the way leads through shared memory.
//
// A dot only marks the two conversions in the thread IR:
//
//	%m = intrinsic<coop.pack m16n16k16.f16.f16.f32 …> %r0, …, %r7
//	%n = intrinsic<cooperative.mma …> %a, %b, %m
//	%s0, …, %s7 = intrinsic<coop.unpack m16n16k16.f16.f16.f32 …> %n
//
// [KeepAccumulators] then drops those that undo each other, and [Expand] spells out the rest.
package coop

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// Accumulator is a layout whose first few register bits, with the lanes, count through one matrix row by row.
// It never changes once made.
type Accumulator struct {
	layout.Layout
	shape   layout.Shape
	product target.Product
	own     int // how many those register bits are
}

// NewAccumulator describes a tile that is laid out as the fragments m.FragC.
func NewAccumulator(x tile.Distributed, m target.Matrix) *Accumulator {
	return &Accumulator{x.Layout, x.Shape, m.Product, len(m.FragC.Elements)}
}

// conversion is the Attr of an op that takes the registers which are not padding and gives the matrices, or the reverse.
type conversion struct {
	*Accumulator
	packs bool
}

func (c conversion) String() string {
	name := "coop.unpack"
	if c.packs {
		name = "coop.pack"
	}
	return fmt.Sprintf("%s %v %v", name, c.product, c.shape)
}

func (conversion) Effects() ir.Effects { return ir.Reads }

func (c conversion) Check(op *ir.Op) error {
	matrices, regs := op.Args, op.Results
	if c.packs {
		matrices, regs = regs, matrices
	}
	if len(matrices) != len(c.Firsts()) || len(regs) != len(c.indices(0)) {
		return fmt.Errorf("%v has %d matrices and %d registers", c, len(matrices), len(regs))
	}
	return nil
}

// indices returns the index of each register that is not padding, out of every 2^skip.
func (a *Accumulator) indices(skip int) (indices []int) {
	for reg := 0; reg < a.Len(); reg += 1 << skip {
		if a.shape.Holds(a.Index(reg)) {
			indices = append(indices, a.Index(reg))
		}
	}
	return indices
}

// Firsts returns the index at which each matrix starts.
func (a *Accumulator) Firsts() []int { return a.indices(a.own) }

// Pack returns the matrices of x.
func (a *Accumulator) Pack(b *tile.Builder, x tile.Distributed) []*ir.Value {
	return slices.Clone(a.pack(&b.Builder.Builder, x.AtEach(a.indices(0))))
}

// Unpack is the reverse of Pack.
func (a *Accumulator) Unpack(b *tile.Builder, matrices []*ir.Value) tile.Distributed {
	return a.tile(b, a.unpack(&b.Builder.Builder, matrices))
}

// tile puts the padding back among registers.
func (a *Accumulator) tile(b *tile.Builder, regs []*ir.Value) tile.Distributed {
	return tile.Fill(b, a.shape, ir.Scalar(a.product.C), a.Layout, func(int) *ir.Value {
		x := regs[0]
		regs = regs[1:]
		return x
	})
}

func (a *Accumulator) pack(b *ir.Builder, regs []*ir.Value) []*ir.Value {
	if unpack := a.unpackOf(regs); unpack != nil {
		return unpack.Args
	}
	return conversion{a, true}.emit(b, regs, ir.I64, len(a.Firsts()))
}

func (a *Accumulator) unpack(b *ir.Builder, matrices []*ir.Value) []*ir.Value {
	return conversion{a, false}.emit(b, matrices, a.product.C, len(a.indices(0)))
}

func (c conversion) emit(b *ir.Builder, args []*ir.Value, k ir.Kind, n int) []*ir.Value {
	return b.Emit(&ir.Op{Code: ir.OpIntrinsic, Attr: c, Args: slices.Clone(args)}, slices.Repeat([]ir.Type{ir.Scalar(k)}, n)...)
}

// unpackOf returns the op that unpacked just these registers from matrices like a's, or nil.
func (a *Accumulator) unpackOf(regs []*ir.Value) *ir.Op {
	op := regs[0].Def
	if op == nil || !slices.Equal(op.Results, regs) {
		return nil
	}
	c, ok := op.Attr.(conversion)
	if ok && !c.packs && c.product == a.product && c.Equal(a.Layout) && slices.Equal(c.shape, a.shape) {
		return op
	}
	return nil
}
