package simplify

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

func foldEmptyProduct(b *builder, n *node) *node {
	if n.Args[0].Len() == 0 || n.Args[1].Len() == 0 {
		return b.full(n.Type, 0)
	}
	return nil
}

// terms returns how many products each element of a Dot sums.
func terms(n *node) int { return n.Args[0].Shape[n.Args[0].Rank()-1] }

// stackRows makes one tall product of a batch that shares its right operand.
func stackRows(b *builder, n *node) *node {
	x, y := n.Args[0], n.Args[1]
	k, columns := terms(n), n.Shape[n.Rank()-1]
	if n.Rank() == 2 || y.Len() != k*columns || !y.Constant && x.Len() == k*n.Shape[n.Rank()-2] {
		return nil
	}
	return b.reshape(b.dot(n.Elem, b.reshape(x, x.Len()/k, k), b.reshape(y, k, columns)), n.Shape...)
}

// orderRows multiplies rows in the order in which they were made, and leaves their transposition to what follows:
//
//	dot(reshape(transpose(x)), y) => reshape(transpose(dot(reshape(x), y)))
func orderRows(b *builder, n *node) *node {
	x := n.Args[0]
	if n.Rank() != 2 || x.Op != prim.Reshape || x.Args[0].Op != prim.Transpose {
		return nil
	}
	turned, axes := x.Args[0], 0
	for prim.Product(turned.Shape[:axes]) < n.Shape[0] {
		axes++
	}
	order := turned.Attr.Axes
	if prim.Product(turned.Shape[:axes]) != n.Shape[0] || slices.IsSorted(order[:axes]) {
		return nil
	}
	sorted := slices.Sorted(slices.Values(order[:axes]))
	x = b.transpose(turned.Args[0], slices.Concat(sorted, order[axes:])...)
	product := b.reshape(b.dot(n.Elem, b.reshape(x, n.Args[0].Shape...), n.Args[1]), append(slices.Clone(x.Shape[:axes]), n.Shape[1])...)
	back := upTo(axes + 1)
	for i, axis := range order[:axes] {
		back[i] = slices.Index(sorted, axis)
	}
	return b.reshape(b.transpose(product, back...), n.Shape...)
}

// sumType returns the type in which a product of x's elements is summed.
func sumType(x *node, result prim.Elem) prim.Elem {
	switch {
	case result.IsInt():
		return result
	case x.Elem == prim.Float64 || result == prim.Float64:
		return prim.Float64
	}
	return prim.Float32
}

// expandProduct writes a Dot as a product and a sum where matrix units would not take it, or would mostly multiply padding.
func expandProduct(b *builder, n *node) *node {
	const fewTerms, fewResults = 4, 4
	x, y, last := n.Args[0], n.Args[1], n.Rank()-1
	suits := n.Elem.IsFloat() || x.Elem.Bytes() == 1 && y.Elem.Bytes() == 1 && n.Elem.Bytes() <= 4
	if suits && terms(n) > fewTerms && n.Shape[last]*n.Shape[last-1] > fewResults || x.Op == prim.Patches || n.Rank() == prim.MaxRank {
		return nil
	}
	sum := sumType(x, n.Elem)
	x, y = b.reshape(x, append(slices.Clone(x.Shape), 1)...), b.reshape(y, slices.Insert(slices.Clone(y.Shape), y.Rank()-2, 1)...)
	products := b.op(prim.Mul, b.convert(x, sum), b.convert(y, sum))
	return b.convert(b.reshape(b.reduce(products, prim.Add, last), n.Shape...), n.Elem)
}

// signed returns x − 128 for unsigned bytes.
func signed(b *builder, x *node) *node {
	return b.bitcast(b.op(prim.Xor, x, b.number(x, 128)), prim.Int8)
}

// signOperands leaves only products of int8 into int32:
//
//	x·y => (x − 128)·y + 128·Σy
func signOperands(b *builder, n *node) *node {
	x, y := n.Args[0], n.Args[1]
	var product, sums *node
	switch {
	case !n.Elem.IsInt():
		return nil
	case n.Elem != prim.Int32:
		return b.convert(b.dot(prim.Int32, x, y), n.Elem)
	case x.Elem == prim.Uint8:
		product, sums = b.dot(n.Elem, signed(b, x), y), b.reduce(b.convert(y, n.Elem), prim.Add, y.Rank()-2)
	case y.Elem == prim.Uint8:
		product, sums = b.dot(n.Elem, x, signed(b, y)), b.reduce(b.convert(x, n.Elem), prim.Add, x.Rank()-1)
	default:
		return nil
	}
	return b.op(prim.Add, product, b.op(prim.Mul, sums, b.number(sums, 128)))
}

