package ttir

import (
	"slices"

	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

// This file turns branches between blocks into ifs and whiles without copying any block.
//
// Each block is emitted once, inside the code of its dominator, so it sees every value that it may use. A branch emits
// nothing: it becomes a pending edge, which is carried out through the results of ifs until its target's turn comes.

// edge is a branch that is yet to arrive.
type edge struct {
	target *syntax.Block // nil for the region's end
	taken  *ir.Value     // unused if the edge is the only one pending
	args   []*ir.Value
}

// edges are pending edges with different targets, of which exactly one is taken. With none, the program has ended.
type edges []edge

func (pending edges) index(target *syntax.Block) int {
	return slices.IndexFunc(pending, func(e edge) bool { return e.target == target })
}

func (pending edges) without(i int) edges { return slices.Concat(pending[:i], pending[i+1:]) }

// flow emits the target of first and every block that it dominates, and returns the edges that leave them.
func (l *lowerer) flow(first edge, end ending) edges {
	if first.target.Loops {
		return l.loop(first, end)
	}
	return l.forward(first, end)
}

func (l *lowerer) forward(first edge, end ending) (pending edges) {
	l.scoped(func() {
		pending = edges{first}
		for waiting := []*syntax.Block{first.target}; len(waiting) > 0; {
			next := waiting[len(waiting)-1]
			waiting = waiting[:len(waiting)-1]
			switch i := pending.index(next); {
			case i < 0:
			case len(pending) > 1:
				pending = l.guarded(pending[i], pending.without(i), waiting, end)
			case next.Loops && next != first.target:
				pending = l.loop(pending[0], end)
			default:
				pending = l.exitEarly(l.straight(next, pending[0].args, end), end)
				for _, b := range slices.Backward(next.Dominated) {
					waiting = append(waiting, b)
				}
			}
		}
	})
	return pending
}

// straight emits the ops of one block, and returns the edges that its terminator starts.
func (l *lowerer) straight(b *syntax.Block, args []*ir.Value, end ending) edges {
	for i, v := range l.assemble(syntax.ParamTypes(b.Params), args) {
		l.bind(b.Params[i].Slot, v, b.Pos)
	}
	for _, op := range b.Ops {
		if !op.Form.Ends {
			l.operation(op)
		}
	}
	if b.Terminator() == nil {
		if end.op != "scf.yield" || len(end.types) > 0 {
			syntax.Fail(b.Pos, "this block does not end in %s", end.op)
		}
		return edges{{}}
	}
	op := l.start(b.Terminator())
	to := func(i int, args []value) edge {
		return edge{target: op.Successors[i], args: l.flatten("passes", args, syntax.ParamTypes(op.Successors[i].Params))}
	}
	switch len(op.Successors) {
	case 0:
		if op.Name != end.op {
			l.fail("cannot end this block, which must end in %s", end.op)
		}
		return edges{{args: l.flatten("gives", op.args, end.types)}}
	case 1:
		return edges{to(0, op.args)}
	}
	cond := l.flatten("the condition is", op.args[:1], []*syntax.Type{l.truth})[0]
	split := min(1+len(op.Successors[0].Params), len(op.args))
	yes, no := to(0, op.args[1:split]), to(1, op.args[split:])
	if yes.target == no.target {
		yes.args = l.either(cond, &ir.Block{Yields: yes.args}, &ir.Block{Yields: no.args})
		return edges{yes}
	}
	yes.taken, no.taken = cond, l.Not(cond)
	return edges{yes, no}
}

// exitEarly ends the program on the edges that return from the kernel. So code after "if …: return" is not nested.
func (l *lowerer) exitEarly(pending edges, end ending) edges {
	if !l.frame.kernel || end.op != "tt.return" {
		return pending
	}
	i := slices.IndexFunc(pending, func(e edge) bool {
		return e.target == nil || len(e.target.Ops) == 1 && e.target.Ops[0].Name == end.op && len(e.target.Ops[0].Operands) == 0
	})
	if i < 0 {
		return pending
	}
	exit := func() []*ir.Value {
		l.Do(ir.OpExit, nil)
		return nil
	}
	if len(pending) > 1 {
		l.If(pending[i].taken, exit, nil)
	} else if l.depth > 0 {
		exit()
	}
	l.certainFrom = l.Func.NumValues()
	return l.exitEarly(pending.without(i), end)
}

// arm is one side of an if, with the edges that leave it.
type arm struct {
	block *ir.Block
	out   edges
}

func (l *lowerer) arm(body func() edges) (a arm) {
	a.block = l.block(nil, func([]*ir.Value) []*ir.Value {
		a.out = body()
		return nil
	})
	return a
}

// guarded emits the target of e under its condition, and returns the edges that are pending afterwards.
func (l *lowerer) guarded(e edge, others edges, waiting []*syntax.Block, end ending) edges {
	then := l.arm(func() edges { return l.flow(e, end) })
	if len(then.out) == 0 {
		l.either(e.taken, then.block, &ir.Block{})
		l.certainFrom = l.Func.NumValues()
		return others
	}
	otherwise := l.arm(func() edges {
		if b := others[0].target; len(others) == 1 && b != nil && b.Entrances == 1 && len(waiting) > 0 && waiting[len(waiting)-1] == b {
			return l.flow(others[0], end)
		}
		return others
	})
	all := slices.Clone(then.out)
	for _, other := range otherwise.out {
		if all.index(other.target) < 0 {
			all = append(all, other)
		}
	}
	outer := l.Block
	for _, a := range []arm{then, otherwise} {
		l.Block = a.block
		a.block.Yields = l.pack(all, a.out)
	}
	l.Block = outer
	return unpack(all, l.either(e.taken, then.block, otherwise.block))
}

// pack lists the condition and the arguments of each of all, as they are where only some of those edges are pending.
func (l *lowerer) pack(all, some edges) (parts []*ir.Value) {
	for _, e := range all {
		i := some.index(e.target)
		switch {
		case len(all) == 1:
		case i < 0 || len(some) == 1:
			parts = append(parts, l.Bool(ir.Shape{}, i >= 0))
		default:
			parts = append(parts, some[i].taken)
		}
		if i < 0 {
			parts = append(parts, l.zeros(ir.TypesOf(e.args))...)
		} else {
			parts = append(parts, some[i].args...)
		}
	}
	return parts
}

func unpack(all edges, parts []*ir.Value) edges {
	all = slices.Clone(all)
	for i, e := range all {
		if len(all) > 1 {
			all[i].taken, parts = parts[0], parts[1:]
		}
		all[i].args, parts = parts[:len(e.args):len(e.args)], parts[len(e.args):]
	}
	return all
}

// loop emits a block that is branched back to, and all that it dominates, as the test of a while.
func (l *lowerer) loop(first edge, end ending) edges {
	var all edges
	test := l.block(ir.TypesOf(first.args), func(params []*ir.Value) []*ir.Value {
		out := l.forward(edge{target: first.target, args: params}, end)
		again := out.index(first.target)
		all = append(edges{first}, out.without(again)...)
		if len(all) == 1 {
			return append([]*ir.Value{l.Bool(ir.Shape{}, true)}, out[0].args...)
		}
		parts := l.pack(all, out)
		return append(parts[:1:1], parts...)
	})
	passed := ir.TypesOf(test.Yields[1:])
	body := l.NewBlock(passed, func(params []*ir.Value) []*ir.Value { return unpack(all, params)[0].args })
	results := l.Emit(&ir.Op{Code: ir.OpWhile, Args: slices.Clone(first.args), Blocks: []*ir.Block{test, body}}, passed...)
	l.certainFrom = l.Func.NumValues()
	return unpack(all, results)[1:]
}
