package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// passage is the way of an accumulator between registers and cooperative matrices, which leads through shared memory.
// A dot only marks it, so that [lowering.openPassages] can first drop the trips that undo each other.
type passage struct {
	product target.Product
	*fragments
}

// fragments is a layout whose first few register bits, with the lanes, count through one matrix row by row.
type fragments struct {
	layout.Layout
	shape layout.Shape
	own   int
}

// trip is the Attr of an op that takes the registers which are not padding and gives the matrices, or the reverse.
type trip struct {
	passage
	enters bool
}

func (trip) String() string      { return "trip" }
func (trip) Effects() ir.Effects { return ir.Reads }
func (trip) Check(*ir.Op) error  { return nil }

// indices returns the index of each register that is not padding, out of every 2^skip.
func (f *fragments) indices(skip int) (indices []int) {
	for reg := 0; reg < f.Len(); reg += 1 << skip {
		if f.shape.Holds(f.Index(reg)) {
			indices = append(indices, f.Index(reg))
		}
	}
	return indices
}

// firsts returns the index at which each matrix starts.
func (f *fragments) firsts() []int { return f.indices(f.own) }

func (f *fragments) real(t tile) (regs []*ir.Value) {
	for _, index := range f.indices(0) {
		regs = append(regs, t.at(index))
	}
	return regs
}

// tile is the reverse of real.
func (x passage) tile(l *lowering, regs []*ir.Value) tile {
	next := -1
	return l.fillShape(x.shape, ir.Scalar(x.product.C), x.Layout, func(int) *ir.Value { next++; return regs[next] })
}

func (x passage) enter(b *ir.Builder, regs []*ir.Value) []*ir.Value {
	if back := x.source(regs); back != nil {
		return back.Args
	}
	return x.emit(b, true, regs, ir.I64, len(x.firsts()))
}

func (x passage) leave(b *ir.Builder, matrices []*ir.Value) []*ir.Value {
	return x.emit(b, false, matrices, x.product.C, len(x.indices(0)))
}

func (x passage) emit(b *ir.Builder, enters bool, args []*ir.Value, k ir.Kind, n int) []*ir.Value {
	return b.Emit(&ir.Op{Code: ir.OpIntrinsic, Attr: trip{x, enters}, Args: slices.Clone(args)}, slices.Repeat([]ir.Type{ir.Scalar(k)}, n)...)
}

// source returns the trip by which just these registers left matrices like x's, if there is one.
func (x passage) source(regs []*ir.Value) *ir.Op {
	op := regs[0].Def
	if op == nil || !slices.Equal(op.Results, regs) {
		return nil
	}
	t, ok := op.Attr.(trip)
	if ok && !t.enters && t.product == x.product && t.Equal(x.Layout) && slices.Equal(t.shape, x.shape) {
		return op
	}
	return nil
}

// openPassages makes loops carry the matrices that they only add to, and then emits the trips that are still needed.
func (l *lowering) openPassages() {
	ir.Rewrite(l.Func, func(r *ir.Rewriter, op *ir.Op) {
		if t, ok := op.Attr.(trip); ok && t.enters && t.source(op.Args) != nil {
			r.Replace(op, t.source(op.Args).Args...)
		} else if op.Code == ir.OpFor {
			carryMatrices(r, op)
		}
	})
	uses := l.Func.UseCounts()
	ir.Rewrite(l.Func, func(r *ir.Rewriter, op *ir.Op) {
		t, ok := op.Attr.(trip)
		switch l.Block, l.Pos = r.Block, op.Pos; {
		case !ok:
		case t.enters:
			r.Replace(op, l.toMatrices(t.passage, op.Args)...)
		case slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return uses[v.ID] > 0 }):
			r.Replace(op, l.fromMatrices(t.passage, op.Args)...)
		default:
			r.Replace(op, op.Results...)
		}
	})
}

