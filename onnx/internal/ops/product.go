package ops

import (
	"slices"
	"strings"
)

var productOps = table{
	"MatMul":        op(2, 2, "", func(c *Call) value { return c.in(0).MatMul(c.in(1)) }),
	"Gemm":          op(2, 3, "alpha beta transA transB", gemm),
	"GroupedMatMul": op(3, 4, "transB", groupedMatMul),
	"Einsum":        op(1, many, "equation", einsum),
	"Det":           activation("", determinant),
}

// transposed returns an input, with its last two axes swapped if an attribute says so.
func (c *Call) transposed(input int, attribute string) value {
	if c.flag(attribute) && c.in(input).Rank() > 1 {
		return c.in(input).Transpose()
	}
	return c.in(input)
}

func gemm(c *Call) value {
	a, b := c.transposed(0, "transA"), c.transposed(1, "transB")
	c.shape(b, 2)
	y := scaled(a.MatMulTo(widened(a).Elem(), b), c.float("alpha", 1))
	if beta := c.float("beta", 1); c.has(2) && beta != 0 {
		y = y.Add(scaled(widened(c.in(2)), beta).Broadcast(y.Shape()...))
	}
	return y.Convert(a.Elem())
}

func groupedMatMul(c *Call) value {
	x, groups := c.in(0), c.in(2)
	c.shape(groups, 2)
	rows := x.Reshape(c.shape(x, 2)[0], 1, 1, c.dim(x, 1))
	y := rows.MatMulTo(widened(x).Elem(), c.transposed(1, "transB").Take(0, groups)).Squeeze(2)
	if c.has(3) {
		y = y.Add(widened(c.in(3)).Take(0, groups))
	}
	return y.Convert(x.Elem())
}

// term is an operand of Einsum, with a letter for each axis. Those that an ellipsis stands for get runes from 1 up.
type term struct {
	value
	letters []rune
}

func (c *Call) letters(text string, hidden int) []rune {
	before, after, hasEllipsis := strings.Cut(text, "...")
	c.require(!strings.ContainsFunc(before+after, func(r rune) bool { return r|' ' < 'a' || r|' ' > 'z' }), "%q is no term of an equation", text)
	letters := []rune(before)
	for i := hidden; i > 0 && hasEllipsis; i-- {
		letters = append(letters, rune(i))
	}
	return append(letters, []rune(after)...)
}

func einsum(c *Call) value {
	equation := strings.Join(strings.Fields(strings.Join(c.attribute("equation").Strings, "")), "")
	left, right, explicit := strings.Cut(equation, "->")
	texts, sizes, hidden := strings.Split(left, ","), map[rune]int{}, 0
	c.require(len(texts) == len(c.all()), "%q does not have %d terms", equation, len(c.Inputs))
	terms := make([]term, len(texts))
	for i, x := range c.Inputs {
		unnamed := x.Rank() - len(strings.Replace(texts[i], "...", "", 1))
		terms[i], hidden = term{x, c.letters(texts[i], unnamed)}, max(hidden, unnamed)
		for axis, size := range c.shape(x, len(terms[i].letters)) {
			if old, ok := sizes[terms[i].letters[axis]]; !ok || old == 1 {
				sizes[terms[i].letters[axis]] = size
			}
		}
	}
	if !explicit {
		right = "..."
		for letter := 'A'; letter <= 'z'; letter++ {
			if strings.Count(left, string(letter)) == 1 {
				right += string(letter)
			}
		}
	}
	e, wanted := contraction{c, sizes}, c.letters(right, hidden)
	total := e.diagonal(terms[0])
	for i := 1; i < len(terms); i++ {
		needed := slices.Clone(wanted)
		for _, later := range terms[i+1:] {
			needed = append(needed, later.letters...)
		}
		total = e.multiply(total, e.diagonal(terms[i]), needed)
	}
	return e.arrange(total, wanted)
}

type contraction struct {
	*Call
	sizes map[rune]int
}

func (e contraction) shapeOf(letters []rune) []int {
	shape := make([]int, len(letters))
	for i, letter := range letters {
		shape[i] = e.sizes[letter]
	}
	return shape
}

// diagonal returns a term in which no letter comes twice, and each has its full size.
func (e contraction) diagonal(t term) term {
	t.value = t.Broadcast(e.shapeOf(t.letters)...)
	letters := slices.Compact(slices.Sorted(slices.Values(t.letters)))
	if len(letters) == len(t.letters) {
		return t
	}
	var indices []value
	for _, letter := range t.letters {
		indices = append(indices, along(e.count(e.sizes[letter]), slices.Index(letters, letter), len(letters)))
	}
	return term{t.Gather(indices...), letters}
}

// arrange returns a term with some of its axes in an order, summed over the others.
func (e contraction) arrange(t term, letters []rune) value {
	var order, summed []int
	for _, letter := range letters {
		e.require(slices.Contains(t.letters, letter), "no operand has an axis %q", letter)
		order = append(order, slices.Index(t.letters, letter))
	}
	for axis, letter := range t.letters {
		if !slices.Contains(letters, letter) {
			summed = append(summed, axis)
		}
	}
	if len(summed) > 0 {
		t.value = t.Sum(summed...)
	}
	return t.Transpose(append(order, summed...)...).Reshape(e.shapeOf(letters)...)
}

// multiply makes one product of matrices from two terms, and keeps only the axes that are needed later.
func (e contraction) multiply(a, b term, needed []rune) term {
	among := func(t, other term, shared, kept bool) []rune {
		return slices.DeleteFunc(slices.Clone(t.letters), func(letter rune) bool {
			return slices.Contains(other.letters, letter) != shared || slices.Contains(needed, letter) != kept
		})
	}
	batch, inner, rows, columns := among(a, b, true, true), among(a, b, true, false), among(a, b, false, true), among(b, a, false, true)
	matrices := func(t term, rows, columns []rune) value {
		shape := append(e.shapeOf(batch), product(e.shapeOf(rows)), product(e.shapeOf(columns)))
		return e.arrange(t, slices.Concat(batch, rows, columns)).Reshape(shape...)
	}
	letters := slices.Concat(batch, rows, columns)
	return term{matrices(a, rows, inner).MatMul(matrices(b, inner, columns)).Reshape(e.shapeOf(letters)...), letters}
}

// determinant eliminates one column after another, with the largest element of each as the pivot.
func determinant(c *Call, x value) value {
	shape, n := c.leading(x, 2), c.dim(x, -1)
	c.require(n == c.dim(x, -2) && n <= 1024, "%v are not square matrices of at most 1024 rows", x)
	total := like(x, 1).Broadcast(append(shape[:len(shape)-2], 1, 1)...)
	for size := n; size > 0; size-- {
		best := x.Slice(-1, 0, 1).Abs().ArgMax(-2)
		indices := places(x)
		rows := indices[len(indices)-2]
		indices[len(indices)-2] = rows.Equal(0).Where(best, rows.Equal(best).Where(0, rows))
		x = x.Gather(indices...)
		top, rest := x.Slice(-2, 0, 1), x.Slice(-2, 1, size)
		pivot := top.Slice(-1, 0, 1)
		total = total.Mul(best.Equal(0).Where(pivot, pivot.Neg()))
		x = rest.Sub(rest.Slice(-1, 0, 1).Div(pivot.Equal(0).Where(1, pivot)).Mul(top)).Slice(-1, 1, size)
		c.check(c.Graph.Err())
	}
	return total.Squeeze(-1, -2)
}