// operand returns x as a product into result takes it, contiguous along one of its last so many axes.
func (b *builder) operand(x *node, result prim.Elem, axes int) *node {
	elem := x.Elem
	switch {
	case x.Op == prim.Operand || x.Op == prim.Patches:
		return x
	case result == prim.Float64:
		elem = result
	case elem == prim.Float32 && b.Products != prim.Unknown:
		elem, x = b.Products, b.rounded(x)
	}
	return b.make(prim.Operand, &prim.Attr{Type: prim.Type{Elem: elem}, Size: axes}, x)
}

func markOperands(b *builder, n *node) *node {
	x, y := b.operand(n.Args[0], n.Elem, 2), b.operand(n.Args[1], n.Elem, 2)
	if x == n.Args[0] && y == n.Args[1] {
		return nil
	}
	return b.dot(n.Elem, x, y)
}

// family is products of one left operand with weights, such as those for queries, keys and values. Each may add a bias.
type family struct {
	members []*node
	joined  *node
}

// linear takes apart reshape(dot(x, w)) + bias, in which all but the dot is optional, and w and bias are constants.
func linear(n *node) (dot, bias *node) {
	if n.Op == prim.Add {
		n, bias = n.Args[0], n.Args[1]
		if n.Constant {
			n, bias = bias, n
		}
		if !bias.Constant || bias.Rank() == 0 || bias.Len() != bias.Shape[bias.Rank()-1] || n.Rank() < bias.Rank() {
			return nil, nil
		}
	}
	if n.Op == prim.Reshape && n.Rank() > 0 && n.Args[0].Rank() == 2 && n.Shape[n.Rank()-1] == n.Args[0].Shape[1] {
		n = n.Args[0]
	}
	if n.Op != prim.Dot || n.Rank() != 2 || n.Constant || !n.Args[1].Constant || bias != nil && bias.Len() != n.Shape[1] {
		return nil, nil
	}
	return n, bias
}

// findSiblings returns the families whose results are only viewed, since a part of a product can have no epilogue of its own.
func findSiblings(nodes, results []*node) map[*node]*family {
	const alignment = 16 // of each member's columns
	users := map[*node][]*node{}
	for _, n := range nodes {
		for _, arg := range n.Args {
			users[arg] = append(users[arg], n)
		}
	}
	type key struct {
		x    *node
		elem prim.Elem
	}
	families, byMember := map[key]*family{}, map[*node]*family{}
	for _, n := range nodes {
		if dot, _ := linear(n); dot != n || n.Shape[1]%alignment != 0 || n.Elem.IsInt() {
			continue
		}
		member := n
		for len(users[member]) == 1 && !slices.Contains(results, member) {
			if dot, _ := linear(users[member][0]); dot != n {
				break
			}
			member = users[member][0]
		}
		if slices.Contains(results, member) || slices.ContainsFunc(users[member], func(user *node) bool { return !user.Op.IsView() }) {
			continue
		}
		k := key{n.Args[0], n.Elem}
		if families[k] == nil {
			families[k] = &family{}
		}
		families[k].members, byMember[member] = append(families[k].members, member), families[k]
	}
	for member, f := range byMember {
		if len(f.members) == 1 {
			delete(byMember, member)
		}
	}
	return byMember
}

// member returns the columns of the family's one product that stand for a node of the old function.
func (f *family) member(b *builder, old *node) *node {
	if f.joined == nil {
		f.join(b)
	}
	start := 0
	for _, earlier := range f.members[:slices.Index(f.members, old)] {
		start += earlier.Shape[earlier.Rank()-1]
	}
	return b.reshape(b.slice(f.joined, 1, start, old.Shape[old.Rank()-1], 1), old.Shape...)
}

func (f *family) join(b *builder) {
	first, _ := linear(f.members[0])
	x := b.visit(first.Args[0])
	var weights, biases []*node
	for _, member := range f.members {
		dot, bias := linear(member)
		row := b.full(prim.Type{Elem: dot.Elem, Shape: dot.Shape[1:]}, 0)
		if bias != nil {
			row = b.reshape(b.visit(bias), dot.Shape[1])
		}
		weights, biases = append(weights, b.visit(dot.Args[1])), append(biases, row)
	}
	b.origin = first.Origin
	f.joined = b.dot(first.Elem, x, b.make(prim.Concat, &prim.Attr{Axis: 1}, weights...))
	if slices.ContainsFunc(biases, func(bias *node) bool { return !is(bias, 0) }) {
		f.joined = b.op(prim.Add, f.joined, b.make(prim.Concat, &prim.Attr{}, biases...))
	}
}
