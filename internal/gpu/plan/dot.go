package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// Dot is the record of a dot.
type Dot struct {
	Decision
	target.Matrix               // the instruction, unless the way is Scalar
	Acc           layout.Layout // of the accumulator and the result
	Operands      [2]Operand

	Step    int  // for Scalar and Cooperative: how much of the depth one iteration of a loop sums; there is no loop if it is all
	Fused   bool // for Scalar: products are added by FMA
	Pinned  bool // for GroupMMA: the left operand's descriptors are worked out at each use, since hoisted they would fill the registers
	Awaited bool // for GroupMMA: a dot.wait follows, so the dot does not wait by itself
}

// Depth returns the length of the axis that a dot sums over.
func Depth(dot *ir.Op) int { return dot.Args[0].Type.Shape.Dim(dot.Args[0].Type.Shape.Rank() - 1) }

// DecideDot returns the fastest way that the target has to do a dot.
func DecideDot(c Config, dot *ir.Op) Decision { return productOf(c, dot).Decision }

// IsAsyncDot reports whether op is a dot that runs while its threads go on.
func IsAsyncDot(c Config, op *ir.Op) bool {
	return op.Code == ir.OpDot && DecideDot(c, op).Way == GroupMMA
}

// SkipsPadding reports whether a dot's instructions read its right operand where it lies, and nothing past its last column.
func SkipsPadding(c Config, dot *ir.Op) bool {
	d := productOf(c, dot)
	return d.Way == GroupMMA && d.Transposes && dot.Result().Type.Shape.Dim(1) == d.N
}

// Transposes reports whether a dot's instruction can read operands that are not contiguous along the depth.
func Transposes(c Config, dot *ir.Op) bool { return productOf(c, dot).Transposes }

// productsOf returns [productOf] for each dot of f.
func productsOf(f *ir.Func, c Config) map[*ir.Op]*Dot {
	dots := map[*ir.Op]*Dot{}
	for op := range f.All() {
		if op.Code == ir.OpDot {
			dots[op] = productOf(c, op)
		}
	}
	return dots
}

// productOf returns a record with the way and the instruction, which depend on the dot's types alone.
func productOf(c Config, dot *ir.Op) *Dot {
	d := &Dot{Decision: Decision{Way: Scalar}}
	for _, way := range []struct {
		Way
		offered bool
		choose  func(Config, *ir.Op) (target.Matrix, Reason)
	}{
		{GroupMMA, len(c.Target.GroupMatrices) > 0, groupMatrixOf},
		{Cooperative, len(c.Target.Cooperative) > 0, cooperativeMatrixOf},
		{WarpMMA, len(c.Target.Matrices) > 0, warpMatrixOf},
	} {
		if !way.offered {
			continue
		}
		m, refused := way.choose(c, dot)
		if d.Try(way.Way, refused) {
			d.Matrix = m
			break
		}
	}
	return d
}

func noInstruction(dot *ir.Op) Reason {
	return Because("there is no such instruction for %v", dot.Args[0].Type.Elem)
}

const exactF32 Reason = "they would round f32 to tf32, which this dot does not allow"

func isExactF32(dot *ir.Op) bool { return dot.Args[0].Type.Elem == ir.F32 && !dot.Has(ir.TF32) }

func warpMatrixOf(c Config, dot *ir.Op) (target.Matrix, Reason) {
	m, ok := c.Target.Matrix(dot.Args[0].Type.Elem, dot.Args[1].Type.Elem)
	if isExactF32(dot) {
		m, ok = c.Target.ExactMatrix()
	}
	switch {
	case !ok && isExactF32(dot):
		return m, exactF32
	case !ok:
		return m, noInstruction(dot)
	case 1<<layout.Log(Depth(dot)) < m.K:
		return m, shallow(dot, m)
	}
	return m, ""
}

func shallow(dot *ir.Op, m target.Matrix) Reason {
	return Because("it sums over %d elements, and an instruction over %d", Depth(dot), m.K)
}

// leastGroupColumns keeps a transposed operand at least one swizzled panel wide.
const leastGroupColumns = 16

