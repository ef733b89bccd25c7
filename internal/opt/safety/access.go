package safety

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/internal/opt/safety/prove"
)

var long = ir.Scalar(ir.I64)

// maxOps bounds how many ops the check of one access moves or repeats.
const maxOps = 400

// spellOutViews puts the pointers and the mask of each view access that needs a check before it. They are dead code
// unless the check stays.
func (k *kernel) spellOutViews() {
	k.views = map[*ir.Op]prove.Obligation{}
	ir.Rewrite(k.f, func(r *ir.Rewriter, op *ir.Op) {
		if op.IsViewAccess() && !k.Tensors.ContainView(op.ViewAccess()) {
			pointer, mask := r.Pointers(op.ViewAccess())
			k.views[op] = prove.Obligation{Op: op, Pointer: pointer, Mask: mask}
		}
	})
}

// accessObligation returns what must be proved of an access, if it needs a check.
func (k *kernel) accessObligation(op *ir.Op) (_ prove.Obligation, ok bool) {
	o, ok := k.views[op]
	if !op.IsViewAccess() && !k.Tensors.Contain(k.known, op.Args[0], op.Mask()) {
		o, ok = prove.Obligation{Op: op, Pointer: op.Args[0], Mask: op.Mask()}, true
	}
	o.Origin = k.origins.Only(o.Pointer)
	fromInteger := slices.Equal(k.origins[o.Pointer], []*ir.Value{nil})
	return o, ok && (k.Rules == Strict || !fromInteger)
}

// checkWriter adds the checks of accesses that no launch has proved.
type checkWriter struct {
	*kernel
	*ir.Builder
	open    map[*ir.Op]*check
	params  []*ir.Value // that have buffers
	buffers map[*ir.Value]prove.Buffer
	stops   bool // whether a failure ends the program

	tags      map[*ir.Value]*ir.Value // which origin a pointer has, of several
	shortcuts map[*check]*ir.Value    // scalars that hold if a check cannot fail
}

func (w *checkWriter) needs(param *ir.Value) bool {
	for _, c := range w.open {
		if from := w.origins[c.Pointer]; slices.Contains(from, param) || w.Rules == Strict && !w.Lenient && slices.Contains(from, nil) {
			return true
		}
	}
	return false
}

// grantProved takes for granted the likely conditions that the launch has proved, and no others.
func (w *checkWriter) grantProved() {
	w.known.ForgetGranted()
	for _, c := range w.checks {
		if c.Op.Has(ir.Likely) && w.open[c.Op] == nil {
			w.known.TakeForGranted(c.Op.Result())
		}
	}
}

// reports says whether an access outside its buffer is a failure.
func (w *checkWriter) reports(c *check) bool { return w.Rules != Confined || !c.Op.IsLoad() }

// prepare adds what checks need from elsewhere in the kernel.
func (w *checkWriter) prepare() {
	if w.addIndices() && w.known.Facts != nil { // proofs must know the new values
		w.known.Analyze()
		w.grantProved()
	}
	if w.known.Facts != nil {
		w.addShortcuts()
	}
	if slices.ContainsFunc(w.checks, func(c *check) bool { return w.open[c.Op] != nil && w.isTagged(c) }) {
		w.tags = w.origins.AddTags(w.f)
	}
	if len(w.shortcuts) > 0 {
		opt.CarryOffsets(w.f, nil) // so that pieces of a pointer that moves can be worked out
	}
}

// isTagged reports whether the pointer of a check has several origins, and so needs a tag that says which.
func (w *checkWriter) isTagged(c *check) bool { return len(w.origins[c.Pointer]) > 1 }

// addShortcuts gives each check of a tile, if it can, a scalar that holds if the tile is inside its buffer.
func (w *checkWriter) addShortcuts() {
	w.shortcuts = map[*check]*ir.Value{}
	program := prove.NewProgram(w.known)
	for _, c := range w.checks {
		if w.open[c.Op] == nil || c.Origin == nil || !w.reports(c) || c.Pointer.Type.IsScalar() {
			continue
		}
		if inside := program.Inside(&c.Obligation, w.buffers[c.Origin]); inside != nil {
			w.shortcuts[c] = inside
		}
	}
	program.Insert()
}

