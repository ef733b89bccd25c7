package exec

import (
	"slices"
	"unique"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/prim"
)

// Outline is what is remembered of a kernel, to explain it.
type Outline struct {
	Ops    []Op
	Reason string
	Writes []*fuse.Buffer
}

// Op is a primitive of a kernel.
type Op struct {
	Name   string
	Type   prim.Type
	Origin *prim.Origin
}

// forgetGraph leaves a plan only what binding and explaining need. A model keeps many plans, and most of each would be its graph.
func (p *plan) forgetGraph() {
	outlines := map[*fuse.Kernel]*Outline{}
	for _, s := range p.steps {
		k := s.kernel
		if outlines[k] == nil {
			outlines[k] = outlineOf(k)
		}
		s.outline, s.Args, s.source = outlines[k], slices.Clone(s.Args), unique.Make(s.Source)
		s.Source = s.source.Value()
		s.kernel = &fuse.Kernel{MatVec: k.MatVec, Operand: k.Operand, Root: k.Root.Detached(), Call: k.Call.Detached()}
		detach(s.buffers())
		detach(s.outline.Writes)
	}
	detach(p.params)
	for _, r := range p.results {
		if r.buffer != nil {
			detach([]*fuse.Buffer{r.buffer})
		}
	}
}

func detach(buffers []*fuse.Buffer) {
	for _, b := range buffers {
		b.Node = b.Node.Detached()
	}
}

func outlineOf(k *fuse.Kernel) *Outline {
	nodes := k.Nodes
	if len(nodes) == 0 { // it only moves elements
		nodes = []*prim.Node{k.Root}
	}
	o := &Outline{Ops: make([]Op, 0, len(nodes)), Reason: k.Reason, Writes: k.Writes()}
	for _, n := range slices.Backward(nodes) {
		o.Ops = append(o.Ops, Op{n.Name(), n.Type, n.Origin})
	}
	return o
}
