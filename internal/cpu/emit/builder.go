package emit

import (
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// builder emits vector IR. It folds and shares pure ops, and puts each outside the generated loops on which it
// does not depend, so that the rest of the package can ask for an address or a bound wherever it needs one.
type builder struct {
	*vec.Builder
	scopes     []*scope
	depths     []int32          // by value ID: the index in scopes at which the value is defined
	known      map[opKey]*ir.Op // those of the open scopes
	stepNumber int              // of the plan; vectors and loads are shared only within one
	stepDepth  int              // the index in scopes at which that step began
	invariant  bool             // the load being emitted reads memory that this step does not change
}

// scope is a block under construction.
type scope struct {
	block  *ir.Block
	hoists bool // pure ops may move out of it, as out of a loop that this package makes
	closed bool
	keys   []opKey // of its ops that are known
}

// scoped is a cached result, which may be used while the block that computes it is open.
type scoped[T any] struct {
	value T
	in    *scope
}

func (s scoped[T]) usable() bool { return s.in != nil && !s.in.closed }

// opKey is the same for ops that give the same value. It is small, since hashing is much of the time that lowering takes.
type opKey struct {
	attr       ir.Attr
	args       [3]int32 // value IDs, from 1
	stepNumber int32
	flags      ir.Flags
	code       ir.Code
	kind       ir.Kind
	vector     bool
}

func newBuilder(f *ir.Func, isa *vec.ISA) *builder {
	b := &builder{
		Builder: vec.NewBuilder(ir.NewBuilder(f), isa),
		scopes:  []*scope{{block: f.Body}},
		known:   map[opKey]*ir.Op{},
	}
	b.Simplify, b.Constants = b.place, map[vec.Constant]*ir.Value{}
	return b
}

func (b *builder) scope() *scope { return b.scopes[len(b.scopes)-1] }

func (b *builder) depth(v *ir.Value) int {
	if v.ID >= len(b.depths) {
		return 0
	}
	return int(b.depths[v.ID])
}

func (b *builder) define(values []*ir.Value, depth int) {
	for _, v := range values {
		for v.ID >= len(b.depths) {
			b.depths = append(b.depths, 0)
		}
		b.depths[v.ID] = int32(depth)
	}
}

// place is the [ir.Builder]'s Simplify. It folds an op, finds an equal one, or appends it as far out as it can stand.
func (b *builder) place(op *ir.Op) []*ir.Value {
	if len(op.Blocks) > 0 || len(op.Results) != 1 || op.Effects() != 0 && !b.invariant {
		b.define(op.Results, len(b.scopes)-1)
		return nil
	}
	folded := fold(b, op)
	if folded != nil {
		return []*ir.Value{folded}
	}
	t, constant := op.Result().Type, isConstant(op)
	key := opKey{attr: op.Attr, flags: op.Flags, code: op.Code, kind: t.Elem, vector: t.IsTile()}
	for i, arg := range op.Args {
		key.args[i] = int32(arg.ID + 1)
	}
	if !constant && (key.vector || op.Effects() != 0) {
		key.stepNumber = int32(b.stepNumber)
	}
	// Most ops are the kernel's own arithmetic on floats, which the optimiser has merged already.
	shared := !key.vector || !t.Elem.IsFloat() || constant || op.Code == ir.OpBroadcast || len(op.Args) > 0 && vec.Of(op.Args[0].Def).Op == vec.Table
	if shared {
		if found := b.known[key]; found != nil {
			return []*ir.Value{found.Result()}
		}
	}
	depth := 0
	if !constant {
		depth = b.outermost(op.Args)
	}
	if op.Effects() != 0 {
		depth = max(depth, b.stepDepth)
	}
	home := b.scopes[depth]
	home.block.Ops = append(home.block.Ops, op)
	b.define(op.Results, depth)
	if shared {
		b.known[key] = op
		home.keys = append(home.keys, key)
	}
	return op.Results
}

func isConstant(op *ir.Op) bool {
	_, ok := op.Result().Const()
	return ok || op.Code == ir.OpIota || vec.Of(op).Op == vec.Table
}

// outermost returns how far out an op with the given arguments can stand.
func (b *builder) outermost(args []*ir.Value) int {
	needed := 0
	for _, arg := range args {
		needed = max(needed, b.depth(arg))
	}
	depth := len(b.scopes) - 1
	for depth > needed && b.scopes[depth].hoists {
		depth--
	}
	return depth
}

// within runs emit in the scope of the block that the ir.Builder has just entered, out of which pure ops move if hoists is set.
func (b *builder) within(hoists bool, emit func() []*ir.Value) []*ir.Value {
	inner := &scope{block: b.Block, hoists: hoists}
	b.define(b.Block.Params, len(b.scopes))
	b.scopes = append(b.scopes, inner)
	yields := emit()
	b.scopes, inner.closed = b.scopes[:len(b.scopes)-1], true
	for _, key := range inner.keys {
		delete(b.known, key)
	}
	return yields
}

// loopBody emits one iteration of a loop and returns the carried values.
type loopBody func(i *ir.Value, carried []*ir.Value) []*ir.Value

// loop emits a counted loop of ours, out of which invariant ops move.
func (b *builder) loop(from, to *ir.Value, step int, init []*ir.Value, body loopBody) []*ir.Value {
	return b.For(from, to, b.long(step), init, func(i *ir.Value, carried []*ir.Value) []*ir.Value {
		return b.within(true, func() []*ir.Value { return body(i, carried) })
	})
}

// repeat emits body for 0, step, 2·step and so on below n.
func (b *builder) repeat(n, step int, body func(i coord)) {
	switch {
	case n > step:
		b.loop(b.long(0), b.long(n), step, nil, func(i *ir.Value, _ []*ir.Value) []*ir.Value {
			body(coord{v: i})
			return nil
		})
	case n > 0:
		body(coord{})
	}
}

// choose emits an if, or only the branch that a constant condition takes.
func (b *builder) choose(cond *ir.Value, then, otherwise func() []*ir.Value) []*ir.Value {
	if bit, ok := cond.Const(); ok {
		return [...]func() []*ir.Value{otherwise, then}[bit]()
	}
	return b.If(cond, func() []*ir.Value { return b.within(false, then) }, func() []*ir.Value { return b.within(false, otherwise) })
}

// either is choose for branches that give one value.
func (b *builder) either(cond *ir.Value, then, otherwise func() *ir.Value) *ir.Value {
	return b.choose(cond, func() []*ir.Value { return []*ir.Value{then()} }, func() []*ir.Value { return []*ir.Value{otherwise()} })[0]
}

// branch is choose for branches that give nothing.
func (b *builder) branch(cond *ir.Value, then, otherwise func()) {
	b.choose(cond, func() []*ir.Value { then(); return nil }, func() []*ir.Value { otherwise(); return nil })
}

// loadInvariant loads what nothing in the current step writes, and which can so move out of its loops.
func (b *builder) loadInvariant(t ir.Type, at vec.Address) *ir.Value {
	b.invariant = true
	defer func() { b.invariant = false }()
	return b.Load(t, at, nil)
}