// groupMatrixOf gives each warp group rows of its own, and cuts the columns only if there are more groups than that.
func groupMatrixOf(c Config, dot *ir.Op) (target.Matrix, Reason) {
	a, b, result := dot.Args[0].Type.Elem, dot.Args[1].Type.Elem, layout.MatrixOf(dot.Result())
	m, ok := c.Target.GroupMatrix(a, b, leastGroupColumns)
	groups := c.Machine.Warps - len(m.FragC.Warps)
	switch {
	case isExactF32(dot):
		return m, exactF32
	case !ok:
		return m, noInstruction(dot)
	case Depth(dot)%m.K != 0:
		return m, shallow(dot, m)
	case groups < 0:
		return m, Because("the kernel has fewer than %d warps", 1<<len(m.FragC.Warps))
	case a.IsFloat() && a.Bits() == 8 && !dot.Has(ir.Approx):
		return m, "it would keep fewer bits of the sums of 8-bit floats, which this dot does not allow"
	case len(result.Shape) != 2:
		return m, "the dot has a batch axis"
	case 1<<len(result.Rows) < m.M:
		return m, Because("the result has %d rows, and an instruction %d", result.Shape[0], m.M)
	}
	cols := result.Shape[1]
	n := 1 << len(result.Cols) >> max(groups-len(above(result.Rows, m.M)), 0)
	if n == 1<<len(result.Cols) && cols%leastGroupColumns == 0 && cols <= m.MaxN {
		n = cols
	}
	m, ok = c.Target.GroupMatrix(a, b, min(n, m.MaxN))
	if !ok || n < leastGroupColumns {
		return m, Because("the result's %d columns leave each warp group fewer than %d", cols, leastGroupColumns)
	}
	return m, ""
}

// cooperativeMatrixOf returns the first of the target's products that is no larger than the dot. Its matrices come from
// shared memory and go back to it, so the accumulator's layout in registers is ours to choose: each lane has a run of a row.
func cooperativeMatrixOf(c Config, dot *ir.Op) (m target.Matrix, refused Reason) {
	a, b := layout.MatrixOf(dot.Args[0]), layout.MatrixOf(dot.Args[1])
	refused = noInstruction(dot)
	for _, p := range c.Target.Cooperative {
		if p.A != dot.Args[0].Type.Elem || p.B != dot.Args[1].Type.Elem {
			continue
		}
		if p.M > 1<<len(a.Rows) || p.K > 1<<len(a.Cols) || p.N > 1<<len(b.Cols) {
			refused = Because("it is smaller than a product of %d×%d by %d×%d", p.M, p.K, p.K, p.N)
			continue
		}
		var bases [][2]int
		for place := 1; place < p.M*p.N; place *= 2 {
			bases = append(bases, [2]int{place / p.N, place % p.N})
		}
		own := len(bases) - c.Machine.Lanes
		return target.Matrix{Product: p, FragC: target.Fragment{Elements: bases[:own], Lanes: bases[own:]}}, ""
	}
	return m, refused
}

// above returns the bits of an axis that count in steps of size or more.
func above(bits []int, size int) []int { return bits[min(layout.Log(size), len(bits)):] }

// accumulatorLayout shares out a dot's result among the warps, which keep to whole rows if asked.
func accumulatorLayout(m layout.Machine, dot *ir.Op, d *Dot, wholeRows bool) layout.Layout {
	c := layout.MatrixOf(dot.Result())
	if d.Way == Scalar {
		return patchLayout(m, dot)
	}
	batch, rows, cols := c.Batch, above(c.Rows, d.M), above(c.Cols, d.N)
	if d.Way == GroupMMA {
		return c.Tiled(d.FragC, slices.Concat(c.BitsOf(d.FragC.Warps), rows, cols)[:m.Warps])
	}
	warps := slices.Repeat([]int{layout.None}, m.Warps)
	for i := range warps {
		switch {
		case len(batch) > 0:
			warps[i], batch = batch[0], batch[1:]
		case len(rows) > 0 && (wholeRows || len(cols) == 0 || d.M<<len(rows) >= d.N<<len(cols)):
			warps[i], rows = rows[0], rows[1:]
		case len(cols) > 0:
			warps[i], cols = cols[0], cols[1:]
		}
	}
	return c.Tiled(d.FragC, warps)
}

// patchLayout gives each thread a patch of the result that is as square as can be, so that it reads the least of the operands.
func patchLayout(m layout.Machine, dot *ir.Op) layout.Layout {
	c, count := layout.MatrixOf(dot.Result()), m.Lanes+m.Warps
	vector := min(2, len(c.Cols), max(c.Shape.Bits()-count, 0))
	if arrivalAxis(dot.Args[1]) != len(c.Shape)-1 {
		vector = 0 // the vectors of the right operand run along the sum, so lanes are best in neighbouring columns
	}
	rows, cols := c.Rows, c.Cols[vector:]
	var fromRows, fromCols []int
	for range count - len(c.Batch) {
		if len(cols) > 0 && (len(cols)+vector > len(rows) || len(rows) == 0) {
			fromCols, cols = append(fromCols, cols[0]), cols[1:]
		} else if len(rows) > 0 {
			fromRows, rows = append(fromRows, rows[0]), rows[1:]
		}
	}
	return m.Blocked(slices.Concat(c.Cols[:vector], fromCols, fromRows, c.Batch, cols, rows), vector)
}
