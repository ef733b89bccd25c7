package amdgcn

import (
	"fmt"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// copyScope is the alias scope of linear copies. Other accesses to shared memory are declared apart from it, or LLVM
// would wait for every copy before each of them.
const copyScope = "!4"

// container returns the type in which values travel to and from memory, and its size.
func container(values []*ir.Value) (typ string, bytes int) {
	bytes = len(values) * values[0].Type.Elem.Bytes()
	if bytes < 4 {
		return integer(8 * bytes), bytes
	}
	return vector(bytes/4, "i32"), bytes
}

// pointer returns a global pointer as it is, and a pointer for a shared address.
func pointer(w *writer, address value) value {
	if address.typ == globalPointer {
		return address
	}
	return w.offset(value{sharedPointer, "@shared"}, address)
}

func metadata(w *writer, in thread.Intrinsic, p value) (text string) {
	if p.typ == sharedPointer && w.directLoads {
		return ", !noalias " + copyScope
	}
	if in.Has(thread.Streaming) {
		text += ", !nontemporal !{i32 1}"
	}
	if in.Has(thread.ReadOnly) && !in.Has(thread.Volatile) {
		text += ", !invariant.load !{}"
	}
	return text
}

// load merges with the fills before it splits the words, so that nothing waits for memory inside the branch.
func load(w *writer, op *ir.Op, in thread.Intrinsic, args []value) []value {
	typ, bytes := container(op.Results)
	p, fill, volatile := pointer(w, args[0]), zero(typ), ""
	if len(args) > 2 {
		fill = w.join(args[2:], typ)
	}
	if in.Has(thread.Volatile) {
		volatile = " volatile"
	}
	return w.split(w.guarded(args[1], func() []value {
		return []value{w.let(typ, "load%s %s, %v, align %d%s", volatile, typ, p, bytes, metadata(w, in, p))}
	}, fill)[0], op.Results)
}

func store(w *writer, op *ir.Op, in thread.Intrinsic, args []value) []value {
	typ, bytes := container(thread.Rest(op))
	return w.guarded(args[1], func() []value {
		p := pointer(w, args[0])
		w.line("store %v, %v, align %d%s", w.join(args[2:], typ), p, bytes, metadata(w, in, p))
		return nil
	})
}

var (
	scopes  = [...]string{ir.Program: `syncscope("workgroup") `, ir.Device: `syncscope("agent") `, ir.System: ""}
	orders  = [...]string{ir.Relaxed: "monotonic", ir.Acquire: "acquire", ir.Release: "release", ir.AcqRel: "acq_rel"}
	updates = [...]string{
		ir.Exchange: "xchg", ir.Add: "add", ir.And: "and", ir.Or: "or", ir.Xor: "xor", ir.Min: "min", ir.Max: "max", ir.UMin: "umin", ir.UMax: "umax",
	}
)

// atomic promises nothing about the memory, so LLVM loops round a swap where a float sum might miss pinned memory.
func atomic(w *writer, in thread.Intrinsic, k ir.Kind, args []value) []value {
	how, x := in.Atomic, args[len(args)-1]
	if in.Code == thread.AtomicShared {
		how = ir.Atomic{Update: ir.Add, Scope: ir.Program}
	}
	p, order := pointer(w, args[0]), scopes[how.Scope]+orders[how.Order]
	return w.guarded(args[1], func() []value {
		bits := integer(k.Bits())
		var old value
		switch {
		case in.Code == thread.CAS:
			both := w.let(fmt.Sprintf("{%s, i1}", bits), "cmpxchg %v, %v, %v %s %s", p, w.cast(args[2], bits), w.cast(x, bits), order, orders[how.Order&ir.Acquire])
			old = w.let(bits, "extractvalue %v, 0", both)
		case in.Code == thread.AtomicVector:
			pair := w.cast(x, vector(2, floatTypes[in.Kind]))
			old = w.let(pair.typ, "atomicrmw fadd %v, %v %s", p, pair, order)
		case k.IsFloat() && how.Update == ir.Add:
			old = w.let(floatTypes[k], "atomicrmw fadd %v, %v %s", p, w.cast(x, floatTypes[k]), order)
		default:
			old = w.let(bits, "atomicrmw %s %v, %v %s", updates[how.Update], p, w.cast(x, bits), order)
		}
		return []value{w.cast(old, x.typ)}
	}, zero(x.typ))
}

// linearCopy makes the address uniform before the lanes part, since the hardware adds each lane's offset to it.
func linearCopy(w *writer, bytes int, address, p, inside value) {
	start := pointer(w, w.call("i32", "amdgcn.readfirstlane", address))
	w.branch(inside, func() []value {
		w.line("%s, !alias.scope %s", w.declare("void", "amdgcn.global.load.lds", p, start, word(bytes), word(0), word(0)), copyScope)
		return nil
	}, func() []value {
		mine := w.offset(start, w.binary("mul", w.lane, word(bytes)))
		w.line("store %v, %v, align %d, !noalias %s", zero(vector(bytes/4, "i32")), mine, bytes, copyScope)
		return nil
	})
}

// awaitCopies waits for all of them. The hardware counts instructions, not groups, and a wave skips a copy that none
// of its lanes makes, so no other count is safe.
func awaitCopies(w *writer) {
	const onlyVectorMemory = 0x0F70
	w.call("void", "amdgcn.s.waitcnt", word(onlyVectorMemory))
}
