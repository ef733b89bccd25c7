package lower

import (
	"math/bits"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// builder emits vector IR. It folds and shares pure ops, and puts each outside the generated loops on which it
// does not depend, so that the rest of the package can ask for an address or a bound wherever it needs one.
type builder struct {
	*vec.Builder
	scopes  []*scope
	depths  []int32          // by value ID: the index in scopes at which the value is defined
	known   map[opKey]*ir.Op // those of the open scopes
	serial  int              // numbers the steps of the schedule; vectors and loads are shared only within one
	settled bool             // the load being emitted reads memory that this step does not change
}

// scope is a block under construction.
type scope struct {
	block  *ir.Block
	porous bool // pure ops may move out of it
	closed bool
	keys   []opKey // of its ops that are known
}

// scoped is something that may be used while its scope is open.
type scoped[T any] struct {
	value T
	in    *scope
}

func (s scoped[T]) usable() bool { return s.in != nil && !s.in.closed }

// opKey is the same for ops that give the same value. It is small, since hashing is much of the time that lowering takes.
type opKey struct {
	attr   ir.Attr
	args   [3]int32 // value IDs, from 1
	serial int32
	flags  ir.Flags
	code   ir.Code
	kind   ir.Kind
	vector bool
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

// place sees every op before it is appended.
func (b *builder) place(op *ir.Op) []*ir.Value {
	if len(op.Blocks) > 0 || len(op.Results) != 1 || op.Effects() != 0 && !b.settled {
		b.define(op.Results, len(b.scopes)-1)
		return nil
	}
	if folded := b.fold(op); folded != nil {
		return []*ir.Value{folded}
	}
	t, constant := op.Result().Type, isConstant(op)
	key := opKey{attr: op.Attr, flags: op.Flags, code: op.Code, kind: t.Elem, vector: t.IsTile()}
	for i, arg := range op.Args {
		key.args[i] = int32(arg.ID + 1)
	}
	if !constant && (key.vector || op.Effects() != 0) {
		key.serial = int32(b.serial)
	}
	// Most ops are the kernel's own arithmetic on floats, which the optimiser has merged already.
	shared := !key.vector || !t.Elem.IsFloat() || constant || op.Code == ir.OpBroadcast
	if shared {
		if found := b.known[key]; found != nil {
			return []*ir.Value{found.Result()}
		}
	}
	depth := 0
	if !constant {
		depth = b.outermost(op.Args)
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
	for depth > needed && b.scopes[depth].porous {
		depth--
	}
	return depth
}

// fold returns a simpler value for op, or nil.
func (b *builder) fold(op *ir.Op) *ir.Value {
	if !op.Code.IsElementwise() {
		return nil
	}
	t := op.Result().Type
	var operands [3]uint64
	constants := 0
	for i, arg := range op.Args {
		if bits, ok := arg.Const(); ok {
			operands[i] = bits
			constants++
		}
	}
	_, firstKnown := op.Args[0].Const()
	switch {
	case op.Code == ir.OpSelect && firstKnown:
		return op.Args[2-operands[0]]
	case constants == len(op.Args):
		return b.Const(t, scalar.Func(op)(operands[0], operands[1], operands[2]))
	case constants != 1 || len(op.Args) != 2 || !t.Elem.IsInt():
		return nil
	case !firstKnown:
		return b.foldInt(op.Code, op.Args[0], op.Args[1], operands[1])
	case op.Code.Commutes():
		return b.foldInt(op.Code, op.Args[1], op.Args[0], operands[0])
	}
	return nil
}

// foldInt simplifies an op on the integers x and y, of which y is the constant n.
func (b *builder) foldInt(code ir.Code, x, y *ir.Value, n uint64) *ir.Value {
	ones := x.Type.Elem.Wrap(^uint64(0))
	switch {
	case n == 0 && (code == ir.OpAdd || code == ir.OpSub || code == ir.OpOr || code == ir.OpShl || code == ir.OpLShr),
		n == ones && (code == ir.OpAnd || code == ir.OpUMin):
		return x
	case n == 0 && (code == ir.OpMul || code == ir.OpAnd), n == ones && code == ir.OpOr:
		return y
	case bits.OnesCount64(n) != 1:
		return nil
	case code == ir.OpMul:
		return b.Arith(ir.OpShl, x, b.Int(x.Type, int64(bits.TrailingZeros64(n))))
	case code == ir.OpUDiv:
		return b.Arith(ir.OpLShr, x, b.Int(x.Type, int64(bits.TrailingZeros64(n))))
	case code == ir.OpURem:
		return b.Arith(ir.OpAnd, x, b.Const(x.Type, n-1))
	}
	return nil
}

// within runs emit in the scope of the block that the ir.Builder has just entered.
func (b *builder) within(porous bool, emit func() []*ir.Value) []*ir.Value {
	inner := &scope{block: b.Block, porous: porous}
	b.define(b.Block.Params, len(b.scopes))
	b.scopes = append(b.scopes, inner)
	yields := emit()
	b.scopes, inner.closed = b.scopes[:len(b.scopes)-1], true
	for _, key := range inner.keys {
		delete(b.known, key)
	}
	return yields
}

// loopBody emits one trip of a loop and returns the carried values.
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

// loadSettled loads a scalar that nothing in the current step writes, and which can so move out of its loops.
func (b *builder) loadSettled(k ir.Kind, at vec.Address) *ir.Value {
	b.settled = true
	defer func() { b.settled = false }()
	return b.Load(ir.Scalar(k), at, nil)
}

func (b *builder) long(n int) *ir.Value { return b.Int(ir.Scalar(ir.I64), int64(n)) }

func (b *builder) add(x, y *ir.Value) *ir.Value { return b.Arith(ir.OpAdd, x, y) }

func (b *builder) sub(x, y *ir.Value) *ir.Value { return b.Arith(ir.OpSub, x, y) }

// with applies a binary op to integers and a constant.
func (b *builder) with(code ir.Code, x *ir.Value, n int) *ir.Value {
	if n == 0 && code == ir.OpAdd || n == 1 && code == ir.OpMul {
		return x
	}
	return b.Arith(code, x, b.Int(x.Type, int64(n)))
}

// both returns the conjunction of two vector masks, either of which may be nil for true.
func (b *builder) both(x, y *ir.Value) *ir.Value {
	switch {
	case x == nil || x.IsTrue():
		x = y
	case y != nil:
		x = b.Arith(ir.OpAnd, x, y)
	}
	if x != nil && x.IsTrue() {
		return nil
	}
	return x
}

// steps returns the i32 vector of first, first + step and so on.
func (b *builder) steps(first, step int) *ir.Value {
	return b.Table(ir.I32, func(lane int) uint64 { return uint64(first + lane*step) })
}

// lanesWhere returns a constant mask.
func (b *builder) lanesWhere(holds func(lane int) bool) *ir.Value {
	return b.Table(ir.I1, func(lane int) uint64 {
		if holds(lane) {
			return 1
		}
		return 0
	})
}

// coord is a position along an axis: an i64 that may be nil, plus a constant.
type coord struct {
	v *ir.Value
	n int
}

func (c coord) plus(n int) coord { return coord{c.v, c.n + n} }

// advance returns c + times·by.
func (b *builder) advance(c, by coord, times int) coord {
	c.n += by.n * times
	if by.v == nil || times == 0 {
		return c
	}
	scaled := b.with(ir.OpMul, by.v, times)
	if c.v != nil {
		scaled = b.add(c.v, scaled)
	}
	return coord{scaled, c.n}
}

// number returns c as an i64.
func (b *builder) number(c coord) *ir.Value {
	if c.v == nil {
		return b.long(c.n)
	}
	return b.with(ir.OpAdd, c.v, c.n)
}

// offset returns the address that is i elements of the given size past the base and displacement of at.
func (b *builder) offset(at vec.Address, i coord, size int) vec.Address {
	moved := b.advance(coord{at.Base, at.Disp}, i, size)
	return vec.Address{Base: moved.v, Disp: moved.n}
}

// indexed is offset for the counter of an innermost loop, which addressing modes can scale.
func indexed(at vec.Address, i coord, size int) vec.Address {
	return vec.Address{Base: at.Base, Index: i.v, Scale: size, Disp: at.Disp + i.n*size}
}
