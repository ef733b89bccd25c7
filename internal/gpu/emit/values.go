package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// form is a value as it has been emitted in one layout. It can be used while its block is open.
type form struct {
	tile.Distributed
	block *ir.Block
}

// set records the registers of v.
func (e *emitter) set(v *ir.Value, x tile.Distributed) {
	e.forms[v.ID] = append(e.forms[v.ID], form{x, e.Block})
}

func (e *emitter) setScalar(v, x *ir.Value) {
	e.set(v, tile.Distributed{Layout: e.plan.Layout(v), Values: []*ir.Value{x}})
}

func (e *emitter) scalar(v *ir.Value) *ir.Value { return e.planned(v).Values[0] }

func (e *emitter) scalars(values []*ir.Value) []*ir.Value {
	emitted := make([]*ir.Value, len(values))
	for i, v := range values {
		emitted[i] = e.scalar(v)
	}
	return emitted
}

// planned returns v in the layout that the plan gave it.
func (e *emitter) planned(v *ir.Value) tile.Distributed { return e.in(v, e.plan.Layout(v)) }

// in returns v in the given layout, and emits what that takes. Indices and masks are worked out anew, and ops that only
// move elements pass the request on, so data is converted at its source, where it is smallest.
func (e *emitter) in(v *ir.Value, want layout.Layout) (x tile.Distributed) {
	forms := slices.DeleteFunc(e.forms[v.ID], func(f form) bool { return !e.IsOpen(f.block) })
	e.forms[v.ID] = forms
	for _, f := range forms {
		if f.Equal(want) {
			return f.Distributed
		}
		if f.SameThreads(want) {
			return e.fill(v, want, f.At)
		}
	}
	switch inRing, ok := e.inRings[v]; {
	case ok:
		e.rings.noteRead(v)
		x = inRing.Read(e.Builder, want)
		e.set(v, x)
	case e.plan.OnDemand(v):
		x = derive(e, v.Def, want)
		e.set(v, x)
	default:
		e.At(forms[0].block, func() {
			x = tile.Convert(e.Builder, forms[0].Distributed, want)
			e.set(v, x)
		})
	}
	return x
}

// fill makes a tile like v, with what element gives for the index of each register.
func (e *emitter) fill(v *ir.Value, in layout.Layout, element func(index int) *ir.Value) tile.Distributed {
	return tile.Fill(e.Builder, layout.ShapeOf(v), v.Type, in, element)
}

// places returns where a thread's elements of a tile like v are.
func (e *emitter) places(v *ir.Value, in layout.Layout) *tile.Places {
	return tile.PlacesOf(e.Builder, layout.ShapeOf(v), in)
}

func (e *emitter) mayBeNegative(v *ir.Value) bool { return e.plan.Range(v).Min < 0 }

func (e *emitter) placements(source *ir.Func) (tiles []Placement) {
	for op := range source.All() {
		for _, v := range op.Results {
			for _, f := range e.forms[v.ID] {
				if v.Type.IsTile() {
					tiles = append(tiles, Placement{v, f.Layout})
				}
			}
		}
	}
	return tiles
}
