package sim

import (
	"math"

	"github.com/tilego/tilego/internal/gpu/sim/lanewise"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// matrixScratch holds one warp's share of a product, in f64, which is exact for the narrower kinds' products.
// a and b have K as their fast axis, and sums has N.
type matrixScratch struct{ a, b, sums []float64 }

// productLayout is a warp's share of a matrix instruction. Its tables give, for element e of lane l at e·lanes+l, the
// index in the scratch matrix.
type productLayout struct {
	target.Product // M counts the warp's own rows
	a, b, c        []int32
	warps          int
	exact          bool
}

func layoutOf(c *compiler, m target.Matrix) *productLayout {
	if l := c.layouts[m.Product]; l != nil {
		return l
	}
	l := &productLayout{Product: m.Product, warps: 1 << len(m.FragC.Warps), exact: m.Exact}
	l.M /= l.warps
	lanes := c.target.WarpSize
	table := func(f target.Fragment, size, rowStride, colStride int) []int32 {
		places := make([]int32, size)
		for i := range places {
			row, col := f.At(i%lanes, i/lanes)
			places[i] = int32(row*rowStride + col*colStride)
		}
		return places
	}
	l.a, l.b = table(m.FragA, lanes<<len(m.FragA.Elements), l.K, 1), table(m.FragB, lanes<<len(m.FragB.Elements), 1, l.K)
	l.c = table(m.FragC, l.M*l.N, l.N, 1)
	c.layouts[m.Product] = l
	return l
}

func (s *matrixScratch) prepare(l *productLayout) {
	resize := func(matrix *[]float64, size int) {
		if cap(*matrix) < size {
			*matrix = make([]float64, size)
		}
		*matrix = (*matrix)[:size]
	}
	resize(&s.a, l.M*l.K)
	resize(&s.b, l.N*l.K)
	resize(&s.sums, l.M*l.N)
}

// operandValue reads the low bits of an operand's element.
func operandValue(k ir.Kind, bits uint64) float64 {
	const tf32 = 0xFFFFE000
	switch k {
	case ir.I8:
		return float64(int8(bits))
	case ir.F32:
		return float64(lanewise.Single(bits & tf32))
	case ir.BF16:
		return float64(lanewise.Single(bits << 16))
	case ir.F16:
		if bits&0x7C00 != 0x7C00 {
			return math.Float64frombits(bits&0x8000<<48|bits&0x7FFF<<42) * 0x1p1008
		}
	}
	return scalar.ToFloat(k, k.Wrap(bits))
}

// readFragment fills a scratch matrix from the words of a fragment.
func readFragment(w *warp, l *productLayout, matrix []float64, places []int32, k ir.Kind, words []slot) {
	width, copied := k.Bits(), len(places) > len(matrix)
	for _, s := range words {
		for shift := 0; shift < max(32, width); shift += width {
			for lane, word := range w.at(s) {
				x := operandValue(k, word>>(shift&63))
				if l.exact {
					x = float64(lanewise.Single(word))
				}
				if copied && lane >= w.size/2 && math.Float64bits(matrix[places[lane]]) != math.Float64bits(x) {
					panic(w.fault(lane, "the two halves of the warp hold different copies of a matrix"))
				}
				matrix[places[lane]] = x
			}
			places = places[w.size:]
		}
	}
}

// multiply sets sums to a·bᵀ, two rows and two columns at a time.
func (s *matrixScratch) multiply(l *productLayout) {
	for i := 0; i < l.M; i += 2 {
		a0, a1 := s.a[i*l.K:][:l.K], s.a[(i+1)*l.K:][:l.K]
		upper, lower := s.sums[i*l.N:][:l.N], s.sums[(i+1)*l.N:][:l.N]
		for j := 0; j < l.N; j += 2 {
			b0, b1 := s.b[j*l.K:][:len(a0)], s.b[(j+1)*l.K:][:len(a0)]
			var s00, s01, s10, s11 float64
			for k, x := range a0 {
				s00, s01, s10, s11 = s00+x*b0[k], s01+x*b1[k], s10+a1[k]*b0[k], s11+a1[k]*b1[k]
			}
			upper[j], upper[j+1], lower[j], lower[j+1] = s00, s01, s10, s11
		}
	}
}

// accumulate multiplies the scratch matrices, and adds the accumulators if it is to keep them.
func accumulate(w *warp, l *productLayout, acc, results []slot, keep bool) {
	s := &w.cluster.scratch
	s.multiply(l)
	for i, result := range results {
		out, old, places := w.at(result), w.at(never), l.c[i*w.size:][:w.size]
		if keep {
			old = w.at(acc[i])
		}
		for lane, place := range places {
			switch sum := s.sums[place]; l.C {
			case ir.F32:
				out[lane] = lanewise.SingleBits(float32(sum + float64(lanewise.Single(old[lane]))))
			case ir.I32:
				out[lane] = uint64(uint32(old[lane]) + uint32(int32(sum)))
			default:
				out[lane] = scalar.FromFloat(l.C, sum+scalar.ToFloat(l.C, old[lane]))
			}
		}
	}
}

func warpProduct(c *compiler, p target.Product, args, results []slot) step {
	m, _ := c.target.MatrixOf(p)
	l, words := layoutOf(c, m), len(args)-len(results)
	split, _ := m.Words()
	return func(w *warp) {
		w.converge()
		s := &w.cluster.scratch
		s.prepare(l)
		readFragment(w, l, s.a, l.a, p.A, args[:split])
		readFragment(w, l, s.b, l.b, p.B, args[split:words])
		accumulate(w, l, args[words:], results, true)
	}
}

// groupStep compiles the products of warp groups and their waits.
func groupStep(c *compiler, op *ir.Op, in thread.Intrinsic, args, results []slot) step {
	switch in.Code {
	case thread.Descriptor:
		bits := in.DescriptorBits()
		return func(w *warp) {
			lanewise.Each(w.at(results[0]), w.at(args[0]), w.at(args[0]), func(addr, _ uint64) uint64 { return addr>>4&0x3FFF | bits })
		}
	case thread.GroupMMA:
		m, _ := c.target.GroupMatrix(in.Product.A, in.Product.B, in.Product.N)
		l := layoutOf(c, m)
		if c.kernel.Warps < l.warps {
			c.fail("the program has too few warps for a warp group")
		}
		return func(w *warp) { groupProduct(w, in, l, args, results) }
	}
	pass := c.assign(results, op.Args)
	return func(w *warp) {
		w.converge()
		pass(w)
		switch in.Code {
		case thread.GroupFence:
			w.groupFenced = true
		case thread.GroupCommit:
			w.products.commit()
		default:
			w.products.wait(w, in.Count)
		}
	}
}

func groupProduct(w *warp, in thread.Intrinsic, l *productLayout, args, results []slot) {
	w.converge()
	if !w.groupFenced {
		panic(w.fault(0, "no group fence comes before the warp's first product"))
	}
	e, s, split := w.newEvent(groupRead, w.active), &w.cluster.scratch, len(args)-len(results)
	w.products.start(e)
	s.prepare(l)
	if a := args[2:split]; len(a) == 1 {
		fetch(w, e, s.a, a[0], l.A, w.index%l.warps*l.M, l.K, in.Has(thread.TransposedA))
	} else {
		readFragment(w, l, s.a, l.a, l.A, a)
	}
	fetch(w, e, s.b, args[1], l.B, 0, l.K, in.Has(thread.TransposedB))
	accumulate(w, l, args[split:], results, w.uniform(args[0], w.active, "whether to accumulate") != 0)
	for _, result := range results {
		w.awaited[result] = e
	}
}

// fetch fills a scratch matrix with the rows, from first on, of the operand that a descriptor describes.
func fetch(w *warp, e *event, matrix []float64, descriptor slot, kind ir.Kind, first, depth int, transposed bool) {
	const fields = 0xC0003FFF3FFF3FFF
	bits := w.uniform(descriptor, w.active, "a descriptor")
	if bits&^fields != 0 {
		panic(w.fault(0, "the descriptor %#x has bits set outside its fields", bits))
	}
	field := func(shift int) int { return int(bits>>shift&0x3FFF) << 4 }
	start, leading, stride, swizzle := field(0), field(16), field(32), [...]int{0, 128, 64, 32}[bits>>62]
	size, rows := kind.Bytes(), len(matrix)/depth
	read := func(offset, place, step int) {
		data := w.read(w.program, e, wholeWarp, thread.Swizzled(start+offset, swizzle), chunk)
		for ; len(data) > 0; data, place = data[size:], place+step {
			matrix[place] = operandValue(kind, decode(data, size))
		}
	}
	// With no swizzle, rows are one chunk wide and the two offsets swap their roles in the transposed form.
	width, across, down := swizzle, leading, stride
	if swizzle == 0 {
		width = chunk
		if transposed {
			across, down = stride, leading
		}
	}
	if transposed {
		for k := range depth {
			for i := 0; i < rows; i += chunk / size {
				bytes := (first + i) * size
				read(bytes/width*across+bytes%width+k/8*down+k%8*width, i*depth+k, depth)
			}
		}
		return
	}
	for i := range rows {
		for bytes := 0; bytes < depth*size; bytes += chunk {
			row := first + i
			read(row/8*down+row%8*width+bytes/width*across+bytes%width, i*depth+bytes/size, 1)
		}
	}
}
