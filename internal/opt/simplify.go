package opt

import "github.com/tilego/tilego/internal/ir"

// simplify folds ops and merges equal ones, in one sweep. An op is seen after its arguments have been simplified, and so
// is each op that a rule emits, so a chain of rewrites needs no second sweep. It reports whether one would still help,
// which is when it learned something about a loop or an if only after going through it.
//
// Back ends run this on code that they have legalized, so a rule emits only ops that every back end supplies, or that
// were there before.
func simplify(f *ir.Func) (again bool) {
	s := &simplifier{replacement: make([]*ir.Value, f.NumValues()), known: newKnownOps(f.NumValues())}
	s.Builder = ir.Builder{Func: f, Simplify: s.simplified}
	s.block(f.Body)
	return s.again
}

type simplifier struct {
	ir.Builder
	replacement []*ir.Value // by value ID
	known       *knownOps
	again       bool
}

func (s *simplifier) replace(values, instead []*ir.Value) {
	for i, v := range values {
		s.replacement[v.ID] = instead[i]
	}
}

func (s *simplifier) substitute(values []*ir.Value) {
	for i, v := range values {
		for v.ID < len(s.replacement) && s.replacement[v.ID] != nil {
			v = s.replacement[v.ID]
		}
		values[i] = v
	}
}

// block simplifies a block in place.
func (s *simplifier) block(block *ir.Block) {
	outer, pos, scope, old := s.Block, s.Pos, s.known.open(), *block
	s.Block, block.Ops = block, make([]*ir.Op, 0, len(old.Ops))
	s.inline(&old)
	s.known.close(scope)
	s.Block, s.Pos = outer, pos
}

// inline moves a block's ops to the end of the current one, simplified, and returns what the block yields.
func (s *simplifier) inline(block *ir.Block) []*ir.Value {
	for _, op := range block.Ops {
		s.substitute(op.Args)
		s.Pos = op.Pos
		var instead []*ir.Value
		switch op.Code {
		case ir.OpFor:
			instead = s.foldFor(op)
		case ir.OpWhile:
			instead = s.foldWhile(op)
		case ir.OpIf:
			instead = s.foldIf(op)
		default:
			for _, combiner := range op.Blocks {
				s.block(combiner)
			}
			instead = s.simplified(op)
		}
		if instead == nil {
			s.Block.Ops = append(s.Block.Ops, op)
		} else {
			s.replace(op.Results, instead)
		}
	}
	s.substitute(block.Yields)
	return dropped(block.Yields...)
}

// dropped is the answer of a rule that removes an op in favour of values. Unlike a refusal, it is never nil.
func dropped(values ...*ir.Value) []*ir.Value {
	if values == nil {
		return []*ir.Value{}
	}
	return values
}

// simplified returns the values that stand for op's results, or nil if op is to stay.
func (s *simplifier) simplified(op *ir.Op) []*ir.Value {
	if len(op.Results) == 1 && op.Result().Hint != nil {
		// The promise may hold only here, so it cannot pass to another value. A constant needs none.
		v := s.foldConstants(op)
		if v != nil {
			return dropped(v)
		}
		return s.known.merge(op)
	}
	instead := s.fold(op)
	if instead != nil {
		return instead
	}
	return s.known.merge(op)
}

func (s *simplifier) fold(op *ir.Op) []*ir.Value {
	var v *ir.Value
	switch op.Code {
	case ir.OpBroadcast, ir.OpReshape, ir.OpPermute, ir.OpSlice, ir.OpConcat, ir.OpIota, ir.OpGather:
		v = s.foldMove(op)
	case ir.OpReduce, ir.OpScan:
		// Narrow floats are combined in f32, from which an infinity of e5m2 comes back finite.
		if first := op.Args[0].Type; first.Shape.Dim(op.Axis()) == 1 && first.Elem != ir.F8E5M2 {
			return op.Args
		}
	case ir.OpLoad:
		if isInt(op.Args[1], 0) {
			v = op.Args[2]
		} else if !op.Has(ir.Volatile) {
			v = s.sinkBroadcasts(op)
		}
	case ir.OpStore:
		if isInt(op.Args[2], 0) {
			return dropped()
		}
	case ir.OpAssert:
		if op.Args[0].IsTrue() {
			return dropped()
		}
	default:
		if op.Code.IsElementwise() {
			v = s.foldElementwise(op)
		}
	}
	if v == nil {
		return nil
	}
	return dropped(v)
}

// like emits an op with op's code, flags and attribute on other arguments, for a result of another shape.
func (s *simplifier) like(op *ir.Op, shape ir.Shape, args []*ir.Value) *ir.Value {
	return s.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: args}, op.Result().Type.WithShape(shape))[0]
}

// isInt reports whether v is all integers that equal n, wrapped to their width.
func isInt(v *ir.Value, n int64) bool {
	bits, ok := v.Const()
	return ok && v.Type.Elem.IsInt() && bits == v.Type.Elem.Wrap(uint64(n))
}

func isConst(v *ir.Value) bool {
	_, ok := v.Const()
	return ok
}

// argsOf returns the arguments of the op that gives v, if it has the given code and looking through it loses no hint.
func argsOf(v *ir.Value, code ir.Code) []*ir.Value {
	if !v.Is(code) || v.Hint != nil {
		return nil
	}
	return v.Def.Args
}
