package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// stagedCopy is a value that has been written to shared memory for a dot. It can be used while its block is open.
type stagedCopy struct {
	tile.Shared
	block *ir.Block
}

// stage returns a dot's operand in shared memory. If it has just been written there, the caller must publish the writes.
func stage(e *emitter, v *ir.Value, o plan.Operand) (s tile.Shared, written bool) {
	suits := func(s tile.Shared) bool { return o.Axis == plan.AnyAxis || o.Axis == s.Axis }
	if axes, ok := layout.Transposition(v.Def); ok && (o.Axis == plan.AnyAxis || slices.Contains(axes, o.Axis)) {
		if o.Axis != plan.AnyAxis {
			o.Axis = slices.Index(axes, o.Axis)
		}
		s, written = stage(e, v.Def.Args[0], o)
		s.Shared, s.Shape, s.Axis = s.Of(layout.SourceBits(v.Def)), layout.ShapeOf(v), axes[s.Axis]
		return s, written
	}
	if layout.StacksRows(v.Def) && async.Is(v.Def.Args[0].Def, async.RingRead) && o.Axis != 0 {
		o.Axis = plan.AnyAxis
		s, written = stage(e, v.Def.Args[0], o)
		s.Shape, s.Axis = layout.ShapeOf(v), 1
		return s, written
	}
	if s, ok := e.inRings[v]; ok && suits(s) {
		if o.Source != plan.ByDescriptor {
			e.rings.noteRead(v)
		}
		return s, false
	}
	for _, c := range e.staged[v] {
		if e.IsOpen(c.block) && suits(c.Shared) {
			return c.Shared, false
		}
	}
	where := e.Block
	if forms := e.forms[v.ID]; o.Hoist && len(forms) > 0 && e.ReachesPreheader(forms[0].block) {
		where = e.Preheader()
	}
	written = where == e.Block
	e.At(where, func() {
		s = write(e, v, o.Axis)
		if !written {
			e.Publish()
		}
	})
	e.staged[v] = append(e.staged[v], stagedCopy{s, where})
	return s, written
}

func write(e *emitter, v *ir.Value, axis int) tile.Shared {
	in := e.plan.Layout(v)
	if old, ok := e.inRings[v]; ok {
		in = e.Machine.Transposing(old.Shape, old.Axis, axis)
	}
	x := e.in(v, in)
	if axis == plan.AnyAxis {
		axis = x.ContiguousAxis(x.Shape)
	}
	return tile.WritePanels(e.Builder, x, axis)
}
