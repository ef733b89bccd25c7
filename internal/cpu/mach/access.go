package mach

import (
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// access expands an access that the target lacks.
func (b expander) access(op *ir.Op) ([]*ir.Value, bool) {
	switch in := vec.Of(op); in.Op {
	case vec.Load, vec.Store, vec.Gather, vec.Scatter:
		if !b.target.Native(op) {
			return b.vectorAccess(in, op), true
		}
	case vec.Atomic:
		if !b.target.Native(op) {
			return one(b.casLoop(in.Update, vec.AddressOf(op), op.Args[2]))
		}
	case vec.CAS:
		if kind := op.Result().Type.Elem; !kind.IsInt() {
			return one(b.Convert(ir.OpBitcast, b.CAS(vec.AddressOf(op), b.bitsOf(op.Args[2]), b.bitsOf(op.Args[3])), kind))
		}
	case vec.Permute:
		if x := op.Args[0]; x.Type.Elem.Bits() == 64 {
			spare := b.spare()
			b.Store(spare, x, nil)
			spare.Index, spare.Scale = b.Arith(ir.OpAnd, op.Args[1], b.Int(op.Args[1].Type, int64(b.ISA.Lanes-1))), 8
			gather := b.Access(vec.Intrinsic{Op: vec.Gather}, x.Type, spare, b.Bool(b.Shape, true))
			if values, ok := b.access(gather.Def); ok {
				return values, true
			}
			return one(gather)
		}
	}
	return nil, false
}

func (b expander) bitsOf(x *ir.Value) *ir.Value {
	return b.Convert(ir.OpBitcast, x, ir.IntKind(x.Type.Elem.Bits()))
}

func (b expander) spare() vec.Address {
	return vec.Address{Base: b.Intrinsic(vec.Spare, ir.Scalar(ir.I64))}
}

func (b expander) casLoop(update ir.Update, at vec.Address, x *ir.Value) *ir.Value {
	kind := x.Type.Elem
	first := b.LoadVolatile(ir.Scalar(ir.IntKind(kind.Bits())), at, nil)
	old := b.doWhile([]*ir.Value{first}, func(expected []*ir.Value) []*ir.Value {
		next := x
		if update != ir.Exchange {
			next = b.Arith(updateCode(update, kind), b.Convert(ir.OpBitcast, expected[0], kind), x)
		}
		found := b.CAS(at, expected[0], b.bitsOf(next))
		return []*ir.Value{b.Cmp(ir.Ne, found, expected[0]), found}
	})
	return b.Convert(ir.OpBitcast, old[0], kind)
}

func updateCode(update ir.Update, kind ir.Kind) ir.Code {
	if kind.IsFloat() {
		return [...]ir.Code{ir.Add: ir.OpAdd, ir.Min: ir.OpMinNum, ir.Max: ir.OpMaxNum}[update]
	}
	return [...]ir.Code{
		ir.Add: ir.OpAdd, ir.And: ir.OpAnd, ir.Or: ir.OpOr, ir.Xor: ir.OpXor,
		ir.Min: ir.OpSMin, ir.Max: ir.OpSMax, ir.UMin: ir.OpUMin, ir.UMax: ir.OpUMax,
	}[update]
}

// laneAccess is a vector access taken apart.
type laneAccess struct {
	vec.Intrinsic
	at     vec.Address
	t      ir.Type
	stored *ir.Value // nil for a load
}

// vectorAccess takes the short way when every lane is on, and otherwise visits those that are.
func (b expander) vectorAccess(in vec.Intrinsic, op *ir.Op) []*ir.Value {
	a, mask := laneAccess{Intrinsic: in, at: vec.AddressOf(op)}, op.Args[2]
	if len(op.Results) == 0 {
		a.stored, a.t = op.Args[3], op.Args[3].Type
	} else {
		a.t = op.Result().Type
	}
	if mask.IsTrue() {
		return b.allLanes(a)
	}
	on := b.MaskBits(mask)
	return b.If(b.Cmp(ir.Eq, on, b.i32(1<<b.ISA.Lanes-1)),
		func() []*ir.Value { return b.allLanes(a) },
		func() []*ir.Value { return b.someLanes(a, on) })
}

func (b expander) allLanes(a laneAccess) []*ir.Value {
	all := b.Bool(b.Shape, true)
	switch a.Op {
	case vec.Load:
		return []*ir.Value{b.Access(a.Intrinsic, a.t, a.at, all)}
	case vec.Store:
		b.Access(a.Intrinsic, a.t, a.at, all, a.stored)
		return nil
	}
	loaded := b.Const(a.t, 0)
	for lane := range b.ISA.Lanes {
		at := a.at
		at.Index = b.Extract(at.Index, lane)
		if a.stored != nil {
			b.Store(at, b.Extract(a.stored, lane), nil)
		} else {
			loaded = b.Insert(loaded, b.Load(a.t.Element(), at, nil), lane)
		}
	}
	if a.stored != nil {
		return nil
	}
	return []*ir.Value{loaded}
}

// someLanes loops over the lanes, with the vector and its indices on the stack: that is slow but short.
func (b expander) someLanes(a laneAccess, on *ir.Value) []*ir.Value {
	values, element := b.spare(), ir.Scalar(ir.IntKind(a.t.Elem.Bits()))
	indices, spread := values.Plus(vec.SpareBytes/2), a.at.Index.Type.IsTile()
	if a.stored != nil {
		b.Store(values, a.stored, nil)
	} else {
		b.Store(values, b.Const(a.t, 0), nil)
	}
	base := a.at.Base
	if spread {
		b.Store(indices, a.at.Index, nil)
	} else {
		base = b.Arith(ir.OpAdd, b.bitsOf(base), b.Arith(ir.OpMul, a.at.Index, b.i64(a.at.Scale)))
	}
	visit := func(lane *ir.Value) {
		own := vec.Address{Base: values.Base, Index: lane, Scale: element.Elem.Bytes()}
		far := vec.Address{Base: base, Index: lane, Scale: own.Scale, Disp: a.at.Disp}
		if index := a.at.Index.Type.Element(); spread {
			indices.Index, indices.Scale = lane, index.Elem.Bytes()
			far.Index, far.Scale = b.Load(index, indices, nil), a.at.Scale
		}
		if a.stored != nil {
			own, far = far, own
		}
		b.Store(own, b.Load(element, far, nil), nil)
	}
	b.doWhile([]*ir.Value{b.i64(0), on}, func(carried []*ir.Value) []*ir.Value {
		lane, rest := carried[0], carried[1]
		b.If(b.Cmp(ir.Ne, b.Arith(ir.OpAnd, rest, b.i32(1)), b.i32(0)), func() []*ir.Value {
			visit(lane)
			return nil
		}, nil)
		lane, rest = b.Arith(ir.OpAdd, lane, b.i64(1)), b.Arith(ir.OpLShr, rest, b.i32(1))
		return []*ir.Value{b.Cmp(ir.Ne, rest, b.i32(0)), lane, rest}
	})
	if a.stored != nil {
		return nil
	}
	return []*ir.Value{b.Load(a.t, values, nil)}
}
