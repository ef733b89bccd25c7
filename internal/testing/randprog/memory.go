package randprog

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// This file holds the statements that touch memory.

// role says what a kernel does with an array.
type role uint8

const (
	wild    role = iota // reads any elements
	tame                // reads small whole numbers
	private             // each program reads and writes its own region, through two arguments that overlap
	shared              // all programs add to it atomically
	output              // each observed value has a place of its own
)

// room returns how many elements an array has for each program that may write it. A tile spreads over at most three
// quarters of them, and starts within the rest.
func (g *generator) room() int { return 4 * g.limit }

type arrayKey struct {
	role role
	kind ir.Kind
}

type array struct {
	*buffer
	pointers []*ir.Value
}

func (g *generator) programs() int { return g.Grid[0] * g.Grid[1] * g.Grid[2] }

func (g *generator) array(r role, kind ir.Kind) *array {
	if a := g.arrays[arrayKey{r, kind}]; a != nil {
		return a
	}
	a := &array{buffer: &buffer{name: fmt.Sprint([...]string{"wild", "tame", "private", "shared", "out"}[r], "_", kind), kind: kind}}
	g.arrays[arrayKey{r, kind}], g.buffers = a, append(g.buffers, a.buffer)
	offsets, length := []int{pick(g, 0, 0, 0, 1, 16)}, g.room()+16
	switch r {
	case private:
		offsets, length = append(offsets, pick(g, 0, 1, 16)), g.programs()*g.room()+16
	case output:
		offsets, length = []int{0}, 0
	}
	a.data = make([]byte, 0, length*kind.Bytes()+8)
	for range length {
		bits := wholeNumber(kind, g.random.IntN(8)-4)
		if r == wild || r == private && kind.IsInt() {
			bits = g.bits(kind)
		}
		a.data = binary.LittleEndian.AppendUint64(a.data, bits)[:len(a.data)+kind.Bytes()]
	}
	group := pick(g, 0, len(g.buffers), len(g.buffers), len(g.buffers))
	if g.tidy {
		group, offsets[0] = len(g.buffers), 0
	}
	for i, offset := range offsets {
		bytes := offset * kind.Bytes()
		p := g.Program.Func.AddParam(a.name+[]string{"", "_again"}[i], ir.PointerTo(kind))
		p.Hint = &ir.Hint{Alias: group, Divisibility: []int64{int64((bytes | 16) & -(bytes | 16))}, Compact: true}
		a.pointers, g.args = append(a.pointers, p), append(g.args, argument{len(g.buffers) - 1, uint64(bytes)})
	}
	return a
}

func (g *generator) at(base, index *ir.Value) *ir.Value {
	return g.Arith(ir.OpAddPtr, g.Broadcast(base, index.Type.Shape), index)
}

// region returns the start of this program's own elements of the given kind.
func (g *generator) region(kind ir.Kind) *ir.Value {
	return g.at(pick(g, g.array(private, kind).pointers...), g.with(ir.OpMul, g.program, g.room()))
}

// observe stores v where the comparison will see it.
func (g *generator) observe(v *ir.Value) {
	if v.Type.Elem == ir.I1 {
		v = g.Convert(ir.OpZExt, v, ir.I8)
	}
	out, shape := g.array(output, v.Type.Elem), v.Type.Shape
	room := (shape.Size() + 15) &^ 15
	index := g.Broadcast(g.with(ir.OpAdd, g.with(ir.OpMul, g.program, room), len(out.data)/out.kind.Bytes()), shape)
	for axis := range shape.Rank() {
		index = g.Arith(ir.OpAdd, index, g.with(ir.OpMul, g.Iota(shape, axis), shape.Stride(axis)))
	}
	out.data = append(out.data, make([]byte, g.programs()*room*out.kind.Bytes())...)
	g.Store(g.at(out.pointers[0], index), v, nil)
}

