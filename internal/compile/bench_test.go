package compile_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/tool/emit"
)

// statements are what a long kernel repeats. K stands for the number of the repeat.
var statements = [][2]string{
	{"update", "out.Store(out.Load(K, 0)+x, K, 0)"},
	{"chain", "x = x*float32(in.Load(K, 0)) + 1"},
	{"reduce", "x -= tl.ReduceMax(x, 1) + tl.ReduceSum(x, 0)"},
	{"transpose", "x += tl.Trans(x)"},
	{"dot", "x = tl.Dot(tl.F16(x), in.Load(K, 0), x)"},
	{"loop", "for j := range n { x = tl.Dot(in.Load(K, j), in.Load(j, K), x) }"},
	{"branch", "if n > K { x += out.Load(K, 1) }"},
}

// BenchmarkLength shows how the time from source to binary grows with a kernel's length, which should be in proportion.
func BenchmarkLength(b *testing.B) {
	for _, target := range []string{"amd64-avx512", "sm_80", "sm_90"} {
		for _, statement := range statements {
			for _, count := range []int{30, 300} {
				b.Run(fmt.Sprintf("%s/%s/%d", target, statement[0], count), func(b *testing.B) {
					files := longKernel(statement[1], count)
					for b.Loop() {
						if err := compileFor(target, files); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		}
	}
}

func longKernel(statement string, count int) fstest.MapFS {
	text := []byte(`package long
		import "github.com/tilego/tilego/tl"
		func Long(a tl.Tensor[float32], b tl.Tensor[tl.F16], n int32) {
			out, in := a.Tiles(64, 64), b.Tiles(64, 64)
			x := float32(in.Load(0, 0))
	`)
	for k := range count {
		text = fmt.Appendln(text, strings.ReplaceAll(statement, "K", fmt.Sprint(k)))
	}
	return fstest.MapFS{"long.go": {Data: append(text, "out.Store(x, 0, 0)\n}"...)}}
}

func compileFor(target string, files fstest.MapFS) error {
	kernels, err := source.Load(files)
	if err != nil {
		return err
	}
	unit, err := compile.Build(kernels[0], compile.Spec{SmallGrid: true}, compile.Options{})
	if err == nil {
		_, err = emit.Write(unit, target, emit.Binary)
	}
	return err
}
