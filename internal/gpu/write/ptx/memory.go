package ptx

import (
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// maxOffset is the most that one step of an address may fold into an access; maxSteps of them fit its 32 bits.
const maxOffset, maxSteps = 1 << 23, 16

// step splits an address into a value and a constant count of bytes added to it.
func (w *writer) step(address *ir.Value) (base *ir.Value, bytes int64, ok bool) {
	if !address.Is(ir.OpAddPtr) && !address.Is(ir.OpAdd) {
		return nil, 0, false
	}
	base, index := address.Def.Args[0], address.Def.Args[1]
	if address.Is(ir.OpAdd) && base.Is(ir.OpConst) {
		base, index = index, base
	}
	n, ok := index.ConstInt()
	bytes = n * int64(max(address.Type.Pointee.Bytes(), 1))
	return base, bytes, ok && !w.isReused(base) && -maxOffset <= bytes && bytes < maxOffset
}

// isReused reports whether v's register may hold something else after v's last use.
func (w *writer) isReused(v *ir.Value) bool { return w.groups.inPlace != nil && w.groups.inPlace[v.ID] }

func (w *writer) fold(address *ir.Value) (base *ir.Value, offset int32) {
	for range maxSteps {
		inner, bytes, ok := w.step(address)
		if !ok {
			break
		}
		address, offset = inner, offset+int32(bytes)
	}
	return address, offset
}

// discountAddresses moves each access's use of its address to the base that it really reads, so that sums which only
// accesses use are never written.
func (w *writer) discountAddresses(f *ir.Func) {
	for op := range f.All() {
		for _, address := range addressesOf(op) {
			base, _ := w.fold(address)
			w.uses[base.ID]++
			for w.uses[address.ID]--; w.uses[address.ID] == 0; w.uses[address.ID]-- {
				address, _, _ = w.step(address)
			}
		}
	}
}

// addressesOf returns the addresses of the accesses that kernels have many of.
func addressesOf(op *ir.Op) []*ir.Value {
	switch thread.CodeOf(op) {
	case thread.Load, thread.Store, thread.AtomicVector, thread.LoadShared, thread.StoreShared, thread.LoadMatrix, thread.StoreMatrix:
		return op.Args[:1]
	case thread.AsyncCopy:
		return op.Args[:2]
	}
	return nil
}

// global returns what goes between the brackets of an access through a pointer.
func (w *writer) global(p *ir.Value) operand {
	base, offset := w.fold(p)
	address := w.held(base)
	address.offset = offset
	return address
}

// shared is global for a shared address.
func (w *writer) shared(addr *ir.Value) operand {
	base, offset := w.fold(addr)
	address := w.absolute[base.ID]
	if n, ok := base.ConstInt(); ok {
		address, offset = w.sharedBase, offset+int32(n)
	} else if address.form == absent {
		address = w.temp(word)
		w.line("add.s32 #, #, #", address, w.sharedBase, w.def(base))
		w.absolute[base.ID], w.scope = address, append(w.scope, base.ID)
	}
	address.offset = offset
	return address
}

// sharedValue returns a shared address in a register.
func (w *writer) sharedValue(addr *ir.Value) operand {
	address := w.shared(addr)
	if offset := address.offset; offset != 0 {
		sum := w.temp(word)
		address.offset = 0
		w.line("add.s32 #, #, #", sum, address, number(int(offset)))
		return sum
	}
	return address
}

// remote returns the address of addr in a program of the cluster.
func (w *writer) remote(addr, rank *ir.Value) operand {
	address := w.temp(word)
	w.line("mapa.shared::cluster.u32 #, #, #", address, w.sharedValue(addr), w.source(rank))
	return address
}

// location returns the address of a load or a store, and the qualifiers that say where and how it accesses.
func location(w *writer, op *ir.Op, in thread.Intrinsic) (qualifiers, address operand) {
	switch in.Code {
	case thread.LoadShared, thread.StoreShared:
		return verbatim(".shared"), w.shared(op.Args[0])
	case thread.LoadRemote:
		return verbatim(".shared::cluster"), w.remote(op.Args[0], op.Args[2])
	}
	text := ".global"
	switch {
	case in.Has(thread.Volatile):
		text = ".volatile.global"
	case in.Flags == thread.Streaming|thread.ReadOnly:
		text = ".global.cs.nc"
	case in.Has(thread.Streaming):
		text = ".global.cs"
	case in.Has(thread.ReadOnly):
		text = ".global.nc"
	}
	return verbatim(text), w.global(op.Args[0])
}

// vector returns the start of the type of an access to values, and its data operand.
func vector(w *writer, values []*ir.Value) (shape, data operand) {
	switch len(values) {
	case 1:
		return verbatim(".b"), w.held(values[0])
	case 2:
		return verbatim(".v2.b"), w.list(values)
	}
	return verbatim(".v4.b"), w.list(values)
}

// fill gives an op's results the values that they keep where it is switched off.
func fill(w *writer, guard operand, results, fills []*ir.Value) {
	if guard.form == absent {
		return
	}
	for i, result := range results {
		value := number(0)
		if len(fills) > 0 {
			value = w.source(fills[i])
		}
		w.move(w.def(result), value)
	}
}

func load(w *writer, op *ir.Op, in thread.Intrinsic) {
	qualifiers, address := location(w, op, in)
	guard := w.guard(op.Args[1])
	fill(w, guard, op.Results, thread.Rest(op))
	shape, data := vector(w, op.Results)
	w.guarded(guard, "ld### #, [#]", qualifiers, shape, number(op.Result().Type.Elem.Bits()), data, address)
}

func store(w *writer, op *ir.Op, in thread.Intrinsic) {
	qualifiers, address := location(w, op, in)
	values := thread.Rest(op)
	shape, data := vector(w, values)
	w.guarded(w.guard(op.Args[1]), "st### [#], #", qualifiers, shape, number(values[0].Type.Elem.Bits()), address, data)
}

var (
	orders  = [...]string{ir.Relaxed: "relaxed", ir.Acquire: "acquire", ir.Release: "release", ir.AcqRel: "acq_rel"}
	scopes  = [...]string{ir.Device: "gpu", ir.Program: "cta", ir.System: "sys"}
	updates = [...]string{
		ir.Exchange: "exch.b", ir.Add: "add.u", ir.And: "and.b", ir.Or: "or.b", ir.Xor: "xor.b",
		ir.Min: "min.s", ir.Max: "max.s", ir.UMin: "min.u", ir.UMax: "max.u",
	}
)

func updateName(update ir.Update, k ir.Kind) string {
	switch {
	case update != ir.Add || !k.IsFloat():
		return updates[update]
	case k == ir.F16:
		return "add.noftz.f"
	case k == ir.BF16:
		return "add.noftz.bf"
	}
	return "add.f"
}

func atomic(w *writer, op *ir.Op, in thread.Intrinsic) {
	how, k := in.Atomic, op.Result().Type.Elem
	order, scope, bits := verbatim(orders[how.Order]), verbatim(scopes[how.Scope]), number(k.Bits())
	address, guard, x := w.global(op.Args[0]), w.guard(op.Args[1]), w.held(op.Args[2])
	update := verbatim(updateName(how.Update, k))
	if in.Code == thread.Atomic && w.uses[op.Result().ID] == 0 && !acquires(w, how) && how.Update != ir.Exchange {
		w.guarded(guard, "red.#.#.global.## [#], #", order, scope, update, bits, address, x)
		return
	}
	fill(w, guard, op.Results, nil)
	old := w.def(op.Result())
	if in.Code == thread.CAS {
		abortIfUnheard(w, op)
		w.guarded(guard, "atom.#.#.global.cas.b# #, [#], #, #", order, scope, bits, old, address, x, w.held(op.Args[3]))
		return
	}
	w.guarded(guard, "atom.#.#.global.## #, [#], #", order, scope, update, bits, old, address, x)
}

// acquires reports whether an atomic may be part of an acquire, for which PTX does not count a red as a read.
func acquires(w *writer, how ir.Atomic) bool { return how.Order&ir.Acquire != 0 || w.acquiresByFence }

func isAcquireFence(op *ir.Op) bool {
	return thread.CodeOf(op) == thread.Fence && op.Attr.(thread.Intrinsic).Atomic.Order&ir.Acquire != 0
}

func atomicVector(w *writer, op *ir.Op, in thread.Intrinsic) {
	how, words := in.Atomic, thread.Rest(op)
	if len(words) > 1 {
		w.needs(target.PTXVectorAtomic)
	}
	update := [...]string{1: "", 2: ".v2", 4: ".v4"}[len(words)] + [...]string{ir.F16: ".f16x2", ir.BF16: ".bf16x2", ir.F32: ".f32"}[in.Kind]
	name := verbatim(orders[how.Order] + "." + scopes[how.Scope] + ".global.add")
	exact, address, guard := when(in.Kind != ir.F32, ".noftz"), w.global(op.Args[0]), w.guard(op.Args[1])
	_, x := vector(w, words)
	if !acquires(w, how) {
		w.guarded(guard, "red.### [#], #", name, exact, verbatim(update), address, x)
		return
	}
	old, template := w.temp(word), [...]string{1: "#", 2: "{#, _}", 4: "{#, _, _, _}"}[len(words)]
	w.guarded(guard, "atom.### "+template+", [#], #", name, exact, verbatim(update), old, address, x)
}

func asyncCopy(w *writer, op *ir.Op, bytes int) {
	cache := verbatim("ca")
	if bytes == 16 {
		cache = verbatim("cg")
	}
	guard, to, from := w.guard(op.Args[3]), w.shared(op.Args[0]), w.global(op.Args[1])
	if size := w.source(op.Args[2]); size != number(bytes) {
		w.guarded(guard, "cp.async.#.shared.global [#], [#], #, #", cache, to, from, number(bytes), size)
		return
	}
	w.guarded(guard, "cp.async.#.shared.global [#], [#], #", cache, to, from, number(bytes))
}
