package plan

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// Plan is all that package emit needs to know of a pipelined kernel.
type Plan struct {
	Config
	Accesses map[*ir.Op]*Access
	Dots     map[*ir.Op]*Dot
	Scratch  int  // the most bytes of shared memory that a conversion takes at once, a power of two
	Frugal   bool // each dot gives up its shared memory when it ends

	k       *Kernel
	layouts *layouts
}

// Tiles plans f, whose loops have been pipelined, with the given [Plan.Scratch] and [Plan.Frugal]. Layouts come first, since
// an access can use only the instructions that suit the layout of its tile.
func Tiles(f *ir.Func, c Config, scratch int, frugal bool) *Plan {
	k := Analyze(new(*f), c) // which stays as it is when emit gives f another body
	p := &Plan{Config: c, Accesses: map[*ir.Op]*Access{}, Dots: productsOf(f, c), Scratch: scratch, Frugal: frugal, k: k}
	p.layouts = assignLayouts(k, p.Dots)
	for op := range f.All() {
		switch {
		case op.Code.IsAccess():
			p.Accesses[op] = accessOf(k, p.layouts, op, p.Scratch)
		case op.Code == ir.OpDot:
			feedDot(k, p.layouts, op, p.Dots[op], p.Frugal)
		case async.Is(op, async.RingCopy):
			if copied := ringCopyOf(k, op); copied != nil {
				p.Accesses[op.Args[2].Def] = copied
			}
		case async.Is(op, async.DotWait):
			for sum := op.Args[0]; sum.Is(ir.OpDot) && p.Dots[sum.Def].Way == GroupMMA; sum = sum.Def.Args[2] {
				p.Dots[sum.Def].Awaited = true
			}
		}
	}
	return p
}

// Layout returns the layout in which a value is worked out, or in which to work on it if it has none of its own.
func (p *Plan) Layout(v *ir.Value) layout.Layout { return p.layouts.of(v) }

// OnDemand reports whether v is emitted wherever it is wanted, in that place's layout, rather than where it is defined.
func (p *Plan) OnDemand(v *ir.Value) bool { return p.layouts.nodes[v.ID].onDemand }

// Range returns the bounds of an integer, so that tests which it cannot fail are left out.
func (p *Plan) Range(v *ir.Value) analysis.Interval { return p.k.Facts.Range(v) }

// Constant returns the bits of an element's index on which its value does not depend.
func (p *Plan) Constant(v *ir.Value) (mask int) {
	if !v.Type.IsTile() {
		return 0
	}
	shape := layout.ShapeOf(v)
	for axis, run := range p.k.Facts.Of(v).Constancy {
		bits := shape.Axis(axis)
		mask |= layout.Mask(bits[:min(layout.Log(int(run)), len(bits))])
	}
	return mask
}

// Notes returns the refusals of accesses. Those of dots are told by package prepare, which still sees the kinds that the author wrote.
func (p *Plan) Notes() []diag.Note {
	var n Notes
	for op := range p.k.Func.All() {
		if a := p.Accesses[op]; a != nil {
			n = append(n, a.Notes(op)...)
			n.Add(op, verb(op)+" "+width(op, a), a.Narrow)
		}
	}
	return n
}
