package ttir

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

// kernel is a public function. Triton IR has no constants or type parameters left, so it is lowered once.
type kernel struct {
	params   []front.Param
	f        *ir.Func
	computed []*ir.Value
}

func (k *kernel) Name() string { return k.f.Name }

func (k *kernel) Params() []front.Param { return k.params }

func (k *kernel) TypeParams() []front.TypeParam { return nil }

func (k *kernel) Build(front.Binding) (*ir.Func, error) { return k.f.Clone(), nil }

func (k *kernel) Compute(grid [3]int, params []uint64) (numbers []int64) {
	for _, v := range k.computed {
		numbers = append(numbers, int64(front.Evaluate(k.f, v, grid, params)))
	}
	return numbers
}

func (m *module) lowerKernel(f *syntax.Function) *kernel {
	if len(f.Results) > 0 {
		syntax.Fail(f.Pos, "the kernel %.80s returns values: only a private function can", f.Name)
	}
	k := &kernel{f: ir.NewFunc(f.Name)}
	l := &lowerer{Builder: ir.NewBuilder(k.f), module: m, op: &syntax.Operation{Name: "tt.func", Pos: f.Pos}}
	l.Pos, l.Simplify = f.Pos, l.check

	var args []*ir.Value
	used := map[string]bool{}
	for rest := f.Body.Blocks[0].Params; len(rest) > 0; {
		_, name := rest[0].Loc.Resolve(0)
		if name == "" || used[name] {
			name = f.Names[rest[0].Slot].Name[1:]
		}
		for used[name] {
			name += "_"
		}
		used[name] = true

		param, parts, taken := addParam(l, name, rest, m.options.Descriptors[len(k.params)])
		k.params, args, rest = append(k.params, param), append(args, parts...), rest[taken:]
	}
	l.inline(&frame{Function: f, kernel: true}, args)
	k.computed = front.Computed(k.f)
	return k
}

// addParam adds the first of params to the kernel. It returns the parts that stand for it, and for as many as it takes.
func addParam(l *lowerer, name string, params []syntax.Param, d Descriptor) (described front.Param, parts []*ir.Value, taken int) {
	t := params[0].Type
	if t.Class == syntax.BlockPointer || t.IR.IsTile() {
		l.fail("the parameter %.40s is %v, but a kernel takes only scalars, pointers and tensor descriptors", name, t)
	}
	described = front.Param{Name: name, Class: front.Scalar, Elem: front.Elem{Kind: t.IR.Elem}, Signless: true}
	parts = []*ir.Value{l.Func.AddParam(name, t.IR)}
	if t.Target != nil {
		described.Class, described.Elem = front.Pointer, front.Elem{Kind: t.IR.Pointee, Unsigned: t.Target.Unsigned}
		if t.Target.IR.Elem == ir.I1 {
			described.Elem.Kind = ir.I1
		}
	}
	if t.Class == syntax.Plain {
		applyHints(l, value{t, parts}, params[0].Attrs, l.op.Pos)
		return described, parts, 1
	}

	described.Class, described.Rank = front.Tensor, t.Rank()
	for range t.Rank() {
		size := l.Func.AddParam(name+".size", ir.Scalar(ir.I64))
		size.Hint = &ir.Hint{Range: &ir.Range{Max: math.MaxInt32}}
		parts = append(parts, size)
	}
	for range t.Rank() {
		parts = append(parts, l.Func.AddParam(name+".stride", ir.Scalar(ir.I64)))
	}
	layout := slices.Clone(parts[1:])
	parts = append(parts, readingOf(l, t, d)...)
	if !spellsLayout(params[1:], t.Rank()) {
		return described, parts, 1
	}
	for i, v := range layout {
		parts = append(parts, l.Convert(ir.OpNarrow, v, params[1+i].Type.IR.Elem))
	}
	return described, parts, 1 + len(layout)
}

// spellsLayout reports whether params start with the i32 sizes and i64 strides that Triton passes after a descriptor.
// They say nothing that the tensor does not, so they are no parameters of their own.
func spellsLayout(params []syntax.Param, rank int) bool {
	want := append(slices.Repeat([]ir.Type{ir.Scalar(ir.I32)}, rank), slices.Repeat([]ir.Type{ir.Scalar(ir.I64)}, rank)...)
	return len(params) >= len(want) && slices.Equal(syntax.PartTypes(syntax.ParamTypes(params[:len(want)])...), want)
}

// Lenient implements [front.Lenient].
func (*kernel) Lenient() {}
