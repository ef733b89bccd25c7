package occupancy

import (
	"maps"
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// footprint is how much work a program has for its threads to share.
type footprint struct {
	elements  int // of the largest tile that is loaded, stored or worked out from loaded ones
	registers int // among all threads, for the most such tiles that are live at once
	dotRows   int // of the tallest dot, or 0
	loops     bool
	branches  bool // a loop that only accumulates has an if
	attends   bool // a loop feeds one dot's result to another and writes nothing, as attention does
}

func footprintOf(f *ir.Func) (p footprint) {
	resident := plan.Resident(f)
	offsetsOnly := len(plan.Feeders(f)) > 0 // the loops will carry offsets in place of pointers
	held := func(v *ir.Value) bool { return resident(v) && (v.Type.Elem != ir.Ptr || !offsetsOnly) }
	for op := range f.All() {
		p.loops = p.loops || op.IsLoop()
		p.branches = p.branches || OnlyAccumulates(op) && op.ContainsCode(ir.OpIf)
		p.attends = p.attends || op.IsInnermostLoop() && op.Effects()&ir.Writes == 0 && op.Contains(takesProduct)
		for _, v := range op.Results {
			if held(v) {
				p.elements = max(p.elements, 1<<layout.ShapeOf(v).Bits())
			}
		}
		switch {
		case op.Code.IsAccess():
			p.elements = max(p.elements, 1<<layout.ShapeOf(op.Args[0]).Bits())
		case op.Code == ir.OpDot:
			p.dotRows = max(p.dotRows, 1<<len(layout.MatrixOf(op.Result()).Rows))
		}
	}
	p.registers = peakBytes(f.Body, map[*ir.Value]bool{}, held) / 4
	return p
}

// takesProduct reports whether op is a dot whose left operand is worked out, element by element, from another dot's result.
func takesProduct(op *ir.Op) bool {
	seen := map[*ir.Value]bool{}
	var fromDot func(*ir.Value) bool
	fromDot = func(v *ir.Value) bool {
		if seen[v] || v.Def == nil {
			return false
		}
		seen[v] = true
		return v.Is(ir.OpDot) || v.Def.Code.IsElementwise() && slices.ContainsFunc(v.Def.Args, fromDot)
	}
	return op.Code == ir.OpDot && fromDot(op.Args[0])
}

// peakBytes goes backwards through a block, given what is live after it.
func peakBytes(b *ir.Block, live map[*ir.Value]bool, held func(*ir.Value) bool) (peak int) {
	use := func(live map[*ir.Value]bool, values []*ir.Value) {
		for _, v := range values {
			for v.Def != nil && !held(v) && layout.SourceBits(v.Def) != nil {
				v = v.Def.Args[0]
			}
			if held(v) {
				live[v] = true
			}
		}
	}
	use(live, b.Yields)
	for _, op := range slices.Backward(b.Ops) {
		bytes := 0
		for v := range live {
			bytes += layout.Bytes(v)
		}
		peak = max(peak, bytes)
		for _, v := range op.Results {
			delete(live, v)
		}
		for _, inner := range op.Blocks {
			after := maps.Clone(live)
			if op.IsLoop() { // the next iteration uses them again
				use(after, inner.FreeValues())
			}
			peak = max(peak, peakBytes(inner, after, held))
		}
		use(live, op.Inputs())
	}
	return peak
}

// OnlyAccumulates reports whether op is a counted loop that does nothing but load, and do arithmetic element by element.
func OnlyAccumulates(op *ir.Op) bool {
	return op.Code == ir.OpFor && op.IsInnermostLoop() && !op.Contains(func(op *ir.Op) bool {
		return op.Effects()&ir.Writes != 0 || op.Code == ir.OpDot || op.Code == ir.OpReduce || op.Code == ir.OpScan
	})
}
