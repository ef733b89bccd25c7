package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// plan gives each tile a layout. Tiles that meet element by element, or through a loop or an if, form a class with one
// layout, so conversions happen only at the edges of a class: at accesses and dots, where elements tend to be narrow.
// Dots choose first and then accesses, from the largest down, and each choice spreads to the classes that follow from it.
type plan struct {
	device
	facts   *analysis.Facts
	nodes   []node // by value ID
	links   []link
	chained bool // whether the rows of some dot's result are combined or multiplied again
}

type node struct {
	leader  int32
	made    bool // from indices and scalars alone, so that it needs no class
	derived bool // emitted in each layout that is asked for
	layout  *layout.Layout
	deep    []int // the bits that a dot would like each thread to hold
}

// link says that a layout for one tile suggests a layout for another.
type link struct {
	from, to *ir.Value
	bits     []int
}

// anchor is a wish for a layout.
type anchor struct {
	values []*ir.Value
	rank   [3]int // the greatest goes first
	choose func() layout.Layout
}

func makePlan(f *ir.Func, d device, facts *analysis.Facts) *plan {
	p := &plan{device: d, facts: facts, nodes: make([]node, f.NumValues())}
	for id := range p.nodes {
		p.nodes[id].leader = int32(id)
	}
	for op := range f.All() {
		p.connect(op)
	}
	p.chained = p.findChains(f)
	var anchors []anchor
	for op := range f.All() {
		if op.Code == ir.OpDot {
			p.noteDepths(op)
		}
		anchors = append(anchors, p.anchorsOf(op)...)
	}
	slices.SortStableFunc(anchors, func(a, b anchor) int { return slices.Compare(b.rank[:], a.rank[:]) })
	for _, a := range anchors {
		if slices.ContainsFunc(a.values, p.undecided) {
			chosen := a.choose()
			for _, v := range a.values {
				p.decide(v, chosen)
			}
		}
	}
	return p
}

func (p *plan) class(v *ir.Value) *node {
	id := int32(v.ID)
	for p.nodes[id].leader != id {
		p.nodes[id].leader = p.nodes[p.nodes[id].leader].leader
		id = p.nodes[id].leader
	}
	return &p.nodes[id]
}

func (p *plan) needsClass(v *ir.Value) bool { return v.Type.IsTile() && !p.nodes[v.ID].made }

func (p *plan) undecided(v *ir.Value) bool { return p.needsClass(v) && p.class(v).layout == nil }

func (p *plan) join(values ...*ir.Value) {
	values = slices.DeleteFunc(slices.Clone(values), func(v *ir.Value) bool { return !p.needsClass(v) })
	for _, v := range values {
		p.class(v).leader = p.class(values[0]).leader
	}
}

func (p *plan) joinEach(lists ...[]*ir.Value) {
	for _, list := range lists[1:] {
		for i, v := range list {
			p.join(lists[0][i], v)
		}
	}
}

// connect sorts an op's values into classes. What a loop or an if yields is joined to it even before it has been seen,
// which does no harm if it turns out to need no class.
func (p *plan) connect(op *ir.Op) {
	from, free := sourceBits(op), !slices.ContainsFunc(op.Args, p.needsClass)
	switch {
	case len(op.Results) == 1 && op.Result().Type.IsTile() && free && (op.Code == ir.OpIota || op.Code.IsElementwise() || from != nil):
		n := &p.nodes[op.Result().ID]
		n.made, n.derived = true, true
	case from != nil:
		v := op.Result()
		p.nodes[v.ID].derived = v.Type.IsTile()
		for _, source := range op.Args {
			n := shapeOf(source).Bits()
			if p.links = append(p.links, link{v, source, from}); n >= len(from) || op.Code == ir.OpConcat {
				p.links = append(p.links, link{source, v, layout.Invert(from, n)})
			}
		}
	case op.Code.IsElementwise(), op.Code == ir.OpScan, op.Code == ir.OpAsm, stepOf(op).action == settle:
		p.join(slices.Concat(op.Results, op.Args)...)
	case op.Code == ir.OpReduce:
		p.join(op.Args...)
		p.join(op.Results...)
		for _, arg := range op.Args {
			p.links = append(p.links, link{arg, op.Result(), shapeOf(arg).Into(shapeOf(op.Result()))})
		}
	case op.Code == ir.OpDot:
		p.join(op.Result(), op.Args[2])
	case op.Code == ir.OpGather:
		p.join(op.Result(), op.Args[1])
	case op.Code == ir.OpFor:
		p.joinEach(op.Results, op.Init(), op.Carried(), op.Next())
	case op.Code == ir.OpWhile:
		p.joinEach(op.Blocks[0].Params, op.Args, op.Blocks[1].Yields)
		p.joinEach(op.Results, op.Blocks[1].Params, op.Blocks[0].Yields[1:])
	case op.Code == ir.OpIf:
		p.joinEach(op.Results, op.Blocks[0].Yields, op.Blocks[1].Yields)
	}
}

