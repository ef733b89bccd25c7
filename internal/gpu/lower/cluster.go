package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// The most that a thread should hold of the dots of one loop, and of any other tile, before a program takes more cores.
const (
	mostSums     = 192
	mostElements = 128
)

// spread shares a program whose tiles are too large for one core among the cores of a cluster, and returns how many.
// Each core gets a part of one axis: the rows of the dots, or else the longest axis of the largest tile. Operands that all
// of them need are then loaded once for all, and reductions along the axis meet in each other's shared memory.
func (d device) spread(f *ir.Func) int {
	seed, axis, cores := d.oversized(f)
	if cores = min(cores, d.target.MaxCluster); cores == 1 {
		return 1
	}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) { // a constant may serve tiles that are cut in different ways
		for i, arg := range op.Args {
			if x := arg.Splat(); x != nil {
				op.Args[i] = r.Broadcast(x, arg.Type.Shape)
			}
		}
	})
	defer opt.Clean(f)
	cut, ok := axesLike(f, seed, axis)
	if !ok || seed.Type.Shape.Dim(axis)%cores != 0 || !canSpread(f, cut, seed.Is(ir.OpDot)) {
		return 1
	}
	for v, axis := range cut {
		v.Type.Shape, v.Hint = v.Type.Shape.WithDim(axis, v.Type.Shape.Dim(axis)/cores), nil
	}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if takePart(r, op, cut, cores); op.Code == ir.OpBarrier && !seed.Is(ir.OpDot) {
			r.Do(ir.OpIntrinsic, step{action: muster})
			r.Replace(op)
		}
	})
	return cores
}

// oversized returns the tile and the axis to cut, and into how many parts.
func (d device) oversized(f *ir.Func) (seed *ir.Value, axis, cores int) {
	load, most := 0, mostElements
	for op := range f.All() {
		for _, v := range op.Results {
			switch isDot := v.Is(ir.OpDot); {
			case !v.Type.IsTile() || !isDot && most == mostSums:
			case isDot && most != mostSums:
				seed, axis, load, most = v, v.Type.Shape.Rank()-2, bytesOf(v)/4, mostSums
			case !isDot && v.Type.Shape.Size() > load && v.Splat() == nil:
				seed, axis, load = v, slices.Index(shapeOf(v), slices.Max(shapeOf(v))), v.Type.Shape.Size()
			}
		}
	}
	load = max(load, sumsOf(f))
	room := min(most*d.threads(), d.target.RegistersPerCore*3/4)
	return seed, axis, 1 << layout.Log(max((load+room-1)/room, 1))
}

// sumsOf returns the most registers that the results of the dots of one innermost loop take, among all threads.
func sumsOf(f *ir.Func) (most int) {
	for loop := range f.All() {
		if !isLoop(loop) || contains(loop, isLoop) {
			continue
		}
		total := 0
		for _, op := range loop.Blocks[len(loop.Blocks)-1].Ops {
			if op.Code == ir.OpDot && !op.Args[2].Is(ir.OpDot) {
				total += bytesOf(op.Result()) / 4
			}
		}
		most = max(most, total)
	}
	return most
}

// valueAxis is one axis of a tile. The zero valueAxis stands for all that cannot be cut.
type valueAxis struct {
	v    *ir.Value
	axis int
}

// axesLike returns the axis of each tile that must be cut if the given one is, and whether all of them can be.
func axesLike(f *ir.Func, seed *ir.Value, axis int) (cut map[*ir.Value]int, ok bool) {
	neighbours := map[valueAxis][]valueAxis{}
	for op := range f.All() {
		tieAxes(op, func(a, b valueAxis) {
			neighbours[a], neighbours[b] = append(neighbours[a], b), append(neighbours[b], a)
		})
	}
	cut = map[*ir.Value]int{seed: axis}
	for queue := []valueAxis{{seed, axis}}; len(queue) > 0; queue = queue[1:] {
		for _, next := range neighbours[queue[0]] {
			if old, seen := cut[next.v]; next.v == nil || seen && old != next.axis {
				return nil, false
			} else if !seen {
				cut[next.v], queue = next.axis, append(queue, next)
			}
		}
	}
	return cut, true
}

