package ops

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/internal/library"
)

// Activation is a function that an operation applies to its results as it stores them.
type Activation int

// The activations. The zero Activation changes nothing.
const (
	ReLU     Activation = library.ReLU
	GELU     Activation = library.GELU
	GELUTanh Activation = library.GELUTanh // the approximation by tanh
	SiLU     Activation = library.SiLU
)

func (c *call) knows(a Activation) bool {
	return c.require(a >= 0 && a < library.Activations, "there is no activation %d", a)
}

// Factor is any element that can be multiplied.
type Factor interface{ tilego.Float | int8 }

// MatMulOptions make a product c = Activation(Scale·a·b + Bias).
type MatMulOptions struct {
	Bias       Tensor  // of any numbers, which broadcast to c; it may be c itself
	Scale      float64 // 0 stands for 1
	Activation Activation

	// ScaleA and ScaleB multiply quantised operands. Along each of its last two axes a scale has size 1, or one element for
	// each Block of the operand's. ScaleA may also have one for each row, and ScaleB for each column.
	ScaleA, ScaleB *tilego.Tensor[float32]
	Block          int // 0 stands for 128; it is 16, 32, 64, 128 or 256

	// Fast lets tensor cores cut float32 operands to tf32, and sum 8-bit floats with fewer bits.
	Fast bool

	// Tuning times the plans that seem the cheapest, and remembers the fastest. A call that it has no answer for waits for the stream.
	Tuning *tilego.Tuning
}

// MatMul sets c = a·b, for shapes […, m, k] and […, k, n] whose leading axes broadcast to c's. Operands of different types
// are widened to a common one. The sum is in float32; in float64 if an operand is; and exact, in int32, for two of int8.
func MatMul[C tilego.Float | int32, A, B Factor](
	s *tilego.Stream, c *tilego.Tensor[C], a *tilego.Tensor[A], b *tilego.Tensor[B], options ...MatMulOptions,
) error {
	return run("MatMul", s, list{c, a, b}, options, func(call *call, o MatMulOptions) {
		p := matMul{
			arrayOf("c", c), arrayOf("a", a), arrayOf("b", b), arrayOf("Bias", o.Bias), arrayOf("ScaleA", o.ScaleA), arrayOf("ScaleB", o.ScaleB),
			cmp.Or(o.Scale, 1), cmp.Or(o.Block, 128), o.Activation, o.Fast,
		}
		if p.check(call) {
			p.run(call)
		}
	})
}

type matMul struct {
	c, a, b, bias, scaleA, scaleB array

	scale      float64
	block      int
	activation Activation
	fast       bool
}

func (p matMul) check(c *call) bool {
	if !c.ranked(2, anyRank, p.a, p.b, p.c) {
		return false
	}
	m, n, k := p.a.dim(-2), p.b.dim(-1), p.a.dim(-1)
	matrices := func(like array, rows, cols int) []int {
		return slices.Concat(like.shape[:like.rank()-2], []int{rows, cols})
	}
	scales := func(a array, rows, cols, free int) bool {
		if !a.present() {
			return true
		}
		want := []int{cdiv(rows, p.block), cdiv(cols, p.block)}
		if full := []int{rows, cols}[free]; a.padded(2).dim(free-2) == full {
			want[free] = full
		}
		return c.broadcasts(a, matrices(p.c, want[0], want[1])...)
	}
	return c.shaped(p.b, matrices(p.b, k, n)...) && c.shaped(p.c, matrices(p.c, m, n)...) &&
		c.broadcasts(p.a, matrices(p.c, m, k)...) && c.broadcasts(p.b, matrices(p.c, k, n)...) && c.broadcasts(p.bias, p.c.shape...) &&
		c.require(slices.Contains([]int{16, 32, 64, 128, 256}, p.block), "Block is %d, want 16, 32, 64, 128 or 256", p.block) &&
		scales(p.scaleA, m, k, 0) && scales(p.scaleB, k, n, 1) && c.knows(p.activation) &&
		c.counts("rows, columns or terms", m, n, k) && c.apart(p.c, 1, p.bias, p.a, p.b, p.scaleA, p.scaleB)
}

func (p matMul) run(c *call) {
	if p.c.len() == 0 {
		return
	}
	batch, m, n := p.c.shape[:p.c.rank()-2], p.c.dim(-2), p.c.dim(-1)
	p.a, p.b = c.operand(p.a, m, n), c.operand(p.b, n, m)
	fields := []*array{&p.c, &p.a, &p.b, &p.bias, &p.scaleA, &p.scaleB}
	fields = slices.DeleteFunc(fields, func(a *array) bool { return !a.present() })
	arrays := make([]array, len(fields))
	for i, a := range fields {
		x := a.padded(2)
		arrays[i] = x.broadcast(slices.Concat(batch, x.shape[x.rank()-2:]))
	}
	eachBatch(len(batch), 2, arrays, func(parts []array) {
		for i, a := range fields {
			*a = parts[i]
		}
		p.stacked().launch(c)
	})
}