// carryMatrices moves out of a loop each pair of trips that starts at its carried values and ends at its yields.
func carryMatrices(r *ir.Rewriter, loop *ir.Op) {
	body, results := loop.Blocks[0], slices.Clone(loop.Results)
	args, types := slices.Clone(loop.Args), ir.TypesOf(results)
	type moved struct {
		passage
		place, count int // among the carried values
	}
	var moves []moved
	// Going backwards keeps the places that are yet to be looked at.
	for place := len(results) - 1; place >= 0; place-- {
		entry := soleEntry(body, body.Params[1+place:])
		if entry == nil {
			continue
		}
		x, end := entry.Attr.(trip).passage, place+len(entry.Args)
		exit := x.source(body.Yields[place:end])
		if exit == nil {
			continue
		}
		for _, matrix := range entry.Results {
			matrix.Def = nil
		}
		body.Ops = slices.DeleteFunc(body.Ops, func(op *ir.Op) bool { return op == entry })
		body.Params = slices.Replace(body.Params, 1+place, 1+end, entry.Results...)
		body.Yields = slices.Replace(body.Yields, place, end, exit.Args...)
		args = slices.Replace(args, 3+place, 3+end, x.enter(&r.Builder, args[3+place:3+end])...)
		types = slices.Replace(types, place, end, ir.TypesOf(entry.Results)...)
		moves = append(moves, moved{x, place, len(entry.Results)})
	}
	if len(moves) == 0 {
		return
	}
	results = slices.Clone(r.Emit(&ir.Op{Code: ir.OpFor, Args: args, Blocks: loop.Blocks}, types...))
	for _, m := range slices.Backward(moves) {
		results = slices.Replace(results, m.place, m.place+m.count, m.leave(&r.Builder, results[m.place:][:m.count])...)
	}
	r.Replace(loop, results...)
}

// soleEntry returns the trip of a block that takes the first few of params into matrices, if nothing else uses them.
func soleEntry(block *ir.Block, params []*ir.Value) *ir.Op {
	i := slices.IndexFunc(block.Ops, func(op *ir.Op) bool {
		_, ok := op.Attr.(trip)
		return ok && op.Args[0] == params[0] && slices.Equal(op.Args, params[:min(len(op.Args), len(params))])
	})
	if i < 0 || !block.Ops[i].Attr.(trip).enters {
		return nil
	}
	entry := block.Ops[i]
	taken := func(v *ir.Value) bool { return v.Def == nil && slices.Contains(entry.Args, v) }
	yields := func(b *ir.Block) bool { return slices.ContainsFunc(b.Yields, taken) }
	for op := range block.All() {
		if op != entry && slices.ContainsFunc(op.Args, taken) || slices.ContainsFunc(op.Blocks, yields) {
			return nil
		}
	}
	if yields(block) {
		return nil
	}
	return entry
}

// gate claims room for one matrix of each warp, and returns it with the layout within a warp.
func (l *lowering) gate(x passage) (stored, layout.Layout) {
	element, inWarp := ir.Scalar(x.product.C), layout.Layout{Regs: x.Regs, Lanes: x.Lanes}
	bytes := x.product.M * x.product.N * sizeOf(element)
	s := stored{shape: x.shape, element: element, buffer: l.claim(bytes<<l.machine.Warps, 16)}
	s.Shared = layout.Dense(slices.Concat(x.Regs[:x.own], x.Lanes), x.shape.Bits(), sizeOf(element))
	s.addr = l.Arith(ir.OpAdd, s.buffer.addr, l.with(ir.OpMul, l.with(ir.OpLShr, l.tid, l.machine.Lanes), bytes))
	return s, inWarp
}

func (l *lowering) toMatrices(x passage, regs []*ir.Value) (matrices []*ir.Value) {
	p, t := x.product, x.tile(l, regs)
	if bits, ok := regs[0].Const(); ok && !slices.ContainsFunc(regs, func(v *ir.Value) bool { other, ok := v.Const(); return !ok || other != bits }) {
		return slices.Repeat([]*ir.Value{l.CooperativeFill(p, regs[0])}, len(x.firsts()))
	}
	s, inWarp := l.gate(x)
	t.Layout = inWarp
	for _, first := range x.firsts() {
		l.write(s, t, nil, func(index int) bool { return index&^layout.Mask(x.Regs[:x.own]) == first })
		l.SyncWarp()
		matrices = append(matrices, l.CooperativeLoad(p, thread.RoleC, false, s.addr, p.N*p.C.Bytes()))
		l.SyncWarp()
	}
	l.release(s.buffer)
	return matrices
}

func (l *lowering) fromMatrices(x passage, matrices []*ir.Value) (regs []*ir.Value) {
	s, inWarp := l.gate(x)
	r := l.read(s, inWarp)
	for _, index := range x.indices(0) {
		if index&layout.Mask(x.Regs[:x.own]) == 0 {
			l.SyncWarp()
			l.CooperativeStore(x.product, s.addr, x.product.N*x.product.C.Bytes(), matrices[0])
			l.SyncWarp()
			matrices = matrices[1:]
		}
		regs = append(regs, r.at(index))
	}
	l.release(s.buffer)
	return regs
}