// tieAxes calls tie for the axes that op lines up with one another.
func tieAxes(op *ir.Op, tie func(a, b valueAxis)) {
	alike := func(values ...*ir.Value) {
		values = slices.DeleteFunc(slices.Clone(values), func(v *ir.Value) bool { return !v.Type.IsTile() })
		for _, v := range values {
			for axis, size := range shapeOf(v) {
				if size > 1 && size == values[0].Type.Shape.Dim(axis) {
					tie(valueAxis{values[0], axis}, valueAxis{v, axis})
				}
			}
		}
	}
	inStep := func(lists ...[]*ir.Value) {
		for _, list := range lists {
			for i, v := range list {
				alike(lists[0][i], v)
			}
		}
	}
	all := slices.Concat(op.Args, op.Results)
	axes, moves := transposes(op)
	switch {
	case moves:
		for from, to := range axes {
			if to != anyAxis {
				tie(valueAxis{op.Args[0], from}, valueAxis{op.Result(), to})
			}
		}
	case op.Code == ir.OpDot:
		a, b, c, rows := op.Args[0], op.Args[1], op.Result(), op.Result().Type.Shape.Rank()-2
		alike(c, op.Args[2])
		tie(valueAxis{a, rows}, valueAxis{c, rows})
		for axis := range rows + 2 {
			if tie(valueAxis{b, axis}, valueAxis{}); axis != rows {
				tie(valueAxis{a, axis}, valueAxis{})
				tie(valueAxis{c, axis}, valueAxis{})
			}
		}
	case op.Code == ir.OpFor:
		inStep(op.Results, op.Init(), op.Carried(), op.Next())
	case op.Code == ir.OpIf:
		inStep(op.Results, op.Blocks[0].Yields, op.Blocks[1].Yields)
	case op.Code == ir.OpWhile:
		inStep(op.Blocks[0].Params, op.Args, op.Blocks[1].Yields)
		inStep(op.Results, op.Blocks[1].Params, op.Blocks[0].Yields[1:])
	case op.Code.IsElementwise(), op.Code.IsAccess(), op.Code == ir.OpBroadcast, op.Code == ir.OpReduce, op.Code == ir.OpIota:
		alike(all...)
	default:
		for _, v := range all {
			for axis := range shapeOf(v) {
				tie(valueAxis{v, axis}, valueAxis{})
			}
		}
	}
}

// canSpread reports whether the parts of a program need to meet only where they can. With dots they cannot meet at all,
// because a producer would not come. So the only order that is allowed then is that of a store with itself, if its tiles
// lie on a grid: each place is then always written by the same core.
func canSpread(f *ir.Func, cut map[*ir.Value]int, hasDots bool) bool {
	memory, facts := analysis.Memory(f), analysis.Analyze(f)
	ordered := false
	for op := range f.All() {
		ordered = ordered || op.Code == ir.OpBarrier
	}
	for op := range f.All() {
		switch {
		case op.Code == ir.OpAtomic, op.Code == ir.OpCAS, op.Code == ir.OpAsm, op.Code == ir.OpExit, op.Has(ir.Volatile):
			return false
		case !hasDots:
		case op.Code == ir.OpBarrier && !op.Has(ir.Implied), op.Code == ir.OpStore && ordered:
			return false
		case op.Code == ir.OpViewStore && ordered:
			a := op.ViewAccess()
			axis, ok := cut[op.Args[1]]
			fixed := !slices.ContainsFunc(op.Args[0].Def.Args, func(v *ir.Value) bool { return !v.Is(ir.OpConst) && !slices.Contains(f.Body.Params, v) })
			if !ok || !fixed || !storesAlone(f, memory, op) || facts.Of(a.Offsets[a.Leading()+axis]).Divisibility[0]%int64(a.Tile.Dim(axis)) != 0 {
				return false
			}
		}
	}
	return true
}

