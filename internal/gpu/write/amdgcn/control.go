package amdgcn

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tilego/tilego/internal/ir"
)

func (w *writer) newLabel() string {
	w.named++
	return "b" + strconv.Itoa(w.named)
}

func (w *writer) place(label string) { w.text, w.here = append(w.text, label+":\n"...), label }

// edge is a way into a block, with the values that it brings.
type edge struct {
	from   string
	values []value
}

func (w *writer) jump(to string, values []value) edge {
	w.line("br label %%%s", to)
	return edge{w.here, values}
}

// fork goes on in a new block where cond holds, and returns the edge to otherwise.
func (w *writer) fork(cond value, otherwise string, values []value) edge {
	then, from := w.newLabel(), w.here
	w.line("br %v, label %%%s, label %%%s", cond, then, otherwise)
	w.place(then)
	return edge{from, values}
}

func (w *writer) freshLike(values []value) []value {
	fresh := make([]value, len(values))
	for i, v := range values {
		fresh[i] = w.fresh(v.typ)
	}
	return fresh
}

func appendPhis(text []byte, merged []value, a, b edge) []byte {
	for i, v := range merged {
		text = fmt.Appendf(text, "\t%s = phi %s [%s, %%%s], [%s, %%%s]\n", v.name, v.typ, a.values[i].name, a.from, b.values[i].name, b.from)
	}
	return text
}

// merge starts a block that has two ways in.
func (w *writer) merge(label string, a, b edge) []value {
	w.place(label)
	merged := w.freshLike(a.values)
	w.text = appendPhis(w.text, merged, a, b)
	return merged
}

// run writes a block with the given parameters, and returns what it yields.
func (w *writer) run(b *ir.Block, params ...value) []value {
	w.bind(b.Params, params)
	w.block(b)
	return w.all(b.Yields)
}

func (w *writer) branch(cond value, then, otherwise func() []value) []value {
	other, end := w.newLabel(), w.newLabel()
	w.fork(cond, other, nil)
	first := w.jump(end, then())
	w.place(other)
	return w.merge(end, first, w.jump(end, otherwise()))
}

// guarded gives the values of then where on holds, and the fills elsewhere.
func (w *writer) guarded(on value, then func() []value, fills ...value) []value {
	if on == yes {
		return then()
	}
	end := w.newLabel()
	skip := w.fork(on, end, fills)
	return w.merge(end, skip, w.jump(end, then()))
}

// loop writes a block that body, which is given its label and its carried values, comes back to by one edge.
func (w *writer) loop(init []value, body func(top string, carried []value) edge) {
	top, carried := w.newLabel(), w.freshLike(init)
	entry := w.jump(top, init)
	w.place(top)
	start := len(w.text)
	back := body(top, carried)
	w.text = slices.Insert(w.text, start, appendPhis(nil, carried, entry, back)...)
}

// countedLoop tests once at the top and then at the bottom, where it compares what is left so that nothing wraps.
func (w *writer) countedLoop(op *ir.Op, args []value) []value {
	from, to, step, init := args[0], args[1], args[2], args[3:]
	entered := w.binary("and", w.compare("icmp slt", from, to), w.compare("icmp sgt", step, step.like(0)))
	return w.guarded(entered, func() (results []value) {
		w.loop(slices.Concat(args[:1], init), func(top string, carried []value) edge {
			results = w.run(op.Blocks[0], carried...)
			done := w.compare("icmp ule", w.binary("sub", to, carried[0]), step)
			return w.fork(done, top, slices.Concat([]value{w.binary("add", carried[0], step)}, results))
		})
		return results
	}, init...)
}

func (w *writer) whileLoop(op *ir.Op, init []value) (passed []value) {
	end := w.newLabel()
	w.loop(init, func(top string, carried []value) edge {
		tested := w.run(op.Blocks[0], carried...)
		passed = tested[1:]
		w.fork(tested[0], end, nil)
		return w.jump(top, w.run(op.Blocks[1], passed...))
	})
	w.place(end)
	return passed
}
