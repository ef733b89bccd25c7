package ttir

import (
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

var (
	cacheModifiers = enum{1, strings.Fields("none ca cg wb cs wt cv"), "none"}
	evictions      = enum{1, strings.Fields("evict_normal evict_first evict_last"), "evict_normal"}
	atomicOps      = enum{first: 1, cases: strings.Fields("and or xor add fadd max min umax umin exch")}
	semantics      = enum{first: 1, cases: strings.Fields("relaxed acquire release acq_rel")}
	syncScopes     = enum{first: 1, cases: strings.Fields("gpu cta sys")}

	updates = map[string]ir.Update{
		"and": ir.And, "or": ir.Or, "xor": ir.Xor, "add": ir.Add, "fadd": ir.Add,
		"max": ir.Max, "min": ir.Min, "umax": ir.UMax, "umin": ir.UMin, "exch": ir.Exchange,
	}
	orders = map[string]ir.Order{"relaxed": ir.Relaxed, "acquire": ir.Acquire, "release": ir.Release, "acq_rel": ir.AcqRel}
	scopes = map[string]ir.Scope{"gpu": ir.Device, "cta": ir.Program, "sys": ir.System}
)

func accessFlags(op instance) (flags ir.Flags) {
	cache, evict := op.choice("cache", cacheModifiers), op.choice("evict", evictions)
	if cache == "cs" || evict == "evict_first" {
		flags |= ir.Streaming
	}
	if cache == "cv" || op.isSet("isVolatile") {
		flags |= ir.Volatile
	}
	return flags
}

// toMemory turns the operand that is written through pointers into the form that it has in memory.
func (l *lowerer) toMemory(pointers, v value) *ir.Value {
	x := l.plain(v)
	if target := pointers.typ.target; target == nil || target.ir.Element() != x.Type.Element() {
		l.fail("%v does not go with %v", v.typ, pointers.typ)
	}
	if x.Type.Elem == ir.I1 {
		return l.Convert(ir.OpZExt, x, ir.I8)
	}
	return l.Convert(ir.OpBitcast, x, stored(x.Type.Elem))
}

// fromMemory undoes toMemory.
func (l *lowerer) fromMemory(pointers value, x *ir.Value) *ir.Value {
	t := pointers.typ.target.ir.WithShape(x.Type.Shape)
	if t.Elem == ir.I1 {
		return l.Cmp(ir.Ne, x, l.Int(x.Type, 0))
	}
	return l.retype(x, t)
}

func (l *lowerer) load(op instance) *ir.Value {
	if op.args[0].typ.class == blockPointer {
		return l.blockLoad(op)
	}
	p := l.plain(op.args[0])
	if p.Type.Elem != ir.Ptr {
		l.fail("needs a pointer, not %v", op.args[0].typ)
	}
	var fill *ir.Value
	if len(op.args) == 3 {
		fill = l.toMemory(op.args[0], op.args[2])
	}
	loaded := l.Load(p, l.optional(op, 1), fill)
	loaded.Def.Flags = accessFlags(op)
	return l.fromMemory(op.args[0], loaded)
}

func (l *lowerer) store(op instance) {
	if op.args[0].typ.class == blockPointer {
		l.blockStore(op)
		return
	}
	args := []*ir.Value{l.plain(op.args[0]), l.toMemory(op.args[0], op.args[1]), l.mask(op, 2)}
	l.Emit(&ir.Op{Code: ir.OpStore, Flags: accessFlags(op) & ir.Streaming, Args: args})
}

func ordering(op instance) ir.Atomic {
	return ir.Atomic{Order: orders[op.choice("sem", semantics)], Scope: scopes[op.choice("scope", syncScopes)]}
}

func (l *lowerer) atomic(op instance) *ir.Value {
	how, x := ordering(op), l.toMemory(op.args[0], op.args[1])
	how.Update = updates[op.choice("atomic_rmw_op", atomicOps)]
	return l.fromMemory(op.args[0], l.Value(ir.OpAtomic, x.Type, how, l.plain(op.args[0]), x, l.mask(op, 2)))
}

func (l *lowerer) compareAndSwap(op instance) *ir.Value {
	expected, x := l.toMemory(op.args[0], op.args[1]), l.toMemory(op.args[0], op.args[2])
	return l.fromMemory(op.args[0], l.Value(ir.OpCAS, x.Type, ordering(op), l.plain(op.args[0]), expected, x, l.mask(op, 3)))
}
