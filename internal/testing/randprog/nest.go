package randprog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// nest makes a whole kernel of dots in loops and ifs, mostly on aligned matrices. A back end pipelines only such kernels, which
// the other statements seldom make by chance, and one stray statement is enough to stop it.
type nest struct {
	*generator
	product
	second  product                 // takes the first one's sum as its left operand
	tiles   map[ir.Type][]*ir.Value // operands that are in scope
	indices []*ir.Value             // small i32 scalars that are in scope
	outputs map[ir.Type]*ir.Value
	ragged  bool // rows start anywhere
	raw     bool // accesses go through pointers, or to views that the kernel works out
}

func nestKernel(g *generator, raw, ragged bool) {
	g.limit, g.tidy, g.Warps = 16384, true, pick(g, 0, 2, 4, 4, 4, 4, 8, 8, 16)
	m, n, k := pick(g, 64, 64, 64, 128, 128, 16, 80), pick(g, 16, 32, 32, 64, 64, 128, 24, 48), pick(g, 16, 32, 32, 64, 64, 48)
	kind, sum := pick(g, ir.F16, ir.F16, ir.F16, ir.BF16, ir.BF16, ir.F8E4M3, ir.I8, ir.F32), ir.F32
	if kind == ir.I8 {
		sum = ir.I32
	}
	flags := map[ir.Kind]ir.Flags{ir.F32: pick(g, ir.TF32, ir.TF32, ir.BF16x3, ir.BF16x6), ir.F8E4M3: pick(g, 0, ir.Approx)}[kind]
	s := &nest{
		generator: g, tiles: map[ir.Type][]*ir.Value{}, outputs: map[ir.Type]*ir.Value{}, indices: []*ir.Value{g.i32(0), g.program},
		product: product{ir.Tile(kind, m, k), ir.Tile(kind, k, n), ir.Tile(sum, m, n), flags},
		second:  product{ir.Tile(kind, m, n), ir.Tile(kind, n, k), ir.Tile(sum, m, k), flags},
		raw:     raw,
		ragged:  ragged,
	}
	if raw && g.chance(30) {
		s.wrappedProduct()
		return
	}
	for _, t := range []ir.Type{s.sum, s.second.sum, s.a} {
		s.outputs[t] = s.output(t)
	}
	if g.chance(40) {
		s.operand(s.a)
	}
	sums := pick(g, s.loop, s.loop, s.loop, s.loop, s.whileLoop)([]*ir.Value{g.Const(s.sum, 0), g.Const(s.second.sum, 0)})
	for _, x := range s.steps(sums, pick(g, 0, 0, 1, 2)) {
		if x.Splat() == nil {
			pick(g, s.store, s.store, g.observe)(x)
		}
	}
}

// steps emits that many statements, each of which takes the two sums and gives the next.
func (s *nest) steps(sums []*ir.Value, count int) []*ir.Value {
	for range count {
		choices := []func([]*ir.Value) []*ir.Value{s.multiply, s.multiply, s.multiply, s.multiply, s.attend, s.attend, s.aside, s.shift, s.shift}
		if s.depth < 2 {
			choices = append(choices, s.loop, s.loop, s.branch, s.whileLoop)
		}
		sums = pick(s.generator, choices...)(slices.Clone(sums))
		s.pooled[sums[0]], s.pooled[sums[1]] = true, true
	}
	return sums
}

// inside runs emit, and then forgets the values that it made.
func (s *nest) inside(emit func() []*ir.Value) []*ir.Value {
	tiles, indices := maps.Clone(s.tiles), s.indices
	s.depth++
	results := emit()
	s.depth--
	s.tiles, s.indices = tiles, indices
	return results
}