// anywhere returns pointers into an array that nobody writes, and the mask that keeps them inside.
func (g *generator) anywhere(t ir.Type, r role) (pointers, mask *ir.Value) {
	index := g.index(t.Shape)
	if v := g.find(func(u ir.Type) bool { return u.Shape == t.Shape && u.Elem.IsInt() }); v != nil && g.chance(40) {
		index = g.Resize(ir.OpSExt, v, max(v.Type.Elem, ir.I32))
	}
	switch g.random.IntN(6) {
	case 0:
		index = g.with(ir.OpURem, index, pick(g, g.room(), 48, 100))
	case 1:
		index = g.Convert(ir.OpZExt, g.Convert(ir.OpNarrow, index, ir.I8), ir.I64)
	case 2:
		narrow := g.Convert(ir.OpNarrow, index, ir.I8)
		return g.at(g.at(g.array(r, t.Elem).pointers[0], g.i32(128)), narrow), nil
	default:
		limit := g.Broadcast(g.given(index.Type.Elem, pick(g, g.room(), g.room(), 1000, 48, 21)), t.Shape)
		mask = g.Arith(ir.OpAnd, g.Cmp(ir.Ge, index, g.Int(index.Type, 0)), g.Cmp(ir.Lt, index, limit))
	}
	return g.at(g.array(r, t.Elem).pointers[0], index), mask
}

// read loads a value of type t from an array that nobody writes.
func (g *generator) read(t ir.Type, r role) *ir.Value {
	if t.IsTile() && g.chance(30) {
		view, offsets := g.view(g.array(r, t.Elem).pointers[0], t.Shape)
		return g.ViewLoad(view, g.Const(t.Element(), wholeNumber(t.Elem, pick(g, 0, 0, 2))), offsets, 0)
	}
	pointers, mask := g.anywhere(t, r)
	x := g.Load(pointers, mask, g.Const(t, wholeNumber(t.Elem, pick(g, 0, 0, -1))))
	if g.chance(10) {
		x.Def.Flags = pick(g, ir.Volatile, ir.Streaming)
	}
	return x
}

// movedPointers treats pointers as data before it loads through them.
func (g *generator) movedPointers() {
	kind := g.storedKind()
	pointers := func(t ir.Type) *ir.Value {
		return g.at(g.array(wild, kind).pointers[0], g.with(ir.OpURem, g.value(t.WithElem(ir.I32)), g.room()-1))
	}
	p := pointers(ir.Type{Shape: g.tileShape()})
	switch t := p.Type; g.random.IntN(4) {
	case 0:
		p = g.Select(g.mask(t.Shape), p, pointers(t))
	case 1:
		p = g.If(g.value(ir.Scalar(ir.I1)), func() []*ir.Value { return []*ir.Value{p} }, func() []*ir.Value { return []*ir.Value{pointers(t)} })[0]
	case 2:
		p = g.Value(ir.OpBitcast, t, nil, g.with(ir.OpAdd, g.Convert(ir.OpBitcast, p, ir.I64), kind.Bytes()))
	}
	g.add(g.Load(g.moved(p, pointers), nil, nil))
}

func (g *generator) load() {
	t := ir.Type{Elem: g.storedKind(), Shape: g.shape()}
	if g.chance(50) {
		g.add(g.read(t, wild))
		return
	}
	g.add(g.Load(g.own(t), g.mask(t.Shape), g.value(t)))
}

func (g *generator) mask(shape ir.Shape) *ir.Value {
	if g.chance(40) {
		return g.Bool(shape, true)
	}
	return g.value(ir.Type{Elem: ir.I1, Shape: shape})
}

// strides returns strides that give each element of an array with the given sizes its own address, or false.
func (g *generator) strides(sizes []int) (strides []int, ok bool) {
	strides, order := make([]int, len(sizes)), g.random.Perm(len(sizes))
	if g.chance(70) {
		slices.Sort(order)
	}
	spread := pick(g, 1, 1, 1, 1, 2)
	for _, axis := range slices.Backward(order) {
		strides[axis] = spread
		spread *= max(sizes[axis], 1)
		spread += pick(g, 0, 0, 1, -spread&15)
	}
	return strides, spread <= 3*g.room()/4
}

// own returns distinct pointers into this program's region.
func (g *generator) own(t ir.Type) *ir.Value {
	strides, ok := g.strides(t.Shape.Dims())
	for !ok {
		strides, ok = g.strides(t.Shape.Dims())
	}
	index := g.Broadcast(g.with(ir.OpAnd, g.number(), pick(g, 0, 0, 3, 0xf0, 0xff)), t.Shape)
	for axis, stride := range strides {
		line := g.line(t.Shape, axis)
		if g.chance(10) {
			line = g.Arith(ir.OpSub, g.Int(line.Type, int64(t.Shape.Dim(axis)-1)), line)
		}
		index = g.Arith(ir.OpAdd, index, g.Broadcast(g.Arith(ir.OpMul, line, g.Broadcast(g.given(ir.I32, stride), line.Type.Shape)), t.Shape))
	}
	return g.at(g.region(t.Elem), index)
}

