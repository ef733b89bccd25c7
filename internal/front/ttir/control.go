package ttir

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

// ending says how a region must end.
type ending struct {
	op    string
	types []*syntax.Type
}

// region emits r with the given arguments, and returns the parts of what it yields.
func (l *lowerer) region(r *syntax.Region, args []*ir.Value, end ending) []*ir.Value {
	op, pos, entry := l.op, l.Pos, r.Blocks[0]
	if got, want := ir.TypesOf(args), syntax.PartTypes(syntax.ParamTypes(entry.Params)...); !slices.Equal(got, want) {
		l.fail("its block takes %v, but is given %v", syntax.ParamTypes(entry.Params), got)
	}
	r.Link()
	out := l.flow(edge{target: entry, args: args}, end)
	l.op, l.Pos = op, pos
	if len(out) == 0 { // the program has ended, or loops for ever
		return l.zeros(syntax.PartTypes(end.types...))
	}
	return out[0].args
}

func call(l *lowerer, op instance) []*ir.Value {
	callee := l.functions[op.string("callee")] // measure has made sure of it
	if !slices.Equal(op.Types, callee.Results) {
		l.fail("%.80s returns %v, not %v", callee.Name, callee.Results, op.Types)
	}
	args := l.flatten("passes", op.args, syntax.ParamTypes(callee.Body.Blocks[0].Params))
	var caller diag.Pos
	if l.Pos != op.Pos {
		caller = l.Pos
	}
	return l.inline(&frame{Function: callee, caller: caller}, args)
}

func (l *lowerer) inline(f *frame, args []*ir.Value) []*ir.Value {
	outer := l.frame
	f.values, l.frame = make([]value, len(f.Names)), f
	results := l.region(f.Body, args, ending{"tt.return", f.Results})
	l.frame = outer
	return results
}

// counter describes how a loop counter of any integer type is counted in a signed i32 or i64.
type counter struct {
	kind, counted ir.Kind
	extend        ir.Code
	flipped       bool // an unsigned i64 is counted with its top bit flipped
}

func counterFor(kind ir.Kind, unsigned bool) counter {
	if unsigned {
		return counter{kind, ir.I64, ir.OpZExt, kind == ir.I64}
	}
	return counter{kind, max(kind, ir.I32), ir.OpSExt, false}
}

func recount(l *lowerer, c counter, x *ir.Value, to ir.Kind) *ir.Value {
	if c.flipped {
		return l.Arith(ir.OpXor, x, l.Int(x.Type, math.MinInt64))
	}
	return l.Resize(c.extend, x, to)
}

func forLoop(l *lowerer, op instance) []*ir.Value {
	t := op.args[0].typ
	bounds := l.flatten("the bounds are", op.args[:3], []*syntax.Type{t, t, t})
	if !t.IR.Elem.IsInt() || !t.IR.IsScalar() {
		l.fail("cannot count in %v", t)
	}
	c := counterFor(t.IR.Elem, op.isSet("unsignedCmp"))
	args := []*ir.Value{recount(l, c, bounds[0], c.counted), recount(l, c, bounds[1], c.counted), l.Resize(c.extend, bounds[2], c.counted)}
	args = append(args, l.flatten("starts with", op.args[3:], op.Types)...)
	body := l.block(ir.TypesOf(args[2:]), func(params []*ir.Value) []*ir.Value {
		params[0] = recount(l, c, params[0], c.kind)
		return l.region(op.Regions[0], params, ending{"scf.yield", op.Types})
	})
	return l.Emit(&ir.Op{Code: ir.OpFor, Args: args, Blocks: []*ir.Block{body}}, syntax.PartTypes(op.Types...)...)
}

func whileLoop(l *lowerer, op instance) []*ir.Value {
	carried := syntax.ParamTypes(op.Regions[0].Blocks[0].Params)
	init, passed := l.flatten("starts with", op.args, carried), syntax.PartTypes(op.Types...)
	test := l.block(ir.TypesOf(init), func(params []*ir.Value) []*ir.Value {
		return l.region(op.Regions[0], params, ending{"scf.condition", append([]*syntax.Type{l.truth}, op.Types...)})
	})
	body := l.block(passed, func(params []*ir.Value) []*ir.Value {
		return l.region(op.Regions[1], params, ending{"scf.yield", carried})
	})
	return l.Emit(&ir.Op{Code: ir.OpWhile, Args: init, Blocks: []*ir.Block{test, body}}, passed...)
}

func ifElse(l *lowerer, op instance) []*ir.Value {
	var branches [2]*ir.Block
	for i, r := range op.Regions {
		branches[i] = l.block(nil, func([]*ir.Value) []*ir.Value { return l.region(r, nil, ending{"scf.yield", op.Types}) })
	}
	return l.either(l.plain(op.args[0]), branches[0], branches[1])
}

// either emits an if. What both branches yield alike goes round it, so that a block pointer keeps its known strides.
func (l *lowerer) either(cond *ir.Value, then, otherwise *ir.Block) []*ir.Value {
	results, others := then.Yields, otherwise.Yields
	then.Yields, otherwise.Yields = nil, nil
	for i, v := range results {
		if v != others[i] {
			then.Yields, otherwise.Yields = append(then.Yields, v), append(otherwise.Yields, others[i])
		}
	}
	chosen := l.Emit(&ir.Op{Code: ir.OpIf, Args: []*ir.Value{cond}, Blocks: []*ir.Block{then, otherwise}}, ir.TypesOf(then.Yields)...)
	for i, v := range results {
		if v != others[i] {
			results[i], chosen = chosen[0], chosen[1:]
		}
	}
	return results
}

func choose(l *lowerer, op instance) []*ir.Value {
	cond, t := l.plain(op.args[0]), op.Types[0]
	parts := l.flatten("chooses between", op.args[1:], []*syntax.Type{t, t})
	x, y := parts[:len(parts)/2], parts[len(parts)/2:]
	for i := range x {
		if t.Class == syntax.Plain || x[i] != y[i] {
			x[i] = l.Select(cond, x[i], y[i])
		}
	}
	return x
}

func poison(l *lowerer, op instance) []*ir.Value { return l.zeros(syntax.PartTypes(op.Types...)) }

func barrier(l *lowerer, _ instance) { l.Do(ir.OpBarrier, nil) }

func grid(code ir.Code) valued {
	axes := syntax.Enum{Cases: []string{"x", "y", "z"}}
	return func(l *lowerer, op instance) *ir.Value {
		return l.Value(code, op.Result(), ir.Axis(slices.Index(axes.Cases, op.choice("axis", axes))))
	}
}