func (s *nest) loop(sums []*ir.Value) []*ir.Value {
	g := s.generator
	from, to := pick(g, g.i32(0), g.i32(0), s.index()), pick(g, g.given(ir.I32, pick(g, 0, 1, 2, 3, 3, 4, 7-3*s.depth)), g.given(ir.I32, 4), s.index())
	init := sums
	if g.chance(10) { // a tile that one iteration loads for the next
		init = append(slices.Clip(sums), s.operand(s.b))
	}
	return g.For(from, to, g.i32(pick(g, 1, 1, 1, 2)), init, func(i *ir.Value, carried []*ir.Value) []*ir.Value {
		return s.inside(func() []*ir.Value {
			s.indices = append(slices.Clip(s.indices), i)
			s.tiles[s.b] = append(slices.Clip(s.tiles[s.b]), carried[2:]...)
			next := s.steps(carried[:2], pick(g, 1, 1, 1, 2, 3))
			if g.chance(20) { // so that loops which TMA feeds have gates too
				next = s.shift(next)
			}
			if len(carried) > 2 {
				next = append(next, s.operand(s.b))
			}
			return next
		})
	})[:2]
}

// whileLoop counts up to a number, and may stop early where a table says so.
func (s *nest) whileLoop(sums []*ir.Value) []*ir.Value {
	end := s.given(ir.I32, pick(s.generator, 0, 1, 3, 4, 7-3*s.depth))
	return s.While(append(sums, s.i32(0)), func(all []*ir.Value) []*ir.Value {
		more := s.Cmp(ir.Lt, all[2], end)
		if s.chance(40) {
			more = s.Arith(ir.OpAnd, more, s.Cmp(ir.Ne, s.entries(ir.Scalar(ir.I32), all[2], 1), s.i32(3)))
		}
		return append([]*ir.Value{more}, all...)
	}, func(all []*ir.Value) []*ir.Value {
		return s.inside(func() []*ir.Value {
			s.indices = append(slices.Clip(s.indices), all[2])
			return append(s.steps(all[:2:2], pick(s.generator, 1, 1, 2, 3)), s.with(ir.OpAdd, all[2], 1))
		})
	})[:2]
}

// entries loads small numbers, which lie the given stride apart in a row of a table. The last few of a line may be masked.
func (s *nest) entries(t ir.Type, row *ir.Value, stride int) *ir.Value {
	index, mask := s.with(ir.OpMul, s.with(ir.OpAnd, row, 63), 16), s.Bool(t.Shape, true)
	if axis := slices.IndexFunc(t.Shape.Dims(), func(n int) bool { return n > 1 }); axis >= 0 {
		line := s.Iota(t.Shape, axis)
		index = s.Arith(ir.OpAdd, s.Broadcast(index, t.Shape), s.with(ir.OpMul, line, stride))
		mask = s.Cmp(ir.Lt, line, s.Broadcast(s.given(ir.I32, t.Shape.Dim(axis)-pick(s.generator, 0, 0, 3, 8)), t.Shape))
	}
	return s.Load(s.at(s.array(tame, t.Elem).pointers[0], index), mask, s.Const(t, wholeNumber(t.Elem, pick(s.generator, 0, 0, 1))))
}

// shift adds to a sum what feeds no dot: a scalar, a row, a column or a whole tile, as gates and biases are.
func (s *nest) shift(sums []*ir.Value) []*ir.Value {
	which := s.random.IntN(2)
	sum, kind, widen := sums[which].Type, pick(s.generator, ir.F32, ir.F32, ir.BF16), ir.OpFConvert
	if sum.Elem.IsInt() {
		kind, widen = pick(s.generator, ir.I32, ir.I8), ir.OpSExt
	}
	var x *ir.Value
	if t := sum.WithElem(kind); s.chance(30) {
		x = s.operand(t)
	} else {
		x = s.entries(t.WithShape(pick(s.generator, ir.Shape{}, t.Shape.WithDim(0, 1), t.Shape.WithDim(1, 1))), s.index(), pick(s.generator, 1, 1, 5))
	}
	sums[which] = s.Arith(ir.OpAdd, sums[which], s.Broadcast(s.Convert(widen, x, sum.Elem), sum.Shape))
	return sums
}

func (s *nest) branch(sums []*ir.Value) []*ir.Value {
	arm := func(steps int) func() []*ir.Value {
		return func() []*ir.Value { return s.inside(func() []*ir.Value { return s.steps(sums, steps) }) }
	}
	return s.If(s.Cmp(pick(s.generator, ir.Lt, ir.Ne, ir.Eq), s.index(), s.given(ir.I32, 1)), arm(1), arm(s.random.IntN(2)))
}

