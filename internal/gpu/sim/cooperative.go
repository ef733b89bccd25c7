package sim

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/sim/lanewise"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// opaque is a cooperative matrix, in row-major order. Its handle is its place in its warp's list, plus one.
type opaque struct {
	role     int
	elements []uint32
}

func newOpaque(w *warp, handle slot, role int, elements []uint32) {
	w.opaques = append(w.opaques, opaque{role, elements})
	fill(w.at(handle), uint64(len(w.opaques)))
}

func elementsOf(w *warp, handle slot, role int) []uint32 {
	i := w.uniform(handle, w.active, "a cooperative matrix") - 1
	if i >= uint64(len(w.opaques)) || w.opaques[i].role != role {
		panic(w.fault(0, "an operand is no cooperative matrix of its role"))
	}
	return w.opaques[i].elements
}

func cooperativeStep(c *compiler, in thread.Intrinsic, args, results []slot) step {
	m := in.Opaque()
	c.accessesShared(m.Alignment())
	return func(w *warp) {
		w.converge()
		switch in.Code {
		case thread.CooperativeFill:
			x := uint32(w.uniform(args[0], w.active, "the element of a matrix"))
			newOpaque(w, results[0], thread.RoleC, slices.Repeat([]uint32{x}, m.Rows*m.Cols))
		case thread.CooperativeMMA:
			newOpaque(w, results[0], thread.RoleC, multiplyOpaque(w, in, args))
		case thread.CooperativeLoad:
			elements, e := make([]uint32, m.Rows*m.Cols), w.newRead(matrixRead, w.active)
			eachPiece(w, in, args[0], func(addr, first, step int) {
				for data := range slices.Chunk(w.read(w.program, e, wholeWarp, addr, m.Alignment()), m.Kind.Bytes()) {
					elements[first], first = uint32(decode(data, len(data))), first+step
				}
			})
			newOpaque(w, results[0], in.Role(), elements)
		default:
			elements, e, piece := elementsOf(w, args[1], thread.RoleC), w.newWrite(w.active), make([]byte, m.Alignment())
			eachPiece(w, in, args[0], func(addr, first, step int) {
				for data := range slices.Chunk(piece, m.Kind.Bytes()) {
					encode(data, len(data), uint64(elements[first]))
					first += step
				}
				w.write(w.program, e, wholeWarp, addr, piece)
			})
		}
	}
}

// eachPiece visits the aligned pieces of a matrix in shared memory, with the place of a piece's first element and the
// step to its next.
func eachPiece(w *warp, in thread.Intrinsic, address slot, visit func(addr, first, step int)) {
	m, start := in.Opaque(), int(w.uniform(address, w.active, "the address of a matrix"))
	down, along := m.Cols, 1
	if in.Has(thread.Transposed) {
		down, along = along, down
	}
	for line := range m.Lines {
		for offset := 0; offset < m.Run; offset += m.Alignment() {
			visit(start+line*in.Stride+offset, line*down+offset/m.Kind.Bytes()*along, along)
		}
	}
}

func multiplyOpaque(w *warp, in thread.Intrinsic, args []slot) []uint32 {
	p, s := in.Product, &w.cluster.scratch
	l := &productLayout{Product: p}
	s.prepare(l)
	for i, x := range elementsOf(w, args[0], thread.RoleA) {
		s.a[i] = operandValue(p.A, uint64(x))
	}
	for i, x := range elementsOf(w, args[1], thread.RoleB) {
		s.b[i%p.N*p.K+i/p.N] = operandValue(p.B, uint64(x))
	}
	s.multiply(l)
	sums := slices.Clone(elementsOf(w, args[2], thread.RoleC))
	for i, sum := range s.sums {
		if p.C == ir.I32 {
			sums[i] += uint32(int32(sum))
		} else {
			sums[i] = uint32(lanewise.SingleBits(float32(sum + float64(lanewise.Single(uint64(sums[i]))))))
		}
	}
	return sums
}
