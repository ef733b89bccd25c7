package safety

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// buffer is the addresses from start up to end.
type buffer struct{ start, end *ir.Value }

func addBuffer(f *ir.Func, pointer *ir.Value) buffer {
	return buffer{f.AddParam(pointer.Name+"_start", long), f.AddParam(pointer.Name+"_end", long)}
}

// spellOutViews puts the pointers and the mask of each view access that needs a check before it. They are dead code
// unless the check stays.
func (k *kernel) spellOutViews() {
	k.views = map[*ir.Op]*check{}
	ir.Rewrite(k.f, func(r *ir.Rewriter, op *ir.Op) {
		if op.IsViewAccess() && !k.viewStaysInTensor(op.ViewAccess()) {
			c := &check{op: op}
			c.pointer, c.mask = r.Pointers(op.ViewAccess())
			k.views[op] = c
		}
	})
}

// accessCheck returns the check that an access needs, or nil.
func (k *kernel) accessCheck(op *ir.Op) *check {
	c := k.views[op]
	if !op.IsViewAccess() && !k.staysInTensor(op.Args[0], op.Mask()) {
		c = &check{op: op, pointer: op.Args[0], mask: op.Mask()}
	}
	if c == nil || k.Rules != Strict && slices.Equal(k.origins[c.pointer], []*ir.Value{nil}) {
		return nil
	}
	return c
}

// checkWriter adds the checks of accesses that no launch has proved.
type checkWriter struct {
	*kernel
	*ir.Builder
	open    map[*ir.Op]*check
	params  []*ir.Value // that have buffers
	buffers map[*ir.Value]buffer
	stops   bool // whether a failure ends the program

	tagger    tagger
	shortcuts map[*check]*ir.Value // scalars that hold if a check cannot fail
}

func (w *checkWriter) needs(param *ir.Value) bool {
	for _, c := range w.open {
		if from := w.origins[c.pointer]; slices.Contains(from, param) || w.Rules == Strict && slices.Contains(from, nil) {
			return true
		}
	}
	return false
}

// reports says whether an access outside its buffer is a failure.
func (w *checkWriter) reports(c *check) bool { return w.Rules != Confined || !c.op.IsLoad() }

// prepare adds what checks need from elsewhere in the kernel.
func (w *checkWriter) prepare() {
	w.tagger = tagger{w.f, w.origins, map[*ir.Value]*ir.Value{}}
	if w.facts != nil {
		w.addShortcuts()
	}
	if slices.ContainsFunc(w.checks, func(c *check) bool { return w.open[c.op] != nil && w.tagger.mixed(c.pointer) }) {
		w.tagger.block(w.f.Body)
	}
}

// access checks an access, and keeps it from straying.
func (w *checkWriter) access(r *ir.Rewriter, c *check) {
	w.Builder = &r.Builder
	if shortcut := w.shortcuts[c]; shortcut != nil {
		w.allOrNothing(c, shortcut)
		return
	}
	inside := w.inside(c.pointer)
	if w.reports(c) {
		w.report(c, inside)
	}
	if w.Rules == Strict {
		return
	}
	w.narrow(c, inside)
	if w.reports(c) {
		return
	}
	fill := c.op.Fill()
	if bits, known := fill.Const(); !known || bits != 0 {
		c.op.Args[2] = w.Select(c.mask, w.Const(fill.Type, 0), fill)
	}
}

// narrow makes an access one through pointers, and turns off its elements but for those to keep.
func (w *checkWriter) narrow(c *check, keep *ir.Value) {
	op, shape := c.op, c.pointer.Type.Shape
	mask := w.Arith(ir.OpAnd, c.mask, w.Broadcast(keep, shape))
	switch {
	case op.IsLoad():
		op.Code, op.Attr, op.Args = ir.OpLoad, nil, []*ir.Value{c.pointer, mask, w.Broadcast(op.Fill(), shape)}
	case op.Code == ir.OpViewStore:
		op.Code, op.Attr, op.Args = ir.OpStore, nil, []*ir.Value{c.pointer, op.Args[1], mask}
	default:
		op.Args[len(op.Args)-1] = mask
	}
}

// allOrNothing turns off a whole access if any element strays, and so keeps its vectors whole. It looks at the elements
// only if the shortcut fails. The report has an if of its own, since a load can run ahead only of what has no effects.
func (w *checkWriter) allOrNothing(c *check, shortcut *ir.Value) {
	safe := w.If(shortcut, func() []*ir.Value { return []*ir.Value{w.Bool(ir.Shape{}, true)} }, func() []*ir.Value {
		return []*ir.Value{w.ReduceAll(ir.OpAnd, w.Arith(ir.OpOr, w.Not(c.mask), w.inside(c.pointer)))}
	})[0]
	w.If(safe, nil, func() []*ir.Value {
		w.report(c, w.inside(c.pointer))
		return nil
	})
	if !c.op.IsViewAccess() || c.op.ViewAccess().Inside != 0 {
		w.narrow(c, safe)
		return
	}
	a := c.op.ViewAccess()
	sizes := slices.Clone(a.Sizes)
	sizes[0] = w.Select(safe, sizes[0], w.Int(long, 0))
	c.op.Args[0] = w.View(a.Base, sizes, a.Strides, a.Tile)
}