func (s *nest) multiply(sums []*ir.Value) []*ir.Value {
	a, b := s.operand(s.a), s.operand(s.b)
	if s.chance(85) {
		sums[0] = s.Dot(a, b, sums[0], s.flags)
	} else {
		sums[0] = s.Arith(ir.OpSub, sums[0], s.Dot(a, b, s.Const(s.sum, 0), s.flags))
	}
	return sums
}

// attend feeds one dot's result, cut down to small numbers, to another.
func (s *nest) attend(sums []*ir.Value) []*ir.Value {
	least, greatest, narrow := ir.OpMin, ir.OpMax, ir.OpFConvert
	if s.sum.Elem.IsInt() {
		least, greatest, narrow = ir.OpSMin, ir.OpSMax, ir.OpNarrow
	}
	clamp := func(x *ir.Value) *ir.Value {
		return s.Arith(greatest, s.Arith(least, x, s.Const(x.Type, wholeNumber(x.Type.Elem, 3))), s.Const(x.Type, wholeNumber(x.Type.Elem, -4)))
	}
	scores := s.Dot(s.operand(s.a), s.operand(s.b), s.Const(s.sum, 0), s.flags)
	if s.chance(60) {
		sums[1] = s.Arith(ir.OpSub, s.Broadcast(s.Reduce(greatest, scores, 1), sums[1].Type.Shape), sums[1])
	}
	if s.chance(20) {
		sums[0] = s.Arith(ir.OpAdd, sums[0], scores)
	}
	sums[1] = s.Dot(s.Convert(narrow, clamp(scores), s.a.Elem), s.operand(s.second.b), sums[1], s.flags)
	return sums
}

// aside does what may come between dots.
func (s *nest) aside(sums []*ir.Value) []*ir.Value {
	switch which := s.random.IntN(2); s.random.IntN(10) {
	case 8, 9:
		s.accumulate(sums[which])
	case 0, 1, 2: // the end of a tile in a persistent kernel
		s.store(sums[which])
		sums[which] = s.Const(sums[which].Type, 0)
	case 3:
		s.store(s.operand(s.a))
	case 4:
		sums[which] = s.Permute(s.Arith(ir.OpNeg, s.Permute(sums[which], 1, 0)), 1, 0)
	case 5:
		s.Do(ir.OpBarrier, nil)
	case 6: // a table says where the next tiles are
		s.indices = append(slices.Clip(s.indices), s.entries(ir.Scalar(ir.I32), s.index(), 1))
	default:
		s.If(s.Cmp(ir.Eq, s.Arith(ir.OpAdd, s.program, s.index()), s.i32(2)), func() []*ir.Value {
			s.Do(ir.OpExit, nil)
			return nil
		}, nil)
	}
	return sums
}

// index returns a small i32, most often the innermost counter.
func (s *nest) index() *ir.Value {
	if s.chance(60) {
		return s.indices[len(s.indices)-1]
	}
	return pick(s.generator, s.indices...)
}

// offsets returns where some tile starts, which most often moves along one axis.
func (s *nest) offsets(tile ir.Shape) (offsets []*ir.Value) {
	moving := s.random.IntN(2)
	for axis, extent := range tile.Dims() {
		at := pick(s.generator, s.i32(0), s.i32(0), s.with(ir.OpAnd, s.index(), 1))
		if axis == moving {
			at = s.index()
		}
		offset := s.with(ir.OpMul, s.Convert(ir.OpSExt, at, ir.I64), extent)
		offsets = append(offsets, s.with(ir.OpAdd, offset, pick(s.generator, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -16, 16, 3)))
	}
	return offsets
}

// matrices returns a view of count matrices, each of a few tiles of the given shape and at most room elements.
func (s *nest) matrices(base *ir.Value, count int, tile ir.Shape, room int) *ir.Value {
	g := s.generator
	for {
		rows, cols := tile.Dim(0)*pick(g, 1, 2, 4, 7)-pick(g, 0, 0, 5), tile.Dim(1)*pick(g, 1, 2, 4, 7)-pick(g, 0, 0, 0, 8, 5)
		strides := pick(g, []int{(cols + 15) &^ 15, 1}, []int{(cols + 15) &^ 15, 1}, []int{1, (rows + 15) &^ 15})
		if s.ragged {
			strides = pick(g, []int{cols | 1, 1}, []int{cols + 2, 1}, []int{1, rows | 1})
		}
		if max(rows*strides[0], cols*strides[1]) > room {
			continue
		}
		wide := func(n int) *ir.Value { return g.given(ir.I64, n) }
		return g.View(base, []*ir.Value{wide(count), wide(rows), wide(cols)}, []*ir.Value{wide(room), wide(strides[0]), wide(strides[1])}, tile)
	}
}

