package hostir

import (
	"testing"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

var f32 = front.Elem{Kind: ir.F32}

func TestPrint(t *testing.T) {
	f := &Func{Name: "f"}
	x := f.Op(Arg, f.Param("args", Type{Kind: Args}), IntOf(1))
	f.Op(Shape, f.Op(TensorOf, x))
	f.Check(f.Call("check_tensor", TextOf("\"é??/\n"), x, TextOf("")))
	data := f.As(PointerTo(f32, true), Data, f.Op(TensorOf, x))
	f.If([]*Value{f.Call("divides", IntOf(16), f.Op(Bits, data))}, func() { f.Return(Literal(Status, "0")) })
	f.Return(f.Call("check_pointer", TextOf("x"), data, IntOf(1)))
	const want = `int f(const tilego_value *args) {
  int status;
  tilego_value v0 = args[1];
  if ((status = tilego_check_tensor("\"\303\251\?\?/\n", v0, ""))) return status;
  const float *v1 = tilego_data(tilego_tensor_of(v0));
  if (tilego_divides(16, (uintptr_t)v1)) {
    return 0;
  }
  return tilego_check_pointer("x", v1, 1);
}
`
	if got := f.String(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestOpsAreVerifiedWhenBuilt(t *testing.T) {
	value := func(t Type) *Value { return new(Func).Param("x", t) }
	tensor, writer := value(Type{Kind: Tensor}), &Func{}
	writer.Param("out", PointerTo(f32, false))
	for name, build := range map[string]func(f *Func){
		"an operand of another kind":  func(f *Func) { f.Op(Shape, IntOf(1)) },
		"an operand too many":         func(f *Func) { f.Op(Shape, tensor, tensor) },
		"a result of another kind":    func(f *Func) { f.As(NumberOf(f32), Data, tensor) },
		"data with no element type":   func(f *Func) { f.Op(Data, tensor) },
		"a float as an integer":       func(f *Func) { f.Op(Integer, value(NumberOf(f32))) },
		"scratch of no fixed size":    func(f *Func) { f.Op(Scratch, f.Call("count", tensor)) },
		"a pack of values":            func(f *Func) { f.Op(MakePack, f.Op(Bits, IntOf(1))) },
		"an unknown builtin":          func(f *Func) { f.Call("abort") },
		"a builtin's wrong operand":   func(f *Func) { f.Call("count", IntOf(1)) },
		"const data that is written":  func(f *Func) { f.Invoke(writer, value(PointerTo(f32, true))) },
		"a check of no status":        func(f *Func) { f.Check(f.Call("count", tensor)) },
		"a condition that is no bool": func(f *Func) { f.If([]*Value{tensor}, func() {}) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if _, explained := recover().(string); !explained {
					t.Error("it was taken")
				}
			}()
			build(&Func{})
		})
	}
}
