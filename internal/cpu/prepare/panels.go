package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// panelsOf returns the tile that holds the elements of the matrix b in panels, as for tl.FromPanels, or nil. It looks
// through reshapes, permutations and exact conversions to f32, in whatever order the optimiser has left them.
func panelsOf(b *ir.Value) *ir.Value {
	shape := b.Type.Shape
	if shape.Rank() != 2 || shape.Dim(0) == 1 || shape.Dim(1)%matmul.PanelColumns != 0 {
		return nil
	}
	source, order := rearranged(b, widensToF32)
	kind := source.Type.Elem
	if len(order) < 2 || !slices.Contains([]ir.Kind{ir.I8, ir.F16, ir.BF16, ir.F32}, kind) {
		return nil
	}
	const w = matmul.PanelColumns
	k, n, group := shape.Dim(0), shape.Dim(1), 4/kind.Bytes()
	if k%group != 0 || !slices.Equal(order, walk{{k / group, w * group}, {group, 1}, {n / w, k * w}, {w, group}}.merged()) {
		return nil
	}
	return source
}

// PackPanels turns the permutation of tl.ToPanels into a pack, if its elements are narrow. A pack moves them 32 bits at a
// time, where the permutation would have rows of two or four.
func PackPanels(f *ir.Func, isa *vec.ISA) {
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpPermute || !slices.Contains([]ir.Kind{ir.I8, ir.F16, ir.BF16}, op.Result().Type.Elem) {
			return
		}
		const w = matmul.PanelColumns
		t := op.Result().Type
		source, order := rearranged(op.Result(), func(*ir.Value) bool { return false })
		if len(order) < 2 {
			return
		}
		// The innermost loops tell how long the source's rows are.
		size, group, length := t.Shape.Size(), 4/t.Elem.Bytes(), max(order[len(order)-1].stride, order[len(order)-2].stride)
		transposed, rows := order[len(order)-1].stride == 1, size/length
		k, n := rows, length
		want := walk{{n / w, w}, {k / group, group * n}, {w, 1}, {group, n}}
		if transposed {
			k, n = length, rows
			want = walk{{n / w, w * k}, {k / group, group}, {w, k}, {group, 1}}
		}
		if k%group != 0 || n%w != 0 || !slices.Equal(order, want.merged()) {
			return
		}
		pack := matmul.PackToPanels(t.Elem, k, n, transposed, isa)
		panels := r.Value(ir.OpIntrinsic, ir.Tile(t.Elem, n/w, w*k), pack, r.Reshape(source, ir.ShapeOf(rows, length)))
		r.Replace(op, r.Reshape(panels, t.Shape))
	})
}

// rearranged follows v up through reshapes, permutations and the other ops that passes accepts. It returns where that
// ends, and the order in which v has that tile's elements, or nil if no walk gives it.
func rearranged(v *ir.Value, passes func(*ir.Value) bool) (source *ir.Value, order walk) {
	if !v.Is(ir.OpReshape) && !v.Is(ir.OpPermute) && !passes(v) {
		return v, walk{{v.Type.Shape.Size(), 1}}
	}
	source, order = rearranged(v.Def.Args[0], passes)
	if v.Is(ir.OpPermute) {
		order = order.permuted(v.Def.Args[0].Type.Shape, v.Def.Attr.(ir.Perm).Order())
	}
	return source, order
}

func widensToF32(v *ir.Value) bool {
	return v.Type.Elem == ir.F32 && (v.Is(ir.OpFConvert) || v.Is(ir.OpSToF)) && v.Def.Args[0].Type.Elem.Bits() < 32
}

// walk is nested loops, the outermost first, that visit the elements of a row-major tile in some order.
type walk []struct{ count, stride int }

// permuted returns the walk once its order is cut into a shape whose axes are then permuted. That is nil if the end of an
// axis falls within a step of a loop.
func (w walk) permuted(shape ir.Shape, order []int) walk {
	axes, rest := make([]walk, shape.Rank()), slices.Clone(w)
	for axis, size := range shape.Dims() {
		for size > 1 {
			if len(rest) == 0 || size%rest[0].count != 0 && rest[0].count%size != 0 {
				return nil
			}
			count := min(size, rest[0].count)
			size, rest[0].count = size/count, rest[0].count/count
			axes[axis] = append(axes[axis], walk{{count, rest[0].stride * rest[0].count}}...)
			if rest[0].count == 1 {
				rest = rest[1:]
			}
		}
	}
	var result walk
	for _, axis := range order {
		result = append(result, axes[axis]...)
	}
	return result.merged()
}

// merged returns the same walk with the fewest loops.
func (w walk) merged() (fewest walk) {
	for _, loop := range w {
		switch last := len(fewest) - 1; {
		case loop.count == 1:
		case last >= 0 && fewest[last].stride == loop.count*loop.stride:
			fewest[last].count, fewest[last].stride = fewest[last].count*loop.count, loop.stride
		default:
			fewest = append(fewest, loop)
		}
	}
	return fewest
}

// timesPanels returns acc plus the product of a and the matrix that is in panels.
func timesPanels(b *ir.Builder, a, panels, acc *ir.Value, small bool, isa *vec.ISA) *ir.Value {
	product := productOf(a, acc, small)
	product.Panels = panels.Type.Elem
	p := matmul.Plan(product, isa)
	if p.Instruction.Excess != 0 {
		acc = withoutExcess(b, a, acc, p.Instruction.Excess)
	}
	if p.Instruction.Op == vec.DotSmallQuads { // such panels are computed anyway; others gain their excess as they are read
		panels = b.Arith(ir.OpAdd, panels, b.Int(panels.Type, matmul.SmallBytes))
	}
	widen := ir.OpFConvert
	if a.Type.Elem.IsInt() {
		widen = ir.OpSExt
	}
	panels = b.Reshape(panels, ir.ShapeOf(p.N/matmul.PanelColumns, p.K*matmul.PanelColumns))
	return b.Value(ir.OpIntrinsic, acc.Type, matmul.Microkernel{Packing: p}, b.Convert(widen, a, p.Instruction.Operand), panels, acc)
}