func (p *plan) findChains(f *ir.Func) bool {
	products := map[*node]bool{}
	for op := range f.All() {
		if op.Code == ir.OpDot {
			products[p.class(op.Result())] = true
		}
	}
	for op := range f.All() {
		alongRows := op.Code == ir.OpReduce && op.Axis() == op.Args[0].Type.Shape.Rank()-1
		if (op.Code == ir.OpDot || alongRows) && products[p.class(op.Args[0])] {
			return true
		}
	}
	return false
}

func (p *plan) anchorsOf(op *ir.Op) (anchors []anchor) {
	switch {
	case op.Code == ir.OpDot:
		anchors = append(anchors, anchor{op.Results, [3]int{1, op.Result().Type.Shape.Size()}, func() layout.Layout {
			return p.productOf(op).result(op, p.chained)
		}})
		anchors = append(anchors, p.blockAnchors(op)...)
	case op.Code.IsAccess() && op.Args[0].Type.Shape.Rank() > 0:
		access, values := p.patternOf(op, p.facts), slices.Concat(op.Results, op.Args)
		anchors = append(anchors, anchor{values, [3]int{0, op.Args[0].Type.Shape.Size(), 1 + min(access.run, 1) + access.vector}, func() layout.Layout {
			for _, v := range values {
				if p.needsClass(v) && !p.undecided(v) && access.suits(p.layoutOf(v)) {
					return p.layoutOf(v)
				}
			}
			return access.coalescedWith(p.class(values[0]).deep, p.machine)
		}})
	}
	for _, v := range op.Results {
		if p.needsClass(v) {
			anchors = append(anchors, anchor{[]*ir.Value{v}, [3]int{0, v.Type.Shape.Size()}, func() layout.Layout { return p.plain(v) }})
		}
	}
	for _, block := range op.Blocks {
		for _, v := range block.Params {
			if p.needsClass(v) {
				anchors = append(anchors, anchor{[]*ir.Value{v}, [3]int{0, v.Type.Shape.Size()}, func() layout.Layout { return p.plain(v) }})
			}
		}
	}
	return anchors
}

// plain returns the layout of a tile about which nothing is known.
func (p *plan) plain(v *ir.Value) layout.Layout {
	n := shapeOf(v).Bits()
	return p.machine.Blocked(layout.Span(0, n), min(max(n-p.machine.Lanes-p.machine.Warps, 0), 2))
}

func (p *plan) decide(v *ir.Value, chosen layout.Layout) {
	if !p.undecided(v) {
		return
	}
	class := p.class(v)
	class.layout = &chosen
	for _, k := range p.links {
		if k.from.Type.IsTile() && p.class(k.from) == class {
			p.decide(k.to, chosen.Map(k.bits, shapeOf(k.to).Bits(), false))
		}
	}
}

// layoutOf returns the layout in which a value is worked out, or in which to work on it if it has none of its own.
func (p *plan) layoutOf(v *ir.Value) layout.Layout {
	if !v.Type.IsTile() {
		return p.machine.Scalar()
	} else if chosen := p.class(v).layout; chosen != nil {
		return *chosen
	}
	return p.plain(v)
}

// layoutOfAccess returns the layout of the first operand of a write that has one, or else the one that suits the write.
func (p *plan) layoutOfAccess(op *ir.Op) layout.Layout {
	for _, v := range []*ir.Value{op.Args[1], op.Args[0], op.Args[len(op.Args)-1]} {
		if p.needsClass(v) {
			return p.layoutOf(v)
		}
	}
	return p.patternOf(op, p.facts).coalesced(p.machine)
}

// onDemand reports whether v is emitted where it is wanted rather than where it is defined.
func (p *plan) onDemand(v *ir.Value) bool { return p.nodes[v.ID].derived }
