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
	var permutes []*ir.Op
	source := b
	for source.Is(ir.OpReshape) || source.Is(ir.OpPermute) || widensToF32(source) {
		if source.Is(ir.OpPermute) {
			permutes = append(permutes, source.Def)
		}
		source = source.Def.Args[0]
	}
	kind := source.Type.Elem
	if len(permutes) == 0 || !slices.Contains([]ir.Kind{ir.I8, ir.F16, ir.BF16, ir.F32}, kind) {
		return nil
	}
	order := walk{{shape.Size(), 1}}
	for _, op := range slices.Backward(permutes) {
		order = order.permuted(op.Args[0].Type.Shape, op.Attr.(ir.Perm).Order())
	}
	const w = matmul.PanelColumns
	k, n, group := shape.Dim(0), shape.Dim(1), 4/kind.Bytes()
	if k%group != 0 || !slices.Equal(order, walk{{k / group, w * group}, {group, 1}, {n / w, k * w}, {w, group}}.merged()) {
		return nil
	}
	return source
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
func timesPanels(b *ir.Builder, a, panels, acc *ir.Value, isa *vec.ISA) *ir.Value {
	product := productOf(a, acc)
	product.Panels = panels.Type.Elem
	p := matmul.Plan(product, isa)
	if p.Instruction.UnsignedRight {
		acc = withoutExcess(b, a, acc)
	}
	widen := ir.OpFConvert
	if a.Type.Elem.IsInt() {
		widen = ir.OpSExt
	}
	panels = b.Reshape(panels, ir.ShapeOf(p.N/matmul.PanelColumns, p.K*matmul.PanelColumns))
	return b.Value(ir.OpIntrinsic, acc.Type, matmul.Microkernel{Packing: p}, b.Convert(widen, a, p.Instruction.Operand), panels, acc)
}
