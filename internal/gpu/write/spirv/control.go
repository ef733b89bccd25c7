package spirv

import (
	"cmp"

	spv "github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

func (w *writer) open(label id) {
	w.Do(spv.OpLabel, label)
	w.label = label
}

func (w *writer) typesOf(values []*ir.Value) []id {
	types := make([]id, len(values))
	for i, v := range values {
		types[i] = cmp.Or(w.matrices[w.values[v.ID]], w.typ(v.Type.Elem))
	}
	return types
}

// either emits a choice, and returns what the chosen branch gives. The types are asked for after both are written.
func (w *writer) either(cond id, types func() []id, then, otherwise func() []id) []id {
	starts, merge := [2]id{w.NewID(), w.NewID()}, w.NewID()
	w.Do(spv.OpSelectionMerge, merge, spv.SelectionControlNone)
	w.Do(spv.OpBranchConditional, cond, starts[0], starts[1])
	var ends [2]id
	var given [2][]id
	for i, branch := range []func() []id{then, otherwise} {
		w.open(starts[i])
		given[i], ends[i] = branch(), w.label
		w.Do(spv.OpBranch, merge)
	}
	w.open(merge)
	var results []id
	for i, t := range types() {
		results = append(results, phi(w, t, given[0][i], ends[0], given[1][i], ends[1]))
	}
	return results
}

func (w *writer) branch(op *ir.Op) {
	arm := func(b *ir.Block) func() []id {
		return func() []id { w.block(b); return w.all(b.Yields) }
	}
	types := func() []id { return w.typesOf(op.Blocks[0].Yields) }
	w.set(op, w.either(w.get(op.Args[0]), types, arm(op.Blocks[0]), arm(op.Blocks[1]))...)
}

// guarded runs an intrinsic's work where on holds. Elsewhere its results are the fills, or zeros.
func (w *writer) guarded(op *ir.Op, on *ir.Value, fills []*ir.Value, work func() []id) {
	if on.IsTrue() {
		w.set(op, work()...)
		return
	}
	w.set(op, w.either(w.get(on), func() []id { return w.typesOf(op.Results) }, work, func() []id {
		instead := w.all(fills)
		for _, v := range op.Results[len(fills):] {
			instead = append(instead, w.constant(v.Type.Elem, 0))
		}
		return instead
	})...)
}

// loop runs body while test holds. Both get the carried values, which are valid afterwards too.
func (w *writer) loop(types, init []id, test func(carried []id) id, body func(carried []id) []id) {
	before, header, start, inside, latch, merge := w.label, w.NewID(), w.NewID(), w.NewID(), w.NewID(), w.NewID()
	w.Do(spv.OpBranch, header)
	w.open(header)
	carried, next := make([]id, len(init)), make([]id, len(init))
	for i, t := range types {
		next[i] = w.NewID()
		carried[i] = phi(w, t, init[i], before, next[i], latch)
	}
	w.Do(spv.OpLoopMerge, merge, latch, spv.LoopControlNone)
	w.Do(spv.OpBranch, start)
	w.open(start)
	w.Do(spv.OpBranchConditional, test(carried), inside, merge)
	w.open(inside)
	given := body(carried)
	w.Do(spv.OpBranch, latch)
	w.open(latch)
	for i, t := range types {
		w.Do(spv.OpCopyObject, t, next[i], given[i])
	}
	w.Do(spv.OpBranch, header)
	w.open(merge)
}

func (w *writer) countedLoop(op *ir.Op) {
	body, k := op.Body(), op.From().Type.Elem
	bounds := w.all(op.Bounds())
	if k.Bits() < 32 {
		for i, bound := range bounds {
			bounds[i] = extend(w, bound, k, ir.I32, true)
		}
	}
	from, to, step := bounds[0], bounds[1], bounds[2]
	if !thread.StepsForward(op) {
		from = w.choose(k, w.is(spv.OpSGreaterThan, step, w.constant(k, 0)), from, to)
	}
	types, init := append([]id{w.typ(k)}, w.typesOf(op.Init())...), append([]id{from}, w.all(op.Init())...)
	w.loop(types, init, func(carried []id) id {
		w.bind(body.Params, carried)
		w.set(op, carried[1:]...)
		return w.is(spv.OpSLessThan, carried[0], to)
	}, func(carried []id) []id {
		w.values[op.Counter().ID] = narrow(w, carried[0], held(k), k)
		w.block(body)
		next := w.do(spv.OpIAdd, k, carried[0], step)
		if stride, known := op.Step().ConstInt(); !known || stride > 1 {
			// The last step stops at the bound, and so cannot wrap.
			next = w.choose(k, w.is(spv.OpUGreaterThan, w.do(spv.OpISub, k, to, carried[0]), step), next, to)
		}
		return append([]id{next}, w.all(body.Yields)...)
	})
}

func (w *writer) whileLoop(op *ir.Op) {
	test, body := op.Blocks[0], op.Blocks[1]
	w.loop(w.typesOf(op.Args), w.all(op.Args), func(carried []id) id {
		w.bind(test.Params, carried)
		w.block(test)
		w.bind(body.Params, w.all(test.Yields[1:]))
		w.set(op, w.all(test.Yields[1:])...)
		return w.get(test.Yields[0])
	}, func([]id) []id {
		w.block(body)
		return w.all(body.Yields)
	})
}
