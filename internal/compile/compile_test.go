package compile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

var (
	f16 = front.Elem{Kind: ir.F16}
	i32 = front.Elem{Kind: ir.I32}
	i64 = front.Elem{Kind: ir.I64}
)

// fake is a kernel of some f16 tensors, which its body builds on.
type fake struct {
	tensors int
	body    func(*ir.Builder)
}

func (fake) Name() string { return "fake" }

func (fake) TypeParams() []front.TypeParam { return nil }

func (k fake) Params() (params []front.Param) {
	for i := range k.tensors {
		params = append(params, front.Param{Name: fmt.Sprint("t", i), Class: front.Tensor, Elem: f16})
	}
	return params
}

func (k fake) Build(front.Binding) (*ir.Func, error) {
	f := ir.NewFunc("fake")
	k.body(ir.NewBuilder(f))
	return f, nil
}

func vector(address uint64, size, stride int64) Arg {
	return Arg{Elem: f16, Bits: address, InMemory: true, Sizes: []int64{size}, Strides: []int64{stride}}
}

func specialise(t *testing.T, args ...Arg) Launch {
	l, err := Specialise(fake{tensors: len(args)}, [3]int{1, 1, 1}, args, nil)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestFacts(t *testing.T) {
	for _, c := range []struct {
		arg  Arg
		want []Fact
	}{
		{vector(256, 32, 1), []Fact{{16, Any, 1, false}, {16, Small, 0, false}, {1, One, 0, false}}},
		{vector(264, 24, 12), []Fact{{2, Any, 1, false}, {8, Small, 0, false}, {4, Small, 0, false}}},
		{vector(256, 0, -16), []Fact{{16, Any, 1, false}, {16, MayEmpty, 0, false}, {16, Any, 0, false}}},
		{vector(256, 1<<31+1, 0), []Fact{{16, Any, 1, false}, {1, Positive, 0, false}, {16, Zero, 0, false}}},
	} {
		if got := specialise(t, c.arg).facts; !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v, want %v", c.arg, got, c.want)
		}
	}
	if specialise(t, vector(256, 32, 1)).Key != specialise(t, vector(4096, 4800, 1)).Key {
		t.Error("launches with the same facts have different keys")
	}
}

type pointing struct{ fake }

func (pointing) Params() []front.Param {
	return []front.Param{{Name: "p", Class: front.Pointer, Elem: f16}}
}

func TestCompactMemory(t *testing.T) {
	keys := map[Key]bool{}
	for bytes, want := range map[uint64]bool{1 << 32: true, 1<<32 + 2: false} {
		l, err := Specialise(pointing{}, [3]int{1, 1, 1}, []Arg{{Elem: f16, Bits: 256, InMemory: true, Buffer: Span{256, 256 + bytes}}}, nil)
		if err != nil || l.facts[0].Compact != want || keys[l.Key] {
			t.Errorf("%d bytes: got %v and %v, want compact %t and a key of its own", bytes, l.facts, err, want)
		}
		keys[l.Key] = true
	}
}

func TestOverlapIsTransitive(t *testing.T) {
	// The last joins the first two. The third only touches the second, and the fourth is empty.
	l := specialise(t, vector(1000, 8, 1), vector(1032, 8, 1), vector(1048, 8, 1), vector(1004, 0, 1), vector(1032, 10, -1))
	var groups []int
	for tensor := range slices.Chunk(l.facts, 3) {
		groups = append(groups, tensor[0].Alias)
	}
	if want := []int{1, 1, 3, 4, 1}; !slices.Equal(groups, want) {
		t.Errorf("got %v, want %v", groups, want)
	}
}

func TestConvert(t *testing.T) {
	u32 := front.Elem{Kind: ir.I32, Unsigned: true}
	for _, c := range []struct {
		n        int64
		to       front.Elem
		signless bool
		want     string
	}{
		{-1, i32, false, "0xffffffff"},
		{-1, u32, false, "-1 does not fit in uint32"},
		{-1 << 31, i32, false, "0x80000000"},
		{-1<<31 - 1, i32, true, "-2147483649 does not fit in int32"},
		{1 << 31, i32, false, "2147483648 does not fit in int32"},
		{1 << 31, i32, true, "0x80000000"},
		{1 << 32, u32, false, "4294967296 does not fit in uint32"},
		{-2, f16, false, "0xc000"},
	} {
		bits, err := Convert(i64, uint64(c.n), c.to, c.signless)
		got := fmt.Sprintf("%#x", bits)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestFaultsNameStageAndKernel(t *testing.T) {
	for want, body := range map[string]func(*ir.Builder){
		"fake: internal error in front: oops": func(*ir.Builder) { panic("oops") },
		"fake: internal error in front: bad IR after front": func(b *ir.Builder) {
			b.Arith(ir.OpAdd, b.Int(ir.Scalar(ir.I32), 1), b.Int(ir.Scalar(ir.I64), 1))
		},
	} {
		_, err := Build(fake{body: body}, Spec{}, Options{Verify: true})
		if _, ok := errors.AsType[*InternalError](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
