package lower

import (
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// emitter builds thread IR. Tiles of indices and addresses are worked out where they are first wanted, so it moves what
// an innermost loop need not repeat to just before that loop. Outer loops repeat it, which saves registers.
type emitter struct {
	*thread.Builder
	tid *ir.Value // the thread's number among those that share tiles

	open      []*ir.Block // from the function's body to the current block
	before    *ir.Block   // the block round the innermost loop being built, or nil
	loopStart int         // the first ID of a value made since that loop began
	hoisted   map[*ir.Value]bool
}

func newEmitter(f *ir.Func) *emitter {
	e := &emitter{Builder: thread.NewBuilder(f), open: []*ir.Block{f.Body}, hoisted: map[*ir.Value]bool{}}
	e.Simplify = e.hoist
	return e
}

func (e *emitter) hoist(op *ir.Op) []*ir.Value {
	if e.before == nil || len(op.Blocks) > 0 || op.Effects() != 0 {
		return nil
	}
	for _, arg := range op.Args {
		if arg.ID >= e.loopStart && !e.hoisted[arg] {
			return nil
		}
	}
	for _, v := range op.Results {
		e.hoisted[v] = true
	}
	e.before.Ops = append(e.before.Ops, op)
	return op.Results
}

// innermost runs emit, which builds a loop that has no loops of the kernel's own inside.
func (e *emitter) innermost(emit func()) {
	if e.before != nil {
		emit()
		return
	}
	e.before, e.loopStart = e.Block, e.Func.NumValues()
	emit()
	e.before = nil
	clear(e.hoisted)
}

// inside runs emit with the current block counted as open.
func (e *emitter) inside(emit func() []*ir.Value) []*ir.Value {
	e.open = append(e.open, e.Block)
	defer func() { e.open = e.open[:len(e.open)-1] }()
	return emit()
}

// at runs emit at the end of an open block, which is just before the op whose inside is being built.
func (e *emitter) at(block *ir.Block, emit func()) {
	depth := slices.Index(e.open, block)
	open, current, before := e.open, e.Block, e.before
	first := len(block.Ops)
	if e.open, e.Block = open[:depth+1:depth+1], block; depth <= slices.Index(open, before) {
		e.before = nil
	}
	emit()
	if e.before != before {
		for _, op := range block.Ops[first:] {
			for _, v := range op.Results {
				e.hoisted[v] = true
			}
		}
	}
	e.open, e.Block, e.before = open, current, before
}

func (e *emitter) isOpen(block *ir.Block) bool { return slices.Contains(e.open, block) }

func (e *emitter) zero(t ir.Type) *ir.Value { return e.Const(t.Element(), 0) }

func (e *emitter) with(code ir.Code, x *ir.Value, n int) *ir.Value {
	return e.Arith(code, x, e.Int(x.Type, int64(n)))
}

func (e *emitter) plus(x *ir.Value, n int) *ir.Value {
	if n == 0 {
		return x
	}
	return e.with(ir.OpAdd, x, n)
}

func (e *emitter) compare(pred ir.Pred, x *ir.Value, n int) *ir.Value {
	return e.Cmp(pred, x, e.Int(x.Type, int64(n)))
}

// both returns the conjunction of conditions, among which nil is true, as it is in the result.
func (e *emitter) both(conditions ...*ir.Value) (all *ir.Value) {
	for _, c := range conditions {
		switch {
		case c == nil || c.IsTrue():
		case all == nil:
			all = c
		default:
			all = e.Arith(ir.OpAnd, all, c)
		}
	}
	return all
}

// pick is Select under a condition that may be nil.
func (e *emitter) pick(condition, x, otherwise *ir.Value) *ir.Value {
	if condition == nil || x == otherwise {
		return x
	}
	return e.Select(condition, x, otherwise)
}

// when runs emit under a condition that may be nil.
func (e *emitter) when(condition *ir.Value, emit func()) {
	if condition == nil {
		emit()
		return
	}
	e.If(condition, func() []*ir.Value { return e.inside(func() []*ir.Value { emit(); return nil }) }, nil)
}

// threadIs returns whether the masked bits of the thread's number are as wanted, or nil if none is masked.
func (e *emitter) threadIs(mask, want int) *ir.Value {
	if mask == 0 {
		return nil
	}
	return e.compare(ir.Eq, e.with(ir.OpAnd, e.tid, mask), want)
}

// linear returns the XOR of images[i] over the set bits i of x. Bits that move equally far move together.
func (e *emitter) linear(x *ir.Value, images []int) *ir.Value {
	const width = 32
	var byShift [2 * width]int
	for i, image := range images {
		for rest := uint(image); rest != 0; rest &= rest - 1 {
			byShift[width+bits.TrailingZeros(rest)-i] |= 1 << i
		}
	}
	var sum *ir.Value
	for i, mask := range byShift {
		if mask == 0 {
			continue
		}
		term := e.with(ir.OpAnd, x, mask)
		if i > width {
			term = e.with(ir.OpShl, term, i-width)
		} else if i < width {
			term = e.with(ir.OpLShr, term, width-i)
		}
		if sum != nil {
			term = e.Arith(ir.OpXor, sum, term)
		}
		sum = term
	}
	if sum == nil {
		return e.I32(0)
	}
	return sum
}

// threadPart returns the number that the thread's bits make among the listed bits of an index.
func (e *emitter) threadPart(in layout.Layout, list []int) *ir.Value {
	images := in.Threads()
	for i, bit := range images {
		images[i] = 0
		if place := slices.Index(list, bit); place >= 0 {
			images[i] = 1 << place
		}
	}
	return e.linear(e.tid, images)
}

// storable returns the kind as which elements of type t travel through memory.
func storable(t ir.Type) ir.Kind {
	switch t.Elem {
	case ir.I1:
		return ir.I8
	case ir.Ptr:
		return ir.I64
	}
	return t.Elem
}

// toWords packs neighbouring elements into at most four values for one access.
func (e *emitter) toWords(elements []*ir.Value) []*ir.Value {
	k, words := storable(elements[0].Type), slices.Clone(elements)
	for i, x := range words {
		if x.Type.Elem == ir.I1 {
			x = e.Convert(ir.OpZExt, x, k)
		}
		words[i] = e.Cast(x, ir.Scalar(k))
	}
	if k.Bytes() >= 4 || len(words) == 1 {
		return words
	}
	var packed []*ir.Value
	for part := range slices.Chunk(words, 4/k.Bytes()) {
		packed = append(packed, e.Pack(part...))
	}
	return packed
}

// wordsFor returns the kind and number of the values that toWords makes of n elements.
func wordsFor(t ir.Type, n int) (ir.Kind, int) {
	k := storable(t)
	if k.Bytes() >= 4 || n == 1 {
		return k, n
	}
	return ir.IntKind(min(n*k.Bits(), 32)), max(n*k.Bytes()/4, 1)
}

// fromWords is the reverse of toWords.
func (e *emitter) fromWords(words []*ir.Value, t ir.Type) (elements []*ir.Value) {
	for _, word := range words {
		elements = append(elements, e.Unpack(word, storable(t))...)
	}
	for i, x := range elements {
		if t.Elem == ir.I1 {
			elements[i] = e.compare(ir.Ne, e.Convert(ir.OpZExt, x, ir.I32), 0)
		} else {
			elements[i] = e.Cast(x, t.Element())
		}
	}
	return elements
}

// shuffle is Shuffle for masks too.
func (e *emitter) shuffle(code thread.Code, x, n *ir.Value) *ir.Value {
	if x.Type.Elem == ir.I1 {
		return e.compare(ir.Ne, e.Shuffle(code, e.Convert(ir.OpZExt, x, ir.I32), n), 0)
	}
	return e.Shuffle(code, x, n)
}
