package thread_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/ir"
)

func parse(t *testing.T, name string) *target.Target {
	gpu, err := target.Parse(name)
	if err != nil {
		t.Fatal(err)
	}
	return gpu
}

func TestEveryIntrinsicHasASampleAndParsesBack(t *testing.T) {
	seen := map[thread.Intrinsic]bool{}
	var used [thread.NumCodes]bool
	cdna, err := target.ParseAMD("gfx950:direct+:transpose+")
	if err != nil {
		t.Fatal(err)
	}
	pvc, err := target.ParseIntel("visa-pvc")
	if err != nil {
		t.Fatal(err)
	}
	samples := threadtest.Samples
	for _, s := range slices.Concat(samples(parse(t, "sm_90")), samples(cdna), samples(target.Vulkan()), samples(pvc)) {
		for op := range s.Kernel.Func.All() {
			if in, ok := op.Attr.(thread.Intrinsic); ok && !seen[in] {
				seen[in], used[in.Code] = true, true
				if back, err := thread.ParseIntrinsic(in.String()); back != ir.Intrinsic(in) {
					t.Errorf("%v comes back as %v, %v", in, back, err)
				}
			}
		}
	}
	for code := thread.None + 1; code < thread.NumCodes; code++ {
		if !used[code] {
			t.Errorf("no sample uses %v", code)
		}
	}
	for _, text := range []string{"", "lod", "load fast", "async.wait count=-1", "atomic update=nand"} {
		if in, err := thread.ParseIntrinsic(text); err == nil {
			t.Errorf("%q parses as %v", text, in)
		}
	}
}

func TestMisfitsAreRefused(t *testing.T) {
	type builder = *threadtest.Builder
	for _, c := range []struct {
		want  string
		build func(b builder, p, x *ir.Value)
	}{
		{"at most 16 bytes", func(b builder, p, _ *ir.Value) { b.LoadGlobal(0, ir.F64, 4, p, nil) }},
		{"a fill for each result", func(b builder, p, x *ir.Value) { b.LoadGlobal(0, ir.I32, 2, p, nil, x) }},
		{"must be [i32 i1]", func(b builder, p, x *ir.Value) { b.StoreShared(p, nil, x) }},
		{"an option that it does not take", func(b builder, p, x *ir.Value) { b.StoreGlobal(thread.Volatile, p, nil, x) }},
		{"in steps of 32", func(b builder, _, x *ir.Value) { b.BarrierSync(x, 48) }},
		{"sm_80 has no such instruction", func(b builder, _, _ *ir.Value) { b.Elect() }},
		{"sm_80 has no such instruction", func(b builder, p, x *ir.Value) {
			b.Atomic(ir.Atomic{Update: ir.Max}, p, nil, b.Cast(x, ir.Scalar(ir.F32)))
		}},
		{"no scalar", func(b builder, _, _ *ir.Value) { b.Iota(ir.ShapeOf(4), 0) }},
		{"bytes of shared memory", func(b builder, _, _ *ir.Value) { b.Kernel.SharedBytes = 1 << 20 }},
		{"a swizzle of 128 bytes does not suit rows of 64", func(b builder, _, _ *ir.Value) {
			b.Kernel.TensorMaps = []thread.TensorMap{{Elem: ir.F16, Sizes: []thread.Quantity{thread.Fixed(9)}, Box: []int{32}, Swizzle: 128}}
		}},
	} {
		complaint := func() (text string) {
			defer func() { text += fmt.Sprint(recover()) }()
			b := threadtest.New(1, 0, "p")
			c.build(b, b.Func.Body.Params[0], b.Thread)
			return fmt.Sprint(thread.Verify(b.Kernel, parse(t, "sm_80")))
		}()
		if !strings.Contains(complaint, c.want) {
			t.Errorf("got %s, want %s", complaint, c.want)
		}
	}
}

func TestPackingFolds(t *testing.T) {
	b := threadtest.New(1, 0)
	if b.Pack(b.Unpack(b.Thread, ir.F16)...) != b.Thread {
		t.Error("pack does not undo unpack")
	}
	if bits, _ := b.Pack(b.I32(1), b.I32(2)).Const(); bits != 2<<32|1 {
		t.Errorf("constants pack to %#x", bits)
	}
	half := b.Convert(ir.OpFConvert, b.Cast(b.Thread, ir.Scalar(ir.F32)), ir.BF16)
	if got := thread.CodeOf(b.Pack(half, half).Def); got != thread.ConvertPair {
		t.Errorf("two conversions pack by %v", got)
	}
}

func TestResolve(t *testing.T) {
	f := threadtest.New(1, 0, "p").Func
	f.AddParam("n", ir.Scalar(ir.I32))
	n := thread.FromParam(1)
	m := thread.TensorMap{Elem: ir.F32, Sizes: []thread.Quantity{n, thread.Fixed(3)}, Strides: []thread.Quantity{n}}
	for _, c := range []struct {
		p, n uint64
		want string
	}{{32, 8, "{32 [8 3] [32]} <nil>"}, {8, 8, "aligned"}, {32, 0xFFFFFFFF, "axis of -1"}, {32, 5, "stride of 20"}} {
		if got := fmt.Sprint(m.Resolve(f, []uint64{c.p, c.n})); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
