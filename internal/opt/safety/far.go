package safety

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// An address wraps long before an index does: 1<<62 elements of 4 bytes after p is p again. So where a pointer may get
// that far, the kernel keeps its index too, and the check goes by that.

// addIndices gives an index to each open check whose address may wrap, and reports whether there are any.
func (w *checkWriter) addIndices() bool {
	var accesses []*check
	for _, c := range w.open {
		if c.Pointer != nil {
			accesses = append(accesses, c)
		}
	}
	if w.Rules < Default || len(accesses) == 0 {
		return false
	}
	m := moves{w.kernel, w.known.Facts, map[*ir.Value]float64{}}
	if m.facts == nil {
		m.facts = analysis.Analyze(w.f)
	}
	m.measure(w.f.Body, 1)
	isFar := func(origin *ir.Value) bool { return origin != nil && m.bytes[origin] >= 1<<63 }
	accesses = slices.DeleteFunc(accesses, func(c *check) bool { return !slices.ContainsFunc(w.origins[c.Pointer], isFar) })
	if len(accesses) == 0 {
		return false
	}

	var followed []*ir.Value
	for _, c := range accesses {
		followed = append(followed, w.origins[c.Pointer]...)
	}
	indices := w.origins.AddIndices(w.f, followed)
	for _, c := range accesses {
		c.Index = indices[c.Pointer]
	}
	return true
}

// moves bounds how far pointers get from each parameter.
type moves struct {
	*kernel
	facts *analysis.Facts
	bytes map[*ir.Value]float64
}

// measure adds the moves in a block, of which a pointer may go through each so many times.
func (m moves) measure(block *ir.Block, times float64) {
	for _, op := range block.Ops {
		if op.Code == ir.OpAddPtr {
			offset := m.facts.Range(op.Args[1])
			for _, origin := range m.origins[op.Result()] {
				m.bytes[origin] += times * max(-float64(offset.Min), float64(offset.Max)) * float64(op.Result().Type.Pointee.Bytes())
			}
		}
		for _, inner := range op.Blocks {
			m.measure(inner, times*m.rounds(op))
		}
	}
}

// rounds bounds how often a pointer goes round through op's blocks.
func (m moves) rounds(op *ir.Op) float64 {
	carried := op.Blocks[0].Params
	i := slices.IndexFunc(carried, func(v *ir.Value) bool { return v.Type.Elem == ir.Ptr })
	if i < 0 || m.known.IsGranted(carried[i]) {
		return 1
	}
	if op.Code != ir.OpFor {
		return math.MaxInt64
	}
	within := func(v *ir.Value) analysis.Interval { return m.facts.Range(m.known.Earliest(v)) }
	length := float64(within(op.To()).Max) - float64(within(op.From()).Min)
	return 1 + max(length, 0)/float64(max(within(op.Step()).Min, 1))
}

// unwrapped returns which indices are so small that their addresses cannot have wrapped.
func (w *checkWriter) unwrapped(index *ir.Value) *ir.Value {
	const limit = 1 << 59
	return w.Cmp(ir.ULt, w.Arith(ir.OpAdd, index, w.Int(index.Type, limit)), w.Int(index.Type, 2*limit))
}