// update stores to this program's region, and may load from the same addresses before and after.
func (g *generator) update() {
	t := ir.Type{Elem: g.storedKind(), Shape: g.shape()}
	pointers := g.own(t)
	if g.chance(50) {
		g.add(g.Load(pointers, g.mask(t.Shape), nil))
		g.arithmetic()
	}
	g.Store(pointers, g.value(t), g.mask(t.Shape))
	if g.chance(10) {
		g.Do(ir.OpBarrier, nil)
	}
	if g.chance(60) {
		g.add(g.Load(pick(g, pointers, g.own(t)), nil, nil))
	}
}

// view returns a view at base, and offsets of a tile that may lie partly or wholly outside it.
func (g *generator) view(base *ir.Value, tile ir.Shape) (view *ir.Value, offsets []*ir.Value) {
	extents := slices.Concat(pick(g, nil, nil, []int{1}), tile.Dims())
	sizes := make([]int, len(extents))
	for {
		for axis, extent := range extents {
			sizes[axis] = pick(g, extent, 2*extent, 3*extent, extent+1, 2*extent-1, extent/2+1)
		}
		strides, ok := g.strides(sizes)
		if !ok {
			continue
		}
		var sizeValues, strideValues []*ir.Value
		for axis, extent := range extents {
			if g.chance(5) { // this axis runs backwards
				base, strides[axis] = g.at(base, g.i32((sizes[axis]-1)*strides[axis])), -strides[axis]
			}
			sizeValues, strideValues = append(sizeValues, g.given(ir.I64, sizes[axis])), append(strideValues, g.given(ir.I64, strides[axis]))
			offset := g.with(ir.OpMul, g.Convert(ir.OpSExt, g.with(ir.OpAnd, g.number(), pick(g, 0, 1, 1, 3)), ir.I64), extent)
			offsets = append(offsets, g.with(ir.OpAdd, offset, pick(g, 0, 0, 0, 0, 0, 0, 1, -3)))
		}
		return g.View(base, sizeValues, strideValues, tile), offsets
	}
}

func (g *generator) viewAccess() {
	t := ir.Type{Elem: g.storedKind(), Shape: g.tileShape()}
	view, offsets := g.view(g.region(t.Elem), t.Shape)
	for range 1 + g.random.IntN(3) {
		if g.chance(50) {
			g.ViewStore(view, g.value(t), offsets, 0)
		} else {
			g.add(g.ViewLoad(view, g.value(t.Element()), offsets, 0))
		}
		last := len(offsets) - 1
		offsets[last] = g.with(ir.OpAdd, offsets[last], pick(g, 0, 1, t.Shape.Dim(t.Shape.Rank()-1)))
	}
}

func (g *generator) atomic() {
	t := ir.Type{Elem: g.storedKind(), Shape: g.shape()}
	how := ir.Atomic{Update: ir.Add, Order: pick(g, ir.Relaxed, ir.AcqRel)}
	switch {
	case t.Elem >= ir.F16 && g.chance(40):
		how.Update = pick(g, ir.Exchange, ir.Min, ir.Max)
		if t.Elem != ir.F32 && g.chance(50) { // GPUs flush f32 subnormals here
			how.Update = ir.Add
		}
		g.add(g.Value(ir.OpAtomic, t, how, g.own(t), g.value(t), g.mask(t.Shape)))
	case t.Elem.IsFloat() || g.chance(30):
		if t.Elem.IsNarrowFloat() {
			t.Elem = ir.F32
		}
		pointers, mask := g.anywhere(t, shared)
		if mask == nil {
			mask = g.mask(t.Shape)
		}
		g.Value(ir.OpAtomic, t, how, pointers, g.small(t), mask)
	case g.chance(25):
		pointers := g.own(t)
		expected := g.Select(g.mask(t.Shape), g.Load(pointers, nil, nil), g.value(t))
		g.add(g.Value(ir.OpCAS, t, how, pointers, expected, g.value(t), g.mask(t.Shape)))
	default:
		how.Update = ir.Update(g.random.IntN(int(ir.UMax) + 1))
		g.add(g.Value(ir.OpAtomic, t, how, g.own(t), g.value(t), g.mask(t.Shape)))
	}
}
