package prim

import (
	"strings"
	"testing"
)

func TestEveryOpHasARow(t *testing.T) {
	for op := range NumOps {
		if ops[op].name == "" || ops[op].rule == nil {
			t.Errorf("op %d has no row", op)
		}
	}
}

func TestPrintAndVerify(t *testing.T) {
	x := NewParam(Type{Float32, []int{Any, 3}})
	top := Must(Reduce, &Attr{Axes: []int{1}, Combine: Max}, nil, x)
	y := Must(Mul, nil, nil, top, NewConst(ScalarOf(Float32, Float32.Bits(0.5))))
	f := &Func{Params: []*Node{x}, Results: []*Node{y}}
	want := `%0 = param : float32[?, 3]
%1 = reduce axes=[1] combine=max %0 : float32[?, 1]
%2 = const {0.5} : float32[]
%3 = mul %1, %2 : float32[?, 1]
return %3
`
	if got := f.String(); got != want || f.Verify() != nil {
		t.Errorf("got\n%s%v\nwant\n%s", got, f.Verify(), want)
	}
	y.Type = x.Type
	if err := f.Verify(); err == nil || !strings.Contains(err.Error(), "%3 = mul has type float32[?, 3]") {
		t.Errorf("a wrong type gave %v", err)
	}
}
