package safety

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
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

// grantProved takes for granted the likely conditions that the launch has proved, and no others.
func (w *checkWriter) grantProved() {
	clear(w.same)
	for _, c := range w.checks {
		if isLikely(c.op) && w.open[c.op] == nil {
			w.takeForGranted(c.op.Result())
		}
	}
}

// reports says whether an access outside its buffer is a failure.
func (w *checkWriter) reports(c *check) bool { return w.Rules != Confined || !c.op.IsLoad() }

// prepare adds what checks need from elsewhere in the kernel.
func (w *checkWriter) prepare() {
	if w.addIndices() && w.facts != nil { // proofs must know the new values
		w.facts = analysis.Analyze(w.f)
		w.noteLoops()
		w.grantProved()
	}
	w.tagger = originTagger(w.f, w.origins)
	if w.facts != nil {
		w.addShortcuts()
	}
	if slices.ContainsFunc(w.checks, func(c *check) bool { return w.open[c.op] != nil && w.tagger.follows(c.pointer) }) {
		w.tagger.block(w.f.Body)
	}
	if len(w.shortcuts) > 0 {
		opt.CarryOffsets(w.f, nil) // so that pieces of a pointer that moves can be worked out
	}
}

// access checks an access, and keeps it from straying.
func (w *checkWriter) access(r *ir.Rewriter, c *check) {
	w.Builder = &r.Builder
	if shortcut := w.shortcuts[c]; shortcut != nil {
		safe := w.report(c, shortcut)
		sinkAddresses(w.Block, c.pointer)
		w.keepIf(c, safe) // turning off the whole access keeps its vectors whole
		return
	}
	inside := w.inside(c, whole)
	if !w.reports(c) {
		w.narrow(c, inside)
		fill := c.op.Fill()
		if bits, known := fill.Const(); !known || bits != 0 {
			c.op.Args[2] = w.Select(c.mask, w.Const(fill.Type, 0), fill)
		}
		return
	}
	w.report(c, w.ReduceAll(ir.OpAnd, w.Arith(ir.OpOr, w.Not(c.mask), inside)))
	if w.Rules == Strict {
		w.checkAlignment(c)
	} else {
		w.narrow(c, inside)
	}
}

// sinkAddresses moves the arithmetic on tiles that leads to some pointers to the end of a block, as far as nothing else
// there needs it. It then takes no registers during their check.
func sinkAddresses(block *ir.Block, pointers *ir.Value) {
	recent := block.Ops[max(len(block.Ops)-maxElements, 0):]
	wanted, pinned := map[*ir.Value]bool{pointers: true}, map[*ir.Value]bool{}
	var stay, sink []*ir.Op
	for _, op := range slices.Backward(recent) {
		movable := len(op.Results) == 1 && len(op.Blocks) == 0 && op.Effects() == 0 && op.Result().Type.IsTile()
		used := pinned
		if movable && wanted[op.Result()] && !pinned[op.Result()] {
			sink, used = append(sink, op), wanted
		} else {
			stay = append(stay, op)
		}
		for _, v := range op.Inputs() {
			used[v] = true
		}
	}
	order := append(sink, stay...)
	slices.Reverse(order)
	copy(recent, order)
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

// keepIf turns off an access unless a scalar holds.
func (w *checkWriter) keepIf(c *check, safe *ir.Value) {
	if !c.op.IsViewAccess() || c.op.ViewAccess().Inside != 0 {
		w.narrow(c, safe)
		return
	}
	a := c.op.ViewAccess()
	sizes := slices.Clone(a.Sizes)
	sizes[0] = w.Select(safe, sizes[0], w.Int(long, 0))
	c.op.Args[0] = w.View(a.Base, sizes, a.Strides, a.Tile)
}

// part gives some elements of a tile that has the shape of an access.
type part func(tile *ir.Value) *ir.Value

func whole(tile *ir.Value) *ir.Value { return tile }

// inside returns which pointers in a part of an access are in their buffers.
func (w *checkWriter) inside(c *check, of part) *ir.Value {
	inside := w.inBuffers(w.Convert(ir.OpBitcast, of(c.pointer), ir.I64), c.pointer)
	if c.index == nil {
		return inside
	}
	return w.Arith(ir.OpAnd, inside, w.unwrapped(of(c.index)))
}

func (w *checkWriter) inBuffers(address, p *ir.Value) *ir.Value {
	size := int64(p.Type.Pointee.Bytes())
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
