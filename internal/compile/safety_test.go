package compile_test

import (
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/gpu/write/ptx"
	"github.com/tilego/tilego/internal/ir"
)

// ptxFor compiles a launch whose arguments are ints, bools, and shapes of F16 tensors or, if of rank 1, of int32 ones.
func ptxFor(t *testing.T, folder, name, target string, options compile.Options, grid int, values ...any) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	kernels, err := source.LoadPath(folder)
	check(err)
	k, err := source.Find(kernels, name)
	check(err)
	args := make([]compile.Arg, len(values))
	for i, value := range values {
		switch value := value.(type) {
		case int:
			args[i] = compile.Arg{Elem: front.Elem{Kind: ir.I32}, Bits: uint64(value)}
		case bool:
			args[i] = compile.Arg{Elem: front.Elem{Kind: ir.I1}, Bits: map[bool]uint64{true: 1}[value]}
		case []int64:
			a := compile.Arg{Elem: front.Elem{Kind: ir.I32}, Bits: uint64(i+1) << 32, InMemory: true, Sizes: value, Strides: []int64{1}}
			if len(value) == 2 {
				a.Elem.Kind, a.Strides = ir.F16, []int64{value[1], 1}
			}
			a.Buffer = a.Reach(front.Tensor)
			args[i] = a
		}
	}
	l, err := compile.Specialise(k, [3]int{grid, 1, 1}, args, nil)
	check(err)
	u, err := compile.Build(k, l.Spec(), options)
	check(err)
	gpu, err := compile.GPUTarget(target)
	check(err)
	lowered, err := u.Lower(gpu)
	check(err)
	text, err := u.Write(ptx.Write, lowered, gpu)
	check(err)
	return string(text)
}

const pointerKernels = "../../testdata/pointers"

func TestProvedLaunchesRunUncheckedCode(t *testing.T) {
	square, odd, table := []int64{4096, 4096}, []int64{1000, 1000}, []int64{4096}
	for _, c := range []struct {
		folder, name string
		grid         int
		args         []any
	}{
		{pointerKernels, "Softmax", 1000, []any{odd, odd, table, 1000, 1024, false}},
		{pointerKernels, "Product", 64, []any{odd, odd, odd, table, 1000, 1000, 1000, 128, 128, 32, false}},
		{pointerKernels, "Product", 1024, []any{square, square, square, table, 4096, 4096, 4096, 128, 128, 32, false}},
		{"../../kernels", "MatMul", 132, []any{square, square, square, 128, 128, 64, false}},
		{pointerKernels, "Banded", 132, []any{square, square, square, table, 128, 256, 64, false}},
		{pointerKernels, "Banded", 132, []any{odd, odd, odd, table, 128, 128, 64, false}},
	} {
		got := ptxFor(t, c.folder, c.name, "sm_90", compile.Options{}, c.grid, c.args...)
		if got != ptxFor(t, c.folder, c.name, "sm_90", compile.Options{Unchecked: true}, c.grid, c.args...) || strings.Contains(got, "atom") {
			t.Errorf("%s%v has checks", c.name, c.args)
		}
	}
}

func TestChecksThatStayKeepVectorsAndPipelines(t *testing.T) {
	square, table := []int64{4096, 4096}, []int64{4096}
	for name, c := range map[string]struct {
		args  []any
		marks []string
	}{
		"Softmax": {[]any{square, square, table, 4096, 4096, true}, []string{"ld.global.nc.v4", "st.global.v4"}},
		"Banded":  {[]any{square, square, square, table, 128, 128, 64, true}, []string{"cp.async.bulk.tensor.2d.shared", "cp.async.bulk.tensor.2d.global"}},
		"Product": {
			[]any{square, square, square, table, 4096, 4096, 4096, 128, 128, 32, true},
			[]string{"cp.async.cg", "wgmma.mma", "wgmma.wait_group.sync.aligned 1", "st.global.v4"},
		},
	} {
		got := ptxFor(t, pointerKernels, name, "sm_90", compile.Options{Warps: 4}, 1024, c.args...)
		unchecked := ptxFor(t, pointerKernels, name, "sm_90", compile.Options{Warps: 4, Unchecked: true}, 1024, c.args...)
		if !strings.Contains(got, "atom") {
			t.Errorf("%s has no checks", name)
		}
		for _, mark := range c.marks {
			if n, want := strings.Count(got, mark), strings.Count(unchecked, mark); n != want || want == 0 {
				t.Errorf("%s has %s %d times, and %d times when unchecked", name, mark, n, want)
			}
		}
	}
}
