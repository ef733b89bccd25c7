package ptx

import (
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

func (w *writer) newLabel() operand {
	w.labels++
	return operand{form: label, n: w.labels}
}

func (w *writer) place(l operand) { w.text = append(l.appendTo(w.text), ":\n"...) }

// assign gives the registers of to the values of from, all at once.
func (w *writer) assign(to, from []*ir.Value) {
	var moves [][2]operand
	var overwritten map[operand]bool
	for i, v := range to {
		target, source := w.def(v), w.source(from[i])
		if target == source {
			continue
		}
		if overwritten == nil {
			overwritten = make(map[operand]bool, len(to))
		}
		if overwritten[source] {
			saved := w.temp(source.class)
			w.move(saved, source)
			source = saved
		}
		moves, overwritten[target] = append(moves, [2]operand{target, source}), true
	}
	for _, m := range moves {
		w.move(m[0], m[1])
	}
}

// countedLoop tests once at the top and then at the bottom. The carried values share registers with the results.
func countedLoop(w *writer, op *ir.Op) {
	body, top, end := op.Body(), w.newLabel(), w.newLabel()
	counter, to, step := w.def(op.Counter()), w.source(op.To()), w.source(op.Step())
	bits, again := number(op.From().Type.Elem.Bits()), w.temp(predicate)

	w.move(counter, w.source(op.From()))
	w.assign(op.Carried(), op.Init())
	w.line("setp.lt.s# #, #, #", bits, again, counter, to)
	if !thread.StepsForward(op) {
		w.line("setp.gt.and.s# #, #, 0, #", bits, again, w.held(op.Step()), again)
	}
	w.line("@!# bra #", again, end)

	w.place(top)
	w.block(body)
	w.assign(op.Carried(), body.Yields)
	if mayWrap(op) {
		left := w.temp(counter.class)
		w.line("sub.s# #, #, #", bits, left, to, counter)
		w.line("setp.gt.u# #, #, #", bits, again, left, step)
		w.line("add.s# #, #, #", bits, counter, counter, step)
	} else {
		w.line("add.s# #, #, #", bits, counter, counter, step)
		w.line("setp.lt.s# #, #, #", bits, again, counter, to)
	}
	w.guarded(again, "bra #", top)
	w.place(end)
}

// mayWrap reports whether the step after a loop's last iteration can pass the largest integer.
func mayWrap(loop *ir.Op) bool {
	largest := int64(1)<<(loop.From().Type.Elem.Bits()-1) - 1
	to, known := loop.To().ConstInt()
	if !known {
		to = largest
	}
	step, known := loop.Step().ConstInt()
	return !known || step > 1 && to > largest-step+1
}

// whileLoop passes values to the body in the registers of the results.
func whileLoop(w *writer, op *ir.Op) {
	test, body, top, end := op.Blocks[0], op.Blocks[1], w.newLabel(), w.newLabel()
	w.assign(test.Params, op.Args)
	w.place(top)
	w.block(test)
	w.assign(op.Results, test.Yields[1:])
	w.line("@!# bra #", w.held(test.Yields[0]), end)
	w.block(body)
	w.assign(test.Params, body.Yields)
	w.line("bra #", top)
	w.place(end)
}

func branch(w *writer, op *ir.Op) {
	then, otherwise, skip := op.Blocks[0], op.Blocks[1], w.newLabel()
	w.line("@!# bra #", w.held(op.Args[0]), skip)
	w.block(then)
	if len(otherwise.Ops)+len(op.Results) == 0 {
		w.place(skip)
		return
	}
	end := w.newLabel()
	w.assign(op.Results, then.Yields)
	w.line("bra #", end)
	w.place(skip)
	w.block(otherwise)
	w.assign(op.Results, otherwise.Yields)
	w.place(end)
}