// access checks an access, and keeps it from straying.
func (w *checkWriter) access(r *ir.Rewriter, c *check) {
	w.Builder = &r.Builder
	if shortcut := w.shortcuts[c]; shortcut != nil {
		safe := w.report(c, shortcut)
		sinkAddresses(w.Block, c.Pointer)
		w.keepIf(c, safe) // turning off the whole access keeps its vectors whole
		return
	}
	inside := w.inside(c, whole)
	if !w.reports(c) {
		w.narrow(c, inside)
		fill := c.Op.Fill()
		if bits, known := fill.Const(); !known || bits != 0 {
			c.Op.Args[2] = w.Select(c.Mask, w.Const(fill.Type, 0), fill)
		}
		return
	}
	w.report(c, w.ReduceAll(ir.OpAnd, w.Arith(ir.OpOr, w.Not(c.Mask), inside)))
	if w.Rules == Strict {
		w.checkAlignment(c)
	} else {
		w.narrow(c, inside)
	}
}

// sinkAddresses moves the arithmetic on tiles that leads to some pointers to the end of a block, as far as nothing else
// there needs it. It then takes no registers during their check.
func sinkAddresses(block *ir.Block, pointers *ir.Value) {
	recent := block.Ops[max(len(block.Ops)-maxOps, 0):]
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
	op, shape := c.Op, c.Pointer.Type.Shape
	mask := w.Arith(ir.OpAnd, c.Mask, w.Broadcast(keep, shape))
	switch {
	case op.IsLoad():
		op.Code, op.Attr, op.Args = ir.OpLoad, nil, []*ir.Value{c.Pointer, mask, w.Broadcast(op.Fill(), shape)}
	case op.Code == ir.OpViewStore:
		op.Code, op.Attr, op.Args = ir.OpStore, nil, []*ir.Value{c.Pointer, op.Args[1], mask}
	default:
		op.Args[len(op.Args)-1] = mask
	}
}

// keepIf turns off an access unless a scalar holds.
func (w *checkWriter) keepIf(c *check, safe *ir.Value) {
	if !c.Op.IsViewAccess() || c.Op.ViewAccess().Inside != 0 {
		w.narrow(c, safe)
		return
	}
	a := c.Op.ViewAccess()
	sizes := slices.Clone(a.Sizes)
	sizes[0] = w.Select(safe, sizes[0], w.Int(long, 0))
	c.Op.Args[0] = w.View(a.Base, sizes, a.Strides, a.Tile)
}

// part gives some elements of a tile that has the shape of an access.
type part func(tile *ir.Value) *ir.Value

func whole(tile *ir.Value) *ir.Value { return tile }

// inside returns which pointers in a part of an access are in their buffers.
func (w *checkWriter) inside(c *check, of part) *ir.Value {
	inside := w.inBuffers(w.Convert(ir.OpBitcast, of(c.Pointer), ir.I64), c.Pointer)
	if c.Index == nil {
		return inside
	}
	return w.Arith(ir.OpAnd, inside, w.unwrapped(of(c.Index)))
}

const nullPage = 4096

func (w *checkWriter) inBuffers(address, p *ir.Value) *ir.Value {
	size := int64(p.Type.Pointee.Bytes())
	if origin := w.origins.Only(p); origin != nil {
		return w.inBuffer(address, size, w.buffers[origin])
	}
	ok := w.Bool(address.Type.Shape, false)
	from := func(id int, inside *ir.Value) {
		if tag := w.tags[p]; tag != nil {
			inside = w.Arith(ir.OpAnd, inside, w.Cmp(ir.Eq, tag, w.Int(tag.Type, int64(id))))
		}
		ok = w.Arith(ir.OpOr, ok, inside)
	}
	for _, origin := range w.origins[p] {
		switch {
		case origin != nil:
			from(origin.ID, w.inBuffer(address, size, w.buffers[origin]))
		case w.Rules == Strict && w.Lenient: // Triton's tables of pointers lead to tensors that are no arguments
			from(-1, w.Cmp(ir.Ge, address, w.Int(address.Type, nullPage)))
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

func (w *checkWriter) inBuffer(address *ir.Value, size int64, b prove.Buffer) *ir.Value {
	limit := w.Arith(ir.OpSub, b.End, w.Int(long, size-1))
	shape := address.Type.Shape
	return w.Arith(ir.OpAnd, w.Cmp(ir.Ge, address, w.Broadcast(b.Start, shape)), w.Cmp(ir.Lt, address, w.Broadcast(limit, shape)))
}
