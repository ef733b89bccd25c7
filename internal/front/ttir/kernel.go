package ttir

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// kernel is a public function. Triton IR has no constants or type parameters left, so it is lowered once.
type kernel struct {
	params   []front.Param
	f        *ir.Func
	computed []*ir.Value
}

func (k *kernel) Name() string          { return k.f.Name }
func (k *kernel) Params() []front.Param { return k.params }

func (k *kernel) TypeParams() []front.TypeParam { return nil }

func (k *kernel) Build(front.Binding) (*ir.Func, error) { return k.f.Clone(), nil }

func (k *kernel) Compute(grid [3]int, params []uint64) (numbers []int64) {
	for _, v := range k.computed {
		numbers = append(numbers, int64(front.Evaluate(k.f, v, grid, params)))
	}
	return numbers
}

func (m *module) lowerKernel(f *function) *kernel {
	if len(f.results) > 0 {
		fail(f.pos, "the kernel %.80s returns values: only a private function can", f.name)
	}
	k := &kernel{f: ir.NewFunc(f.name)}
	l := &lowerer{Builder: ir.NewBuilder(k.f), module: m, op: &operation{name: "tt.func", pos: f.pos}}
	l.Pos, l.Simplify = f.pos, l.check

	var args []*ir.Value
	used := map[string]bool{}
	for rest := f.body.blocks[0].params; len(rest) > 0; {
		_, name := rest[0].loc.resolve(0)
		if name == "" || used[name] {
			name = f.names[rest[0].slot].name[1:]
		}
		for used[name] {
			name += "_"
		}
		used[name] = true

		param, parts, taken := l.param(name, rest, slices.Contains(m.options.NaNPadded, len(k.params)))
		k.params, args, rest = append(k.params, param), append(args, parts...), rest[taken:]
	}
	l.inline(&frame{function: f, kernel: true}, args)
	k.computed = front.Computed(k.f)
	return k
}

// param adds the first of params to the kernel. It returns the parts that stand for it, and for as many as it takes.
func (l *lowerer) param(name string, params []param, padNaN bool) (described front.Param, parts []*ir.Value, taken int) {
	t := params[0].typ
	if t.class == blockPointer || t.ir.IsTile() {
		l.fail("the parameter %.40s is %v, but a kernel takes only scalars, pointers and tensor descriptors", name, t)
	}
	described = front.Param{Name: name, Class: front.Scalar, Elem: front.Elem{Kind: t.ir.Elem}, Signless: true}
	parts = []*ir.Value{l.Func.AddParam(name, t.ir)}
	if t.target != nil {
		described.Class, described.Elem = front.Pointer, front.Elem{Kind: t.ir.Pointee, Unsigned: t.target.unsigned}
		if t.target.ir.Elem == ir.I1 {
			described.Elem.Kind = ir.I1
		}
	}
	if t.class == plain {
		l.hint(value{t, parts}, params[0].attrs, l.op.pos)
		return described, parts, 1
	}

	described.Class, described.Rank = front.Tensor, t.rank()
	for range t.rank() {
		size := l.Func.AddParam(name+".size", ir.Scalar(ir.I64))
		size.Hint = &ir.Hint{Range: &ir.Range{Max: math.MaxInt32}}
		parts = append(parts, size)
	}
	for range t.rank() {
		parts = append(parts, l.Func.AddParam(name+".stride", ir.Scalar(ir.I64)))
	}
	layout := slices.Clone(parts[1:])
	parts = append(parts, l.padding(t, padNaN))
	if !spellsLayout(params[1:], t.rank()) {
		return described, parts, 1
	}
	for i, v := range layout {
		parts = append(parts, l.Convert(ir.OpNarrow, v, params[1+i].typ.ir.Elem))
	}
	return described, parts, 1 + len(layout)
}

// spellsLayout reports whether params start with the i32 sizes and i64 strides that Triton passes after a descriptor.
// They say nothing that the tensor does not, so they are no parameters of their own.
func spellsLayout(params []param, rank int) bool {
	want := append(slices.Repeat([]ir.Type{ir.Scalar(ir.I32)}, rank), slices.Repeat([]ir.Type{ir.Scalar(ir.I64)}, rank)...)
	return len(params) >= len(want) && slices.Equal(partTypes(paramTypes(params[:len(want)])...), want)
}