// inside returns which of the pointers p are in their buffers.
func (w *checkWriter) inside(p *ir.Value) *ir.Value {
	address, size := w.Convert(ir.OpBitcast, p, ir.I64), int64(p.Type.Pointee.Bytes())
	if origin := w.origins.only(p); origin != nil {
		return w.inBuffer(address, size, w.buffers[origin])
	}
	ok := w.Bool(address.Type.Shape, false)
	from := func(id int, inside *ir.Value) {
		if tag := w.tagger.tags[p]; tag != nil {
			inside = w.Arith(ir.OpAnd, inside, w.Cmp(ir.Eq, tag, w.Int(tag.Type, int64(id))))
		}
		ok = w.Arith(ir.OpOr, ok, inside)
	}
	for _, origin := range w.origins[p] {
		switch {
		case origin != nil:
			from(origin.ID, w.inBuffer(address, size, w.buffers[origin]))
		case w.Rules == Strict:
			for _, param := range w.params {
				from(-1, w.inBuffer(address, size, w.buffers[param]))
			}
		default:
			from(-1, w.Bool(address.Type.Shape, true))
		}
	}
	return ok
}

func (w *checkWriter) inBuffer(address *ir.Value, size int64, b buffer) *ir.Value {
	limit := w.Arith(ir.OpSub, b.end, w.Int(long, size-1))
	shape := address.Type.Shape
	return w.Arith(ir.OpAnd, w.Cmp(ir.Ge, address, w.Broadcast(b.start, shape)), w.Cmp(ir.Lt, address, w.Broadcast(limit, shape)))
}

// report asserts that each element is off or inside.
func (w *checkWriter) report(c *check, inside *ir.Value) {
	address, off := w.Convert(ir.OpBitcast, c.pointer, ir.I64), w.Not(c.mask)
	action, ok, size := "atomic update of", w.Arith(ir.OpOr, off, inside), int64(c.pointer.Type.Pointee.Bytes())
	if c.op.IsLoad() {
		action = "load from"
	} else if c.op.Code == ir.OpStore || c.op.Code == ir.OpViewStore {
		action = "store to"
	}
	origin := w.origins.only(c.pointer)
	if origin == nil {
		where := "outside its argument's buffer"
		if slices.Contains(w.origins[c.pointer], nil) && w.Rules == Strict {
			where = "in no argument's buffer"
		}
		w.assert(ok, action+" address %#x, which is "+where, address)
		w.aligned(address, off, size, action+" address %#x", address)
		return
	}
	name, b, base := strings.ReplaceAll(origin.Name, "%", "%%"), w.buffers[origin], w.Convert(ir.OpBitcast, origin, ir.I64)
	offset := func(at *ir.Value) *ir.Value { return w.Arith(ir.OpSub, at, w.Broadcast(base, at.Type.Shape)) }
	index := func(at *ir.Value) *ir.Value {
		return w.Broadcast(w.Arith(ir.OpAShr, offset(at), w.Int(at.Type, int64(bits.TrailingZeros64(uint64(size))))), address.Type.Shape)
	}
	w.assert(ok, action+" "+name+"[%d] is outside its buffer, "+name+"[%d:%d]", index(address), index(b.start), index(b.end))
	w.aligned(address, off, size, action+" byte %d of "+name, offset(address))
}

func (w *checkWriter) aligned(address, off *ir.Value, size int64, subject string, place *ir.Value) {
	if size > 1 && w.Rules == Strict {
		ok := w.Cmp(ir.Eq, w.Arith(ir.OpAnd, address, w.Int(address.Type, size-1)), w.Int(address.Type, 0))
		w.assert(w.Arith(ir.OpOr, off, ok), fmt.Sprintf("%s is not aligned to %d bytes", subject, size), place)
	}
}

func (w *checkWriter) assert(ok *ir.Value, format string, values ...*ir.Value) {
	op := expect(w.Builder, ok, format, values...)
	if w.stops {
		op.Flags = 0
	}
}

// expect emits an assertion after whose failure the program may safely go on.
func expect(b *ir.Builder, ok *ir.Value, format string, values ...*ir.Value) *ir.Op {
	op := &ir.Op{Code: ir.OpAssert, Flags: ir.Continues, Attr: ir.Text(format), Args: append([]*ir.Value{ok}, values...)}
	b.Emit(op)
	return op
}