// operand returns a tile of type t that is in scope, or else loads one.
func (s *nest) operand(t ir.Type) *ir.Value {
	if known := s.tiles[t]; len(known) > 0 && s.chance(35) {
		return pick(s.generator, known...)
	}
	stored, transposed := t, s.chance(30)
	if transposed {
		stored.Shape = ir.ShapeOf(t.Shape.Dim(1), t.Shape.Dim(0))
	}
	if t.Elem.IsFloat() && s.chance(8) {
		stored.Elem = ir.I8
	}
	if t.Elem.IsFloat() && t.Shape.Dim(0)%16 == 0 && s.chance(8) {
		return s.unpacked(t)
	}
	view := s.matrices(s.array(tame, stored.Elem).pointers[0], 2, stored.Shape, s.room()/2)
	offsets := append([]*ir.Value{s.Convert(ir.OpSExt, s.with(ir.OpAnd, s.program, 1), ir.I64)}, s.offsets(stored.Shape)...)
	fill := wholeNumber(stored.Elem, pick(s.generator, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1))
	x := s.ViewLoad(view, s.Const(stored.Element(), fill), offsets, 0)
	switch {
	case s.raw:
		x = s.loadByPointers(x.Def.ViewAccess())
	case s.chance(8):
		pointers, mask := s.Pointers(x.Def.ViewAccess())
		x = s.Load(pointers, mask, s.Const(stored, fill))
	case s.chance(9): // rows gathered by an index
		rows := s.with(ir.OpAdd, s.entries(ir.Tile(ir.I32, stored.Shape.Dim(0), 1), s.index(), 1), 4)
		starts := s.at(view.Def.Args[0], s.with(ir.OpMul, rows, 256))
		x = s.Load(s.Arith(ir.OpAddPtr, s.Broadcast(starts, stored.Shape), s.Iota(stored.Shape, 1)), nil, nil)
	}
	s.pooled[x] = true
	if stored.Elem != t.Elem {
		x = s.Convert(ir.OpSToF, x, t.Elem)
	}
	if transposed {
		x = s.Permute(x, 1, 0)
	}
	s.tiles[t] = append(slices.Clip(s.tiles[t]), x)
	return x
}

// output returns the view of a new buffer, with a matrix for each program.
func (s *nest) output(t ir.Type) *ir.Value {
	if t.Elem == ir.F32 {
		t.Elem = pick(s.generator, ir.F32, ir.F16)
	}
	room := 8 * t.Shape.Size() &^ 15
	b := &buffer{fmt.Sprint("matrix", len(s.buffers)), t.Elem, make([]byte, s.programs()*room*t.Elem.Bytes())}
	return s.matrices(s.parameter(b), s.programs(), t.Shape, room)
}

// parameter adds a buffer to the kernel's arguments.
func (s *nest) parameter(b *buffer) *ir.Value {
	base := s.Program.Func.AddParam(b.name, ir.PointerTo(b.kind))
	s.buffers, s.args = append(s.buffers, b), append(s.args, argument{buffer: len(s.buffers)})
	base.Hint = &ir.Hint{Alias: len(s.buffers), Divisibility: []int64{16}, Compact: true}
	return base
}

func (s *nest) store(x *ir.Value) {
	view := s.outputs[x.Type]
	offsets := append([]*ir.Value{s.Convert(ir.OpSExt, s.program, ir.I64)}, s.offsets(x.Type.Shape)...)
	x = s.Convert(ir.OpFConvert, x, view.Type.Pointee)
	if s.raw {
		s.storeByPointers(ir.AccessOf(view, offsets, 0), x)
	} else {
		s.ViewStore(view, x, offsets, 0)
	}
}
