package mach

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// split does every op on a vector of a 64-bit kind twice, on halves of half the lanes. The whole vector is then only
// a concat that nothing uses. A half mask has 64-bit lanes; a half of 32-bit lanes is the low half of a register.
func split(f *ir.Func, isa *vec.ISA) {
	s := splitter{half: ir.ShapeOf(isa.Lanes / 2), lanes: isa.Lanes}
	if !s.carryHalves(f, f.Body) {
		return
	}
	rewrite(f, isa, nil, func(b expander, op *ir.Op) ([]*ir.Value, bool) {
		s.expander = b
		return s.op(op)
	})
}

type splitter struct {
	expander
	half  ir.Shape
	lanes int
}

func (s *splitter) isWide(v *ir.Value) bool {
	return v.Type.Elem.Bits() == 64 && v.Type.IsTile() && v.Type.Shape != s.half
}

func (s *splitter) touchesWide(op *ir.Op) bool {
	return slices.ContainsFunc(op.Results, s.isWide) || slices.ContainsFunc(op.Args, s.isWide)
}

// carryHalves makes loops and ifs carry halves, and reports whether the block has any wide value.
func (s *splitter) carryHalves(f *ir.Func, block *ir.Block) (found bool) {
	b, ops := &ir.Builder{Func: f, Block: block}, block.Ops
	if !slices.ContainsFunc(block.Params, s.isWide) && !slices.ContainsFunc(block.Yields, s.isWide) &&
		!slices.ContainsFunc(ops, func(op *ir.Op) bool { return len(op.Blocks) > 0 || s.touchesWide(op) }) {
		return false
	}
	block.Ops = make([]*ir.Op, 0, len(ops))
	block.Params = s.define(b, block.Params, nil)
	for _, op := range ops {
		found = s.touchesWide(op) || found
		if len(op.Blocks) == 0 {
			block.Ops = append(block.Ops, op)
			continue
		}
		for _, inner := range op.Blocks {
			found = s.carryHalves(f, inner) || found
		}
		op.Args = s.pass(b, op.Args)
		block.Ops = append(block.Ops, op)
		op.Results = s.define(b, op.Results, op)
	}
	block.Yields = s.pass(b, block.Yields)
	return found
}

// define returns values with two new ones for each that is wide, which becomes their concat.
func (s *splitter) define(b *ir.Builder, values []*ir.Value, def *ir.Op) (halves []*ir.Value) {
	for _, v := range values {
		if !s.isWide(v) {
			halves = append(halves, v)
			continue
		}
		low, high := b.Func.NewValue(v.Type.WithShape(s.half)), b.Func.NewValue(v.Type.WithShape(s.half))
		low.Def, high.Def, v.Def = def, def, b.Concat(0, low, high).Def
		v.Def.Results[0] = v
		halves = append(halves, low, high)
	}
	return halves
}

// pass returns values with two slices for each that is wide.
func (s *splitter) pass(b *ir.Builder, values []*ir.Value) (halves []*ir.Value) {
	for _, v := range values {
		if s.isWide(v) {
			halves = append(halves, b.Slice(v, 0, 0, s.lanes/2), b.Slice(v, 0, s.lanes/2, s.lanes))
		} else {
			halves = append(halves, v)
		}
	}
	return halves
}

// part returns the low (0) or high (1) half of a vector. A scalar is returned as it is.
func (s *splitter) part(v *ir.Value, which int) *ir.Value {
	switch {
	case v.Type.IsScalar():
		return v
	case v.Is(ir.OpConcat):
		return v.Def.Args[which]
	}
	if known, isConst := v.Const(); isConst {
		return s.Const(v.Type.WithShape(s.half), known)
	}
	return s.Slice(v, 0, which*s.lanes/2, (which+1)*s.lanes/2)
}

func (s *splitter) op(op *ir.Op) ([]*ir.Value, bool) {
	if op.Code == ir.OpConcat || !s.touchesWide(op) && !isLogicOnHalves(op) {
		return nil, false
	}
	in, each := vec.Of(op), s.lanes/2
	which := int(in.Lane) / each
	switch {
	case op.Code == ir.OpSlice:
		return one(s.part(op.Args[0], op.Attr.(ir.Cut).Start/each))
	case op.Code == ir.OpNarrow:
		return one(s.Intrinsic(vec.Pack, op.Result().Type, s.part(op.Args[0], 0), s.part(op.Args[0], 1)))
	case in.Op == vec.Extract:
		return one(s.Extract(s.part(op.Args[0], which), int(in.Lane)%each))
	case in.Op == vec.Insert:
		parts := []*ir.Value{s.part(op.Args[0], 0), s.part(op.Args[0], 1)}
		parts[which] = s.Insert(parts[which], op.Args[1], int(in.Lane)%each)
		return one(s.Concat(0, parts...))
	case in.Op == vec.Shuffle:
		lanes := in.Lanes.All()
		return one(s.Concat(0, s.shuffle(op.Args, lanes[:each]), s.shuffle(op.Args, lanes[each:])))
	}
	low, high := s.halfOp(op, 0), s.halfOp(op, 1)
	if len(op.Results) == 0 {
		return nil, true
	}
	return one(s.Concat(0, low[0], high[0]))
}

// isLogicOnHalves spots logic on masks that come from 64-bit comparisons, which are cheaper to keep apart.
func isLogicOnHalves(op *ir.Op) bool {
	if op.Code != ir.OpAnd && op.Code != ir.OpOr && op.Code != ir.OpXor || op.Result().Type.Elem != ir.I1 {
		return false
	}
	_, isConst := op.Args[1].Const()
	return op.Args[0].Is(ir.OpConcat) && (isConst || op.Args[1].Is(ir.OpConcat))
}

func (s *splitter) halfOp(op *ir.Op, which int) []*ir.Value {
	half := &ir.Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: make([]*ir.Value, len(op.Args))}
	for i, arg := range op.Args {
		half.Args[i] = s.part(arg, which)
	}
	switch in := vec.Of(op); in.Op {
	case vec.Load, vec.Store:
		in.Disp += int32(which * s.ISA.Bytes())
		half.Attr = in
	case vec.Table:
		in.Lanes = vec.LanesOf(in.Lanes.All()[which*s.lanes/2:][:s.lanes/2])
		half.Attr = in
	}
	if len(op.Results) == 0 {
		return s.Emit(half)
	}
	return s.Emit(half, op.Result().Type.WithShape(s.half))
}

// shuffle collects one half from the four halves of two vectors, merging in one more source at a time.
func (s *splitter) shuffle(vectors []*ir.Value, lanes []uint64) *ir.Value {
	each := len(lanes)
	sources := make([]*ir.Value, each)
	for i, lane := range lanes {
		sources[i] = s.part(vectors[int(lane)/s.lanes], int(lane)/each%2)
	}
	merged, placed := sources[0], make([]bool, each)
	merge := func(next *ir.Value) {
		first := merged
		merged = s.Shuffle(first, next, func(i int) int {
			switch lane := int(lanes[i]) % each; {
			case !placed[i] && sources[i] == first:
				placed[i] = true
				return lane
			case !placed[i] && sources[i] == next:
				placed[i] = true
				return each + lane
			}
			return i
		})
	}
	for i, source := range sources {
		if !placed[i] && source != sources[0] {
			merge(source)
		}
	}
	if !placed[0] {
		merge(sources[0])
	}
	return merged
}