// operand returns a matrix whose rows or columns a GPU can load at full speed, if a copy is cheap beside the product, in
// which each row or column of a meets so many of the other operand's.
func (c *call) operand(a array, own, other int) array {
	const leastUses, manyUses = 128, 6144
	lean := a.compact(a.rank() - 2)
	if !c.GPU() || (loadsFast(lean) || other < min(leastUses, 8*own)) && (skewOf(lean) >= tiling.Sector || other < manyUses) {
		return a
	}
	turned := a.strides[a.rank()-2] == 1
	if turned {
		lean = lean.transposed()
	}
	shape, last := slices.Clone(lean.shape), lean.rank()-1
	if bytes := shape[last] * a.bytes(); bytes > 4*tiling.Line {
		shape[last] = roundUp(bytes, tiling.Line) / a.bytes()
	}
	a = c.temporary(a.elem, shape...).slice(last, 0, lean.dim(last), 1)
	c.copy(a, lean)
	if turned {
		return a.transposed()
	}
	return a
}

// skewOf returns the bytes at whose multiples the long rows or columns of a matrix start, from half a sector of the cache to a line.
func skewOf(a array) int {
	pitch := max(a.strides[a.rank()-1], a.strides[a.rank()-2]) * a.bytes()
	if min(a.dim(-1), a.dim(-2)) <= 1 || pitch <= 4*tiling.Line {
		return tiling.Line
	}
	return min(max(pitch&-pitch, tiling.Sector/2), tiling.Line)
}

func loadsFast(a array) bool { return a.aligned(a.rank()-1) || a.aligned(a.rank()-2) }

// stacked makes one tall matrix of the inner batch, if that has a single b.
func (p matMul) stacked() matMul {
	repeats := func(a array) bool { return !a.present() || a.compact(2).shape[1] == 1 }
	perRow := func(a array) bool { return a.present() && (a.shape[2] > 1 || !repeats(a)) }
	if !repeats(p.b) || !repeats(p.scaleB) || perRow(p.scaleA) || !p.a.merges(1) || !p.c.merges(1) {
		return p
	}
	if perRow(p.bias) {
		if p.bias.shape[2] != p.c.shape[2] || !p.bias.merges(1) {
			return p
		}
		p.bias = p.bias.merge(1).insert(1)
	}
	p.a, p.c = p.a.merge(1).insert(1), p.c.merge(1).insert(1)
	return p
}

// sums returns the type in which a product is summed.
func sums(a, b array) front.Elem {
	switch {
	case a.elem == f64 || b.elem == f64:
		return f64
	case a.elem == i8 && b.elem == i8:
		return i32
	}
	return f32
}

// formOf returns the constant that describes an optional matrix to a kernel.
func formOf(a array) (form int) {
	if !a.present() {
		return 0
	}
	if a.dim(-2) > 1 {
		form |= library.HasRows
	}
	if a.dim(-1) > 1 {
		form |= library.HasCols
	}
	return form | library.Present
}

// lean returns a matrix of two batch axes as the kernels take it, or a stand-in for one that is absent.
func (a array) lean(like array) array {
	if !a.present() {
		return absent(like, f32, 4)
	}
	a = a.compact(2)
	for axis := 2; axis < 4; axis++ { // of a single row or column, the other axis is the contiguous one
		if a.shape[axis] == 1 {
			a.strides[axis] = 1
			if a.strides[5-axis] == 1 {
				a.strides[axis] = tiling.Alignment
			}
		}
	}
	return a
}

// problem is for arrays with two batch axes.
func (p matMul) problem(c *call) tiling.Product {
	m, n, k := p.c.dim(-2), p.c.dim(-1), p.a.dim(-1)
	a, b := p.a.lean(p.c), p.b.lean(p.c)
	problem := tiling.Product{
		Batches: p.c.len() / (m * n), M: m, N: n, K: k, Bytes: max(a.bytes(), b.bytes()), Fast: p.fast,
		Gathered: !loadsFast(a) || !loadsFast(b), RightByRows: b.strides[2] != 1,
		LeftByColumns: a.strides[3] != 1, ByColumns: p.c.lean(p.c).strides[3] != 1, Pairs: true,
		Bare: a.elem == b.elem && !p.bias.present() && !p.scaleA.present() && !p.scaleB.present() && p.activation == 0 && p.c.bytes() <= 4,
	}
	if c.GPU() {
		problem.Skew = min(skewOf(a), skewOf(b)) % tiling.Line
	}
	if a.bytes() == b.bytes() && a.elem != b.elem && (a.bytes() == 2 || a.elem == i8 || b.elem == i8) {
		problem.Bytes *= 2 // neither holds the other
	}
	return problem
}

