package randprog

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// This file holds the statements that have blocks.

func (g *generator) carried() (values []*ir.Value) {
	for range g.random.IntN(4) {
		values = append(values, g.operand())
	}
	return values
}

func (g *generator) body(params []*ir.Value, want []ir.Type) []*ir.Value {
	return g.scope(params, 1+g.random.IntN(4), want)
}

// bounds returns the start, the end and the step of a loop of a few iterations.
func (g *generator) bounds() (from, to, step *ir.Value) {
	kind, by := pick(g, ir.I32, ir.I32, ir.I32, ir.I64), pick(g, 1, 1, 1, 1, 1, 2, 3, 16, 16, 0, -1)
	start := pick(g, 0, 0, 0, 0, 0, 1, -4, 16, math.MaxInt32-7)
	end := min(start+pick(g, -1, 0, 1, 2, 3, 5, 6)*max(by, 1)-pick(g, 0, by/2), math.MaxInt32)
	return g.given(kind, start), g.given(kind, end), pick(g, g.Int(ir.Scalar(kind), int64(by)), g.given(kind, by))
}

func (g *generator) countedLoop() {
	from, to, step := g.bounds()
	g.add(g.For(from, to, step, g.carried(), func(i *ir.Value, carried []*ir.Value) []*ir.Value {
		return g.body(append(carried, i), ir.TypesOf(carried))
	})...)
}

// breakingLoop has the form in which the Go front end writes a loop with a break.
func (g *generator) breakingLoop() {
	from, to, step := g.bounds()
	limit, no, yes := g.Resize(ir.OpSExt, g.number(), from.Type.Elem), g.Bool(ir.Shape{}, false), g.Bool(ir.Shape{}, true)
	results := g.For(from, to, step, append(g.carried(), yes), func(i *ir.Value, all []*ir.Value) []*ir.Value {
		carried, live := slices.Clip(all[:len(all)-1]), all[len(all)-1]
		work := func() { carried = g.body(append(carried, i), ir.TypesOf(carried)) }
		return g.If(live, func() []*ir.Value {
			if g.chance(30) {
				work()
			}
			stop := g.Cmp(pick(g, ir.Ge, ir.Ge, ir.Gt, ir.Eq, ir.Lt), g.with(ir.OpMul, i, pick(g, 1, 1, 3, 16, -1)), limit)
			if g.chance(20) {
				stop = g.value(stop.Type)
			}
			return g.If(stop, func() []*ir.Value { return append(carried, no) }, func() []*ir.Value {
				if g.chance(80) {
					work()
				}
				return append(carried, yes)
			})
		}, func() []*ir.Value { return all })
	})
	g.add(results[:len(results)-pick(g, 1, 1, 1, 0)]...)
}

func (g *generator) whileLoop() {
	init := append([]*ir.Value{g.given(ir.I32, pick(g, 0, 1, 2, 5))}, g.carried()...)
	g.add(g.While(init, func(params []*ir.Value) []*ir.Value {
		more := g.Arith(ir.OpAnd, g.Cmp(ir.Gt, params[0], g.i32(0)), g.mask(ir.Shape{}))
		if g.chance(30) {
			copy(params[1:], g.body(params, ir.TypesOf(params[1:])))
		}
		return append([]*ir.Value{more}, params...)
	}, func(params []*ir.Value) []*ir.Value {
		return append([]*ir.Value{g.with(ir.OpSub, params[0], 1)}, g.body(params, ir.TypesOf(params[1:]))...)
	})...)
}

func (g *generator) branch() {
	if g.chance(10) {
		g.If(g.Cmp(ir.Eq, g.program, g.i32(1)), func() []*ir.Value {
			g.Do(ir.OpExit, nil)
			return nil
		}, nil)
		return
	}
	want := ir.TypesOf(g.carried())
	arm := func() []*ir.Value { return g.scope(nil, g.random.IntN(3), want) }
	g.add(g.If(g.value(ir.Scalar(ir.I1)), arm, arm)...)
}

// sweep goes along a row tile by tile, as a normalisation does, with tiles that may overlap.
func (g *generator) sweep() {
	length := pick(g, g.dims[:]...)
	t := ir.Tile(g.storedKind(), length)
	base, size, by := g.region(t.Elem), g.given(ir.I32, length*pick(g, 1, 3, 4)-pick(g, 0, 1)), pick(g, length, length, (length+1)/2)
	view := g.View(base, []*ir.Value{g.Convert(ir.OpSExt, size, ir.I64)}, []*ir.Value{g.given(ir.I64, 1)}, t.Shape)
	g.For(g.i32(0), size, g.i32(by), nil, func(start *ir.Value, _ []*ir.Value) []*ir.Value {
		offsets := []*ir.Value{g.Convert(ir.OpSExt, start, ir.I64)}
		if g.chance(50) {
			x := g.ViewLoad(view, g.Const(t.Element(), 0), offsets, 0)
			g.ViewStore(view, g.Arith(ir.OpAdd, x, g.body([]*ir.Value{start, x}, []ir.Type{t})[0]), offsets, 0)
			return nil
		}
		index := g.Arith(ir.OpAdd, g.Broadcast(start, t.Shape), g.Iota(t.Shape, 0))
		pointers, mask := g.at(base, index), g.Cmp(ir.Lt, index, g.Broadcast(size, t.Shape))
		x := g.Load(pointers, mask, nil)
		g.Store(pointers, g.Arith(ir.OpAdd, x, g.body([]*ir.Value{start, x}, []ir.Type{t})[0]), mask)
		return nil
	})
}
