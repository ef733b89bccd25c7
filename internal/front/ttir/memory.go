package ttir

import (
	"strings"

	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

var (
	cacheModifiers = syntax.Enum{First: 1, Cases: strings.Fields("none ca cg wb cs wt cv"), Fallback: "none"}
	evictions      = syntax.Enum{First: 1, Cases: strings.Fields("evict_normal evict_first evict_last"), Fallback: "evict_normal"}
	atomicOps      = syntax.Enum{First: 1, Cases: strings.Fields("and or xor add fadd max min umax umin exch")}
	semantics      = syntax.Enum{First: 1, Cases: strings.Fields("relaxed acquire release acq_rel")}
	syncScopes     = syntax.Enum{First: 1, Cases: strings.Fields("gpu cta sys")}

	updates = map[string]ir.Update{
		"and": ir.And, "or": ir.Or, "xor": ir.Xor, "add": ir.Add, "fadd": ir.Add,
		"max": ir.Max, "min": ir.Min, "umax": ir.UMax, "umin": ir.UMin, "exch": ir.Exchange,
	}
	orders = map[string]ir.Order{"relaxed": ir.Relaxed, "acquire": ir.Acquire, "release": ir.Release, "acq_rel": ir.AcqRel}
	scopes = map[string]ir.Scope{"gpu": ir.Device, "cta": ir.Program, "sys": ir.System}
)

func accessFlags(op instance) (flags ir.Flags) {
	cache, evict := op.choice("cache", cacheModifiers), op.choice("evict", evictions)
	if policy := op.Attrs.Get("cachePolicy").Items; policy != nil {
		cache, evict = policy.Get("cache_modifier").Choice(op.Pos, cacheModifiers), policy.Get("eviction_policy").Choice(op.Pos, evictions)
	}
	if cache == "cs" || evict == "evict_first" {
		flags |= ir.Streaming
	}
	if cache == "cv" || op.isSet("isVolatile") {
		flags |= ir.Volatile
	}
	return flags
}

// toMemory turns the operand that is written through pointers into the form that it has in memory.
func toMemory(l *lowerer, pointers, v value) *ir.Value {
	x := l.plain(v)
	if target := pointers.typ.Target; target == nil || target.IR.Element() != x.Type.Element() {
		l.fail("%v does not go with %v", v.typ, pointers.typ)
	}
	if x.Type.Elem == ir.I1 {
		return l.Convert(ir.OpZExt, x, ir.I8)
	}
	return l.Convert(ir.OpBitcast, x, syntax.Stored(x.Type.Elem))
}

// fromMemory undoes toMemory.
func fromMemory(l *lowerer, pointers value, x *ir.Value) *ir.Value {
	t := pointers.typ.Target.IR.WithShape(x.Type.Shape)
	if t.Elem == ir.I1 {
		return l.Cmp(ir.Ne, x, l.Int(x.Type, 0))
	}
	return retype(l, x, t)
}

func load(l *lowerer, op instance) *ir.Value {
	if op.args[0].typ.Class == syntax.BlockPointer {
		return blockLoad(l, op)
	}
	p := l.plain(op.args[0])
	if p.Type.Elem != ir.Ptr {
		l.fail("needs a pointer, not %v", op.args[0].typ)
	}
	var fill *ir.Value
	if len(op.args) == 3 {
		fill = toMemory(l, op.args[0], op.args[2])
	}
	loaded := l.Load(p, l.optional(op, 1), fill)
	loaded.Def.Flags = accessFlags(op)
	return fromMemory(l, op.args[0], loaded)
}

func store(l *lowerer, op instance) {
	if op.args[0].typ.Class == syntax.BlockPointer {
		blockStore(l, op)
		return
	}
	args := []*ir.Value{l.plain(op.args[0]), toMemory(l, op.args[0], op.args[1]), maskOf(l, op, 2)}
	l.Emit(&ir.Op{Code: ir.OpStore, Flags: accessFlags(op) & ir.Streaming, Args: args})
}

func ordering(op instance) ir.Atomic {
	return ir.Atomic{Order: orders[op.choice("sem", semantics)], Scope: scopes[op.choice("scope", syncScopes)]}
}

func atomic(l *lowerer, op instance) *ir.Value {
	how, x := ordering(op), toMemory(l, op.args[0], op.args[1])
	how.Update = updates[op.choice("atomic_rmw_op", atomicOps)]
	return fromMemory(l, op.args[0], l.Value(ir.OpAtomic, x.Type, how, l.plain(op.args[0]), x, maskOf(l, op, 2)))
}

func compareAndSwap(l *lowerer, op instance) *ir.Value {
	expected, x := toMemory(l, op.args[0], op.args[1]), toMemory(l, op.args[0], op.args[2])
	return fromMemory(l, op.args[0], l.Value(ir.OpCAS, x.Type, ordering(op), l.plain(op.args[0]), expected, x, maskOf(l, op, 3)))
}

// readAtomically returns the bits at some pointers, by an update that leaves them as they are.
func readAtomically(l *lowerer, op instance, mask *ir.Value) *ir.Value {
	p := l.plain(op.args[0])
	if p.Type.Elem != ir.Ptr {
		l.fail("needs a pointer, not %v", op.args[0].typ)
	}
	bits := p.Type
	bits.Pointee = ir.IntKind(bits.Pointee.Bits())
	how := ordering(op)
	how.Update = ir.Or
	return retype(l, l.Value(ir.OpAtomic, bits.Loaded(), how, retype(l, p, bits), l.Int(bits.Loaded(), 0), mask), p.Type.Loaded())
}

func atomicLoad(l *lowerer, op instance) *ir.Value {
	return fromMemory(l, op.args[0], readAtomically(l, op, maskOf(l, op, 1)))
}

func atomicStore(l *lowerer, op instance) {
	how, x := ordering(op), toMemory(l, op.args[0], op.args[1])
	how.Update = ir.Exchange
	l.Value(ir.OpAtomic, x.Type, how, l.plain(op.args[0]), x, maskOf(l, op, 2))
}

// poll waits until each element has been seen with its expected value, or until the time is up, and returns which have.
func poll(l *lowerer, op instance) *ir.Value {
	clock := func() *ir.Value { return l.Value(ir.OpClock, ir.Scalar(ir.I64), nil) }
	expected, timeout := toMemory(l, op.args[0], op.args[1]), l.optional(op, 2)
	var start *ir.Value
	if timeout != nil {
		start = clock()
	}
	try := func(state []*ir.Value) []*ir.Value {
		pending := l.Arith(ir.OpAnd, state[0], l.Cmp(ir.Ne, readAtomically(l, op, state[0]), expected))
		again := l.ReduceAll(ir.OpOr, pending)
		if timeout != nil {
			again = l.Arith(ir.OpAnd, again, l.Cmp(ir.ULt, l.Arith(ir.OpSub, clock(), start), timeout))
		}
		return []*ir.Value{again, pending}
	}
	all := l.Bool(op.args[0].typ.IR.Shape, true)
	return l.Not(l.While([]*ir.Value{all}, try, func(state []*ir.Value) []*ir.Value { return state })[0])
}