// takePart makes an op, whose tiles have been cut already, work on the part of its own core.
func takePart(r *ir.Rewriter, op *ir.Op, cut map[*ir.Value]int, cores int) {
	start := func(v *ir.Value, k ir.Kind) *ir.Value {
		part := r.Value(ir.OpIntrinsic, ir.Scalar(ir.I32), step{action: rank})
		part.Hint = &ir.Hint{Range: &ir.Range{Max: int64(cores - 1)}}
		return r.Arith(ir.OpMul, r.Convert(ir.OpSExt, part, k), r.Int(ir.Scalar(k), int64(v.Type.Shape.Dim(cut[v]))))
	}
	isCut := func(v *ir.Value, along int) bool {
		axis, ok := cut[v]
		return ok && axis == along
	}
	switch op.Code {
	case ir.OpIota:
		if v := op.Result(); isCut(v, op.Axis()) {
			r.Replace(op, r.Arith(ir.OpAdd, r.Iota(v.Type.Shape, op.Axis()), r.Broadcast(start(v, ir.I32), v.Type.Shape)))
		}
	case ir.OpViewLoad, ir.OpViewStore:
		v, a := op.Args[1], op.ViewAccess()
		if op.Code == ir.OpViewLoad {
			v = op.Result()
		}
		if axis, ok := cut[v]; ok {
			op.Args[0] = r.View(a.Base, a.Sizes, a.Strides, v.Type.Shape)
			a.Offsets[a.Leading()+axis] = r.Arith(ir.OpAdd, a.Offsets[a.Leading()+axis], start(v, ir.I64))
		}
	case ir.OpReduce:
		if isCut(op.Args[0], op.Axis()) {
			for i, own := range r.Copy(op, ir.Mapping{}) {
				all := own.Type.WithShape(own.Type.Shape.WithDim(op.Axis(), cores))
				op.Args[i] = r.Value(ir.OpIntrinsic, all, step{action: collect, member: op.Axis()}, own)
			}
		}
	default:
	}
}

// collect gives each thread the elements that the same thread has in every core.
func (l *lowering) collect(op *ir.Op, axis int) {
	own, v := l.home(op.Args[0]), op.Result()
	shape, size := shapeOf(v), sizeOf(v.Type)
	s := stored{shape: own.shape, element: own.element(), buffer: l.claim(bytesOf(op.Args[0]), 16)}
	s.addr, s.Shared = s.buffer.addr, layout.Dense(layout.Span(0, own.shape.Bits()), own.shape.Bits(), size)
	l.write(s, own, nil, nil)
	l.ClusterBarrier()
	address, back := l.addresses(s, s.Of(own.Threads())), shape.Into(own.shape)
	l.set(v, l.fill(v, own.Map(own.shape.Into(shape), shape.Bits(), false), func(index int) *ir.Value {
		from := l.I32(shape.Coordinate(index, axis))
		return l.fromWords(l.LoadRemote(storable(v.Type), 1, address(layout.Deposit(index, back)), nil, from), v.Type)[0]
	}))
	l.ClusterBarrier()
	l.release(s.buffer)
}

// sharedByAll reports whether every core of a cluster loads the same tile, in parts that suit a bulk copy.
func (d device) sharedByAll(load *ir.Op, m member) bool {
	var varies func(*ir.Value) bool
	seen := map[*ir.Value]bool{}
	varies = func(v *ir.Value) bool {
		old := seen[v]
		seen[v] = true
		return !old && v.Def != nil && (stepOf(v.Def).action == rank || v.Def.Code.IsElementwise() && slices.ContainsFunc(v.Def.Args, varies))
	}
	return d.cores > 1 && m.of.Shape.Rank() == 2 && m.Bytes >= d.cores*panelAlignment && !slices.ContainsFunc(load.Args[2:], varies)
}
