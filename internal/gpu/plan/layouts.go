package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// layouts gives each tile a layout. Tiles that meet element by element, or through a loop or an if, form a class with one
// layout, so conversions happen only at the edges of a class: at accesses and dots, where elements tend to be narrow.
type layouts struct {
	machine layout.Machine
	scalar  layout.Layout
	nodes   []node // by value ID
	links   []link
}

// node is a value in the union-find forest of classes.
type node struct {
	parent    int32
	indexLike bool // made from indices and scalars alone, so that it needs no class
	onDemand  bool // emitted in each layout that is asked for
	rematCost int  // if indexLike: the longest chain of ops in it that are no arithmetic on addresses

	// Of a class's root.
	layout *layout.Layout
	deep   []int // the bits that a dot would like each thread to hold
	run    runBound
}

// link says that a layout for one tile suggests a layout for another.
type link struct {
	from, to *ir.Value
	bits     []int
}

func classesOf(f *ir.Func, m layout.Machine) *layouts {
	l := &layouts{machine: m, scalar: m.Scalar(), nodes: make([]node, f.NumValues())}
	for id := range l.nodes {
		l.nodes[id].parent = int32(id)
	}
	for op := range f.All() {
		l.connect(op)
	}
	return l
}

// Resident returns a test of whether a value of f is a tile that stays in registers, and is not worked out again at each use.
func Resident(f *ir.Func) func(*ir.Value) bool {
	l := classesOf(f, layout.Machine{})
	return func(v *ir.Value) bool { return l.needsClass(v) && !l.nodes[v.ID].onDemand }
}

func (l *layouts) class(v *ir.Value) *node {
	id := int32(v.ID)
	for l.nodes[id].parent != id {
		l.nodes[id].parent = l.nodes[l.nodes[id].parent].parent
		id = l.nodes[id].parent
	}
	return &l.nodes[id]
}

func (l *layouts) needsClass(v *ir.Value) bool { return v.Type.IsTile() && !l.nodes[v.ID].indexLike }

func (l *layouts) undecided(v *ir.Value) bool { return l.needsClass(v) && l.class(v).layout == nil }

func (l *layouts) join(values ...*ir.Value) {
	values = slices.DeleteFunc(slices.Clone(values), func(v *ir.Value) bool { return !l.needsClass(v) })
	for _, v := range values {
		l.class(v).parent = l.class(values[0]).parent
	}
}

// connect sorts an op's values into classes. What a loop or an if yields is joined to it even before it has been seen,
// which does no harm if it turns out to need no class.
func (l *layouts) connect(op *ir.Op) {
	from, fromIndices := layout.SourceBits(op), !slices.ContainsFunc(op.Args, l.needsClass)
	repeatable := len(op.Results) == 1 && op.Result().Type.IsTile() && (op.Code == ir.OpIota || op.Code.IsElementwise() || from != nil)
	switch {
	case fromIndices && repeatable && l.rematCostOf(op) <= maxRematCost:
		n := &l.nodes[op.Result().ID]
		n.indexLike, n.onDemand, n.rematCost = true, true, l.rematCostOf(op)
	case from != nil:
		v := op.Result()
		l.nodes[v.ID].onDemand = v.Type.IsTile()
		for _, source := range op.Args {
			l.links = append(l.links, link{v, source, from})
			if n := layout.ShapeOf(source).Bits(); n >= len(from) || op.Code == ir.OpConcat {
				l.links = append(l.links, link{source, v, layout.Invert(from, n)})
			}
		}
	case op.Code.IsElementwise(), op.Code == ir.OpScan, op.Code == ir.OpAsm, async.Is(op, async.DotWait), async.Is(op, async.Rescale):
		l.join(slices.Concat(op.Results, op.Args)...)
	case op.Code == ir.OpReduce:
		l.join(op.Args...)
		l.join(op.Results...)
		for _, arg := range op.Args {
			l.links = append(l.links, link{arg, op.Result(), layout.ShapeOf(arg).Into(layout.ShapeOf(op.Result()))})
		}
	case op.Code == ir.OpDot:
		l.join(op.Result(), op.Args[2])
	case op.Code == ir.OpGather:
		l.join(op.Result(), op.Args[1])
	default:
		for first, other := range op.Flows() {
			l.join(first, other)
		}
	}
}

// maxRematCost bounds what is rematerialised: computed again in each layout that wants it. Beyond it, as for random numbers, a conversion is cheaper.
const maxRematCost = 8

func (l *layouts) rematCostOf(op *ir.Op) (cost int) {
	for _, v := range op.Args {
		cost = max(cost, l.nodes[v.ID].rematCost)
	}
	if kind := op.Result().Type.Elem; op.Code == ir.OpUMulHi || op.Code == ir.OpXor && kind != ir.I1 || op.Code.IsElementwise() && kind.IsFloat() {
		cost++
	}
	return cost
}

// decide gives v's class a layout unless it has one, and passes the choice on to the classes that follow from it.
func (l *layouts) decide(v *ir.Value, chosen layout.Layout) {
	if !l.undecided(v) {
		return
	}
	class := l.class(v)
	class.layout = &chosen
	for _, k := range l.links {
		if k.from.Type.IsTile() && l.class(k.from) == class {
			l.decide(k.to, chosen.Map(k.bits, layout.ShapeOf(k.to).Bits()))
		}
	}
}

// of returns the layout of v's class, or a plain one if it has none.
func (l *layouts) of(v *ir.Value) layout.Layout {
	if !v.Type.IsTile() {
		return l.scalar
	}
	if chosen := l.class(v).layout; chosen != nil {
		return *chosen
	}
	n := layout.ShapeOf(v).Bits()
	return l.machine.Blocked(layout.Span(0, n), min(max(n-l.machine.Lanes-l.machine.Warps, 0), 2))
}
