package simplify

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// dropUnusedRows moves slices above the products whose other rows nothing uses. A classifier that reads one token then
// runs its last layer for that token alone:
//
//	slice(x + dot(f(x), w)) => slice(x) + dot(f(slice(x)), w)
//
// A sweep from the results finds the nodes of which all users want the same part, and one from the arguments rebuilds them.
func dropUnusedRows(f *prim.Func) *prim.Func {
	nodes := f.Nodes()
	if !slices.ContainsFunc(nodes, isNarrowSlice) {
		return f
	}
	wanted := wantedParts(nodes, f.Results)
	rebuilt, shrunk := make(map[*node]*node, len(nodes)), map[*node]bool{}
	for _, n := range nodes {
		args := make([]*node, len(n.Args))
		for i, arg := range n.Args {
			args[i] = rebuilt[arg]
		}
		parts := wanted[n].ofArgs(n)
		switch {
		case n.Op == prim.Slice && shrunk[n.Args[0]]:
			rebuilt[n] = args[0]
		case parts != nil && (n.Op == prim.Dot || slices.ContainsFunc(n.Args, func(arg *node) bool { return shrunk[arg] })):
			for i, p := range parts {
				if p != whole && !shrunk[n.Args[i]] {
					args[i] = p.cut(args[i], n.Origin)
				}
			}
			attr := n.Attr
			if n.Op == prim.Reshape {
				attr = wanted[n].shapeOf(n)
			}
			rebuilt[n], shrunk[n] = prim.Must(n.Op, attr, n.Origin, args...), true
		case slices.Equal(args, n.Args):
			rebuilt[n] = n
		default:
			rebuilt[n] = prim.Must(n.Op, n.Attr, n.Origin, args...)
		}
	}
	result := &prim.Func{Params: f.Params}
	for _, n := range f.Results {
		result.Results = append(result.Results, rebuilt[n])
	}
	return result
}

func isNarrowSlice(n *node) bool {
	return n.Op == prim.Slice && !n.Constant && n.Len() > 0 && n.Attr.Step == 1 && 2*n.Len() <= n.Args[0].Len()
}

// part is a slice of an axis that reshapes may have joined with others. Taken as [any, size, inner], the axis keeps
// count from start in the middle.
type part struct{ axis, size, inner, start, count int }

var whole part

func wantedParts(nodes, results []*node) map[*node]part {
	wanted := make(map[*node]part, len(nodes))
	for _, n := range results {
		wanted[n] = whole
	}
	for _, n := range slices.Backward(nodes) {
		parts := wanted[n].ofArgs(n)
		if a := n.Attr; isNarrowSlice(n) {
			parts = []part{{a.Axis, n.Args[0].Shape[a.Axis], 1, a.Start, a.Size}}
		}
		for i, arg := range n.Args {
			if other, ok := wanted[arg]; parts == nil || ok && other != parts[i] {
				wanted[arg] = whole
			} else {
				wanted[arg] = parts[i]
			}
		}
	}
	return wanted
}

// ofArgs returns what the part p of n needs of each argument, or nil if n cannot be computed in part.
func (p part) ofArgs(n *node) []part {
	if p == whole || n.Constant {
		return nil
	}
	parts := make([]part, len(n.Args))
	switch last := n.Rank() - 1; {
	case n.Op.IsElementwise(), n.Op == prim.Reduce && !slices.Contains(n.Attr.Axes, p.axis):
		for i, arg := range n.Args {
			parts[i] = p.broadcastFrom(arg, n)
		}
	case n.Op == prim.Dot && (p.axis == last-1 || p.axis < last && p.broadcastFrom(n.Args[1], n) == whole): // weights stay whole
		parts[0] = p.broadcastFrom(n.Args[0], n)
	case n.Op == prim.Transpose:
		parts[0], parts[0].axis = p, n.Attr.Axes[p.axis]
	case n.Op == prim.Reshape && n.Len() > 0:
		x, inner := n.Args[0], p.inner*prim.Product(n.Shape[p.axis+1:])
		for axis, stride := range prim.Strides(x.Shape) {
			if inner%stride == 0 && stride*x.Shape[axis]%(p.size*inner) == 0 {
				return []part{{axis, p.size, inner / stride, p.start, p.count}}
			}
		}
		return nil
	default:
		return nil
	}
	return parts
}

// broadcastFrom returns the part of x from which the part p of n is broadcast.
func (p part) broadcastFrom(x, n *node) part {
	p.axis -= n.Rank() - x.Rank()
	if p.axis < 0 || x.Shape[p.axis] == 1 {
		return whole
	}
	return p
}

func (p part) shapeOf(x *node) *prim.Attr {
	return &prim.Attr{Type: x.WithDim(p.axis, x.Shape[p.axis]/p.size*p.count)}
}

func (p part) cut(x *node, origin *prim.Origin) *node {
	inner := p.inner * prim.Product(x.Shape[p.axis+1:])
	rows := prim.Must(prim.Reshape, &prim.Attr{Type: prim.Type{Shape: []int{prim.Product(x.Shape[:p.axis+1]) / p.size / p.inner, p.size, inner}}}, origin, x)
	rows = prim.Must(prim.Slice, &prim.Attr{Axis: 1, Start: p.start, Size: p.count, Step: 1}, origin, rows)
	return prim.Must(prim.Reshape, p.shapeOf(x), origin, rows)
}