// turned returns the same product as cᵀ = bᵀ·aᵀ.
func (p matMul) turned() matMul {
	p.a, p.b, p.scaleA, p.scaleB = p.b, p.a, p.scaleB, p.scaleA
	for _, x := range []*array{&p.c, &p.a, &p.b, &p.bias, &p.scaleA, &p.scaleB} {
		if x.present() {
			*x = x.transposed()
		}
	}
	return p
}

// launch is for arrays with two batch axes.
func (p matMul) launch(c *call) {
	plain := p.a.elem == p.b.elem && !p.scaleA.present() && !p.scaleB.present()
	if (plain || !c.GPU()) && c.Turns(p.problem(c)) {
		p = p.turned()
	}
	problem := p.problem(c)
	a, b, sum := p.a.lean(p.c), p.b.lean(p.c), sums(p.a, p.b)
	m, n := problem.M, problem.N
	formA, formB := formOf(p.scaleA), formOf(p.scaleB)
	problem.Rescaled = problem.Bytes == 1 && sum == f32 && !p.fast && formA|formB != 0
	if formA&library.HasCols != 0 || formB&library.HasRows != 0 {
		problem.BK, problem.Rescaled = p.block, true
		if sum == i32 {
			sum = f32
		}
	}
	blockOf := func(scales array, axis, size int) int {
		if !scales.present() || scales.dim(axis) == size {
			return 1
		}
		return p.block
	}

	// The scale's type is that of all that follows the sum.
	var scale any = float32(p.scale)
	exact := sum == i32 && p.c.elem == i32 && p.scale == 1 && formA|formB == 0 && (!p.bias.present() || !p.bias.elem.Kind.IsFloat())
	switch {
	case exact:
		scale = int32(1)
	case sum == f64 || p.c.elem == i32:
		scale = p.scale
	}
	plan := c.Product(problem)
	c.counts("tiles", plan.Whole+plan.Partials())
	once := func(x array, tiles, others int) bool {
		return c.ReadsOnce(problem, tiles, others) && x.dim(0)*x.dim(1) == problem.Batches
	}
	rows, cols := cdiv(m, plan.BM), cdiv(n, plan.BN)
	c.launchProduct("BatchedMatMul", plan, sum, p.c.lean(p.c), a, b, p.bias.lean(p.c), p.scaleA.lean(p.c), p.scaleB.lean(p.c), scale,
		formOf(p.bias), formA, formB, blockOf(p.scaleA, -2, m), blockOf(p.scaleB, -1, n), int(p.activation), p.scale != 1, p.fast,
		once(a, cols, rows), once(b, rows, cols))
}

// GroupedMatMul multiplies each group of a's rows by its own matrix, as a mixture of experts does. a is [m, k], b is
// [groups, k, n] and c is [m, n]. Group g has the rows from ends[g−1], or 0, up to ends[g]. Any later rows of c stay as they are.
// Ends that fall or pass m fail the stream's next wait.
func GroupedMatMul[C tilego.Float | int32, A, B Factor](
	s *tilego.Stream, c *tilego.Tensor[C], a *tilego.Tensor[A], b *tilego.Tensor[B], ends *tilego.Tensor[int32],
) error {
	out, left, right, bounds := arrayOf("c", c), arrayOf("a", a), arrayOf("b", b), arrayOf("ends", ends)
	return plain("GroupedMatMul", s, list{c, a, b, ends}, func(c *call) {
		const mostGroups = 4096
		if !c.ranked(2, 2, left) || !c.ranked(3, 3, right) {
			return
		}
		groups, m, n, k := right.dim(0), left.dim(0), right.dim(2), left.dim(1)
		if !c.shaped(right, groups, k, n) || !c.shaped(out, m, n) || !c.shaped(bounds, groups) || !c.apart(out, 0, left, right, bounds) ||
			!c.require(groups <= mostGroups, "b has %d groups, want at most %d", groups, mostGroups) ||
			!c.counts("rows, columns or terms", m+256*groups, n, k) || out.len() == 0 || groups == 0 {
			return
		}
		// Groups differ, so the tiles should hold one that is somewhat larger than the mean.
		busy := min(groups, m)
		plan := c.Product(tiling.Product{
			Batches: busy, M: min(cdiv(m, busy)*5/4, m), N: n, K: k, Bytes: max(left.bytes(), right.bytes()), Unsplit: true,
			Gathered: !loadsFast(left) || !loadsFast(right), RightByRows: right.strides[1] != 1, Rescaled: right.bytes() == 1,
		})
		tiles, width := m/plan.BM+busy, tiling.Cover(groups)
		table, block := c.temporary(i32, 1+tiles, 3), max(2048/width, 1)
		c.launch("GroupTiles", tiling.Plan{Programs: cdiv(tiles, block)}, table, bounds, m, plan.BM, width, block)
		if plan.Programs != c.Units {
			plan.Programs = tiles * cdiv(n, plan.BN)
		}
		c.launch("GroupedMatMul", plan, out, left, right, table, number(sums(left, right), 0), plan.BM, plan.BN, plan.BK)
	})
}
