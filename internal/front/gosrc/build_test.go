package gosrc_test

import (
	_ "embed"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

//go:embed plain_test.go
var plainSource []byte

//go:embed corners_test.go
var cornerSource []byte

// The interpreter runs each function as the front end wrote it, and again once it is optimised.
func TestAgreesWithGo(t *testing.T) {
	library, err := gosrc.LoadLibrary(fstest.MapFS{"plain.go": {Data: plainSource}, "corners.go": {Data: cornerSource}})
	if err != nil {
		t.Fatal(err)
	}
	inputs := []int32{-7, -1, 0, 1, 2, 3, 4, 6, 9}
	for _, functions := range []map[string]func(a, b int32) int32{plainGo, corners} {
		for _, name := range slices.Sorted(maps.Keys(functions)) {
			t.Run(name, func(t *testing.T) {
				for stage, f := range stagesOf(t, library, name) {
					for _, a := range inputs {
						for _, b := range inputs {
							if got, want := call(t, f, a, b), functions[name](a, b); got != want {
								t.Fatalf("%s, (%d, %d) gives %d, but Go gives %d", stage, a, b, got, want)
							}
						}
					}
				}
			})
		}
	}
}

func stagesOf(t *testing.T, library *gosrc.Library, name string) map[string]*ir.Func {
	t.Helper()
	written := verified(t)(library.Build(name))
	optimised := written.Clone()
	opt.Optimize(optimised, nil)
	return map[string]*ir.Func{"as written": written, "optimised": verified(t)(optimised, nil)}
}

func call(t *testing.T, f *ir.Func, a, b int32) int32 {
	t.Helper()
	got, err := interp.Call(t.Context(), f, [][]uint64{{uint64(uint32(a))}, {uint64(uint32(b))}}, nil, interp.Options{})
	if err != nil {
		t.Fatalf("(%d, %d): %v", a, b, err)
	}
	return int32(got[0][0])
}

func verified(t testing.TB) func(*ir.Func, error) *ir.Func {
	return func(f *ir.Func, err error) *ir.Func {
		t.Helper()
		if err == nil {
			err = ir.Verify(f)
		}
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
}

const header = "package kernels\n\nimport \"github.com/tilego/tilego/tl\"\n\n"

// loadOne returns the only kernel in some declarations.
func loadOne(t testing.TB, source string) front.Kernel {
	t.Helper()
	kernels, err := gosrc.Load(fstest.MapFS{"k.go": {Data: []byte(header + source)}})
	if err != nil || len(kernels) != 1 {
		t.Fatalf("got %d kernels and %v", len(kernels), err)
	}
	return kernels[0]
}

func opsOf(f *ir.Func, code ir.Code) []*ir.Op {
	return slices.DeleteFunc(slices.Collect(f.All()), func(op *ir.Op) bool { return op.Code != code })
}

func TestLoopForms(t *testing.T) {
	for loop, want := range map[string][2]int{ // fors and whiles
		"for i := range n { sum += i }":                                          {1, 0},
		"for i := range n { if i > sum { break }; sum += i }":                    {1, 0},
		"for i := int32(0); i < 100; i += 8 { sum += i }":                        {1, 0},
		"for i := int32(0); i < n; i += 8 { sum += i }":                          {1, 1},
		"for i := int32(0); i < n; i += 8 / n { sum += i }":                      {0, 1},
		"for i := int32(0); i < x.Load(0); i++ { sum += i }":                     {1, 0},
		"for i := int32(0); i < x.Load(0); i++ { x.Store(0, i) }":                {0, 1},
		"for i := int32(0); i < x.Elem(0).Volatile().Load(); i++ { sum += i }":   {0, 1},
		"for sum < n { sum += 2 }":                                               {0, 1},
		"for i := range int32(4) { sum += i }":                                   {1, 0},
		"for i := range tl.Unroll(4) { sum += i }":                               {0, 0},
		"for i := int32(0); i < tl.Unroll(4); i++ { sum += i }":                  {0, 0},
		"for s := int32(8); s > 0; s /= 2 { sum += tl.ReduceSum(tl.Arange(s)) }": {0, 0},
	} {
		f := verified(t)(loadOne(t, "func K(x tl.Tensor[int32], n int32) { sum := n; "+loop+"; x.Store(sum, 0) }").Build(front.Binding{}))
		if got := [2]int{len(opsOf(f, ir.OpFor)), len(opsOf(f, ir.OpWhile))}; got != want {
			t.Errorf("%s has %v fors and whiles, want %v", loop, got, want)
		}
	}
}

// What a launch knows of its arguments rules out wrapping, so these cost no more than a plain counted loop.
func TestOrdinaryLoopsStayPlain(t *testing.T) {
	for _, header := range []string{
		"i := tl.ProgramID(0); i < n; i += tl.NumPrograms(0)", "i := tl.ProgramID(0) * 256; i < x.Dim(0); i += tl.NumPrograms(0) * 256",
		"i := int32(0); i < n; i += 64", "i := sum; i < n; i += n", "i := int32(1); i <= n; i++", "i := n - 1; i >= 0; i--", "i := n; i > n/2; i -= 4",
	} {
		k := loadOne(t, "func K(x tl.Tensor[int32], n int32) { sum := x.Load(0); for "+header+" { sum += x.Load(i) }; x.Store(sum, 0) }")
		small := compile.Fact{Divisor: 1, Class: compile.Small}
		unit, err := compile.Build(k, compile.Spec{Facts: []compile.Fact{{}, small, small, small}, SmallGrid: true}, compile.Options{Verify: true})
		if err == nil {
			err = unit.Optimize(nil)
		}
		if err != nil {
			t.Fatal(err)
		}
		if len(opsOf(unit.Func, ir.OpWhile)) > 0 {
			t.Errorf("for %s keeps its while:\n%v", header, ir.Print(unit.Func))
		}
	}
}

func TestFlagsOfOps(t *testing.T) {
	for _, test := range []struct {
		expr string
		code ir.Code
		want ir.Flags
	}{
		{"v*v + v", ir.OpMul, ir.Fusable},
		{"float32(v*v) + v", ir.OpMul, 0},
		{"v / v", ir.OpDiv, 0},
		{"float32(tl.FastFMA(tl.F16(v), tl.F16(v), tl.F16(v)))", ir.OpFMA, ir.Approx},
		{"tl.FastDiv(v, v)", ir.OpDiv, ir.Approx},
		{"tl.FastExp(v)", ir.OpMath, ir.Approx},
		{"tl.Dot(v, v, 0)", ir.OpDot, 0},
		{"tl.FastDot(v, v, 0)", ir.OpDot, ir.TF32},
		{"tl.FastDot(tl.F8E4M3(v), tl.F8E5M2(v), 0)", ir.OpDot, ir.Approx},
		{"v + x.Base().Volatile().Streaming().Load()", ir.OpLoad, ir.Volatile | ir.Streaming},
	} {
		k := loadOne(t, "func K(x tl.Tensor[float32]) { v := x.Tiles(16, 16).Load(0, 0); x.Tiles(16, 16).Store("+test.expr+", 0, 0) }")
		ops := slices.DeleteFunc(opsOf(verified(t)(k.Build(front.Binding{})), test.code), func(op *ir.Op) bool { return !op.Result().Type.Elem.IsFloat() })
		if len(ops) != 1 || ops[0].Flags != test.want {
			t.Errorf("%s: want one %v with flags [%v]", test.expr, test.code, test.want)
		}
	}
}

func TestAtomicOptions(t *testing.T) {
	for options, want := range map[string]ir.Atomic{
		"":                              {Update: ir.UMax, Order: ir.AcqRel, Scope: ir.Device},
		", tl.Relaxed":                  {Update: ir.UMax, Order: ir.Relaxed, Scope: ir.Device},
		", tl.SystemScope, tl.Release":  {Update: ir.UMax, Order: ir.Release, Scope: ir.System},
		", tl.Acquire, tl.ProgramScope": {Update: ir.UMax, Order: ir.Acquire, Scope: ir.Program},
	} {
		f := verified(t)(loadOne(t, "func K(p tl.Ptr[uint32]) { tl.AtomicMax(p, 1"+options+") }").Build(front.Binding{}))
		if got := opsOf(f, ir.OpAtomic)[0].Attr; got != want {
			t.Errorf("options %q give %v, want %v", options, got, want)
		}
	}
}

func TestInlinePTX(t *testing.T) {
	f := verified(t)(loadOne(t, `func K(x tl.Tensor[uint32]) {
		halves := tl.PTX[[2]uint16]("mov.b32 {$0, $1}, $2;", "=h,=h,r", 1, x.Tiles(8).Load(0))
		x.Tiles(8).Store(uint32(halves[1]), 0)
	}`).Build(front.Binding{}))
	op := opsOf(f, ir.OpAsm)[0]
	if want := []ir.Type{ir.Tile(ir.I16, 8), ir.Tile(ir.I16, 8)}; !slices.Equal(ir.TypesOf(op.Results), want) || op.Effects() != 0 {
		t.Errorf("got results %v and effects %v", ir.TypesOf(op.Results), op.Effects())
	}
}

func TestHintStaysInItsBranch(t *testing.T) {
	f := verified(t)(loadOne(t, `func K(p tl.Ptr[int32], n int32) {
		if n%16 == 0 {
			p.Store(tl.Within(tl.MultipleOf(n, 16), 0, 64))
		}
	}`).Build(front.Binding{}))
	hint := opsOf(f, ir.OpStore)[0].Args[1].Hint
	if f.Body.Params[1].Hint != nil || !slices.Equal(hint.Divisibility, []int64{16}) || *hint.Range != (ir.Range{Max: 64}) {
		t.Errorf("the parameter has hint %v, and the stored value %v", f.Body.Params[1].Hint, hint)
	}
}

func loadDesign(t testing.TB) (softmax, attention front.Kernel) {
	t.Helper()
	kernels, err := gosrc.LoadPaths("testdata/design.go")
	if err != nil {
		t.Fatal(err)
	}
	return kernels[0], kernels[1]
}

func designBinding() front.Binding {
	return front.Binding{
		Types:  map[string]front.Elem{"T": {Kind: ir.BF16}},
		Consts: map[string]int32{"width": 781, "d": 64, "bm": 128, "bn": 32, "causal": 1},
	}
}

func TestAttention(t *testing.T) {
	_, attention := loadDesign(t)
	f := verified(t)(attention.Build(designBinding()))
	if got, want := len(f.Body.Params), 4*(1+3+3)+1; got != want {
		t.Fatalf("got %d parameters, want %d: each tensor's rank follows from its use", got, want)
	}
	for _, param := range f.Body.Params {
		if hinted := param.Hint != nil; hinted != (param.Name == "k.size1") {
			t.Errorf("%s has hint %v, but only the size that Dim reads is limited", param.Name, param.Hint)
		}
	}
	for _, view := range opsOf(f, ir.OpView) {
		if len(view.Args) != 7 || slices.ContainsFunc(view.Args, func(v *ir.Value) bool { return v.Def != nil }) {
			t.Errorf("the view at %v is not made of a tensor's own parameters", view.Pos)
		}
	}
	for op := range f.All() {
		if op.Pos.File != "testdata/design.go" {
			t.Errorf("%v is placed at %v", op.Code, op.Pos)
		}
	}
	var carried []string
	for _, v := range opsOf(f, ir.OpFor)[0].Results {
		carried = append(carried, v.Name)
	}
	if want := []string{"top", "sum", "acc", ""}; !slices.Equal(carried, want) {
		t.Errorf("the loop carries %q, want %q", carried, want)
	}
}

func TestBadBindings(t *testing.T) {
	softmax, attention := loadDesign(t)
	for want, test := range map[string]struct {
		kernel front.Kernel
		spoil  func(*front.Binding)
	}{
		"Softmax needs a value for width":                                   {softmax, func(b *front.Binding) { b.Consts = nil }},
		"Softmax needs a type for T":                                        {softmax, func(b *front.Binding) { b.Types = nil }},
		"Tensor.Tiles needs sizes of 1 or more, but one is 0":               {softmax, func(b *front.Binding) { b.Consts["width"] = 0 }},
		"Tensor.Tiles is given 2 sizes, but in has 3 axes":                  {softmax, func(b *front.Binding) { b.Ranks = map[string]int{"in": 3} }},
		"Tensor.Tiles is given 2 sizes, but q has 1 axis left after At":     {attention, func(b *front.Binding) { b.Ranks = map[string]int{"q": 2} }},
		"T cannot be float64: Attention takes tl.F16 | tl.BF16 | float32":   {attention, func(b *front.Binding) { b.Types["T"] = front.Elem{Kind: ir.F64} }},
		"a tile of shape [1, 2147483647] is too large: the limits are 4194": {softmax, func(b *front.Binding) { b.Consts["width"] = 1<<31 - 1 }},
	} {
		binding := designBinding()
		test.spoil(&binding)
		if _, err := test.kernel.Build(binding); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	source, err := os.ReadFile("testdata/design.go")
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := gosrc.Load(fstest.MapFS{"design.go": {Data: source}}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkBuild(b *testing.B) {
	softmax, attention := loadDesign(b)
	for rank, k := range map[int]front.Kernel{2: softmax, 3: attention} {
		binding := designBinding()
		binding.Ranks = map[string]int{"out": rank, "in": rank, "q": rank, "k": rank, "v": rank}
		b.Run(k.Name(), func(b *testing.B) {
			for b.Loop() {
				if _, err := k.Build(binding); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
