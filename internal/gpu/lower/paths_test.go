package lower_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/kernels"
	"github.com/tilego/tilego/tilegotest"
)

func fused(kind ir.Kind, warps, bm, bn, bk int, transA, transB bool) sample {
	const m, n, k = 272, 336, 208
	a, b := of(kind, m, k), of(kind, k, n)
	if transA {
		a = of(kind, k, m)
	}
	if transB {
		b = of(kind, n, k)
	}
	return sample{"Fused", warps, 0, []any{of(kind, m, n), a, b, of(kind, n), of(kind, m, n), bm, bn, bk, transA, transB}}
}

func guarded(warps, bm int, asserts bool) sample {
	return sample{"Guarded", warps, 0, []any{of(ir.F16, 100, 128), of(ir.F16, 100, 144), of(ir.F16, 144, 128), bm, 128, 32, asserts}}
}

func attend(kernel string, warps int, d int64, bm, bn int, causal bool) sample {
	x := of(ir.BF16, 2, 400, d)
	return sample{kernel, warps, 0, []any{x, x, x, x, 0.125, int(d), bm, bn, causal}}
}

func routed(warps, bm, bn int) sample {
	return sample{"Routed", warps, 0, []any{of(ir.F16, 272, 256), of(ir.F16, 272, 192), of(ir.F16, 64, 256), of(ir.I32, 1), of(ir.I32, 3), bm, bn, 64}}
}

var centred = sample{"Centred", 1, 0, []any{of(ir.F32, 3*16384), of(ir.F32, 16384), of(ir.I32, 1), of(ir.I32, 1), 16384}}

func copyOf(kind ir.Kind, warps int, cols int64, rows, width int) sample {
	return sample{"Copy", warps, 0, []any{of(kind, 19, cols), of(kind, 19, cols), rows, width}}
}

// paths are launches that must use the listed intrinsics on sm_90, and must not use those marked with a minus.
var paths = []struct {
	sample
	grid tilego.Grid
	uses string
}{
	{fused(ir.F16, 8, 128, 256, 64, false, false), tilego.Grid{2}, "GroupMMA TensorLoad TensorStore StoreMatrix GrowRegisters -AsyncCopy"},
	{fused(ir.F16, 4, 64, 64, 32, true, false), tilego.Grid{7}, "GroupMMA TensorLoad TensorStore -GrowRegisters"},
	{fused(ir.BF16, 8, 64, 128, 16, true, true), tilego.Grid{3}, "GroupMMA TensorLoad"},
	{fused(ir.BF16, 16, 256, 96, 48, false, true), tilego.Grid{3}, "GroupMMA TensorLoad GrowRegisters"},
	{fused(ir.F16, 8, 128, 160, 32, false, false), tilego.Grid{1}, "GroupMMA TensorLoad TensorStore"},
	{fused(ir.F16, 8, 256, 160, 64, false, true), tilego.Grid{2}, "GroupMMA TensorLoad -ClusterRank"},
	{fused(ir.F32, 4, 64, 64, 32, false, true), tilego.Grid{3}, "GroupMMA TensorLoad"},
	{fused(ir.F32, 4, 64, 64, 32, true, false), tilego.Grid{3}, "GroupMMA TensorLoad"},
	{fused(ir.F16, 4, 16, 64, 64, false, false), tilego.Grid{5}, "MMA LoadMatrix TensorLoad -GroupMMA"},
	{fused(ir.F16, 8, 256, 256, 64, false, false), tilego.Grid{3}, "TensorMulticast MbarrierRemote ClusterRank"},
	{fused(ir.F16, 4, 512, 128, 32, true, true), tilego.Grid{2}, "TensorMulticast"},
	{sample{"Integers", 4, 0, []any{of(ir.I32, 70, 48), of(ir.I8, 70, 208), of(ir.I8, 48, 208), 64, 32, 64}}, tilego.Grid{2, 2}, "GroupMMA TensorLoad"},
	{sample{"Pointers", 4, 4, []any{of(ir.F16, 64, 128), of(ir.F16, 64, 320), of(ir.F16, 320, 128), 128, 320, 64, 64, 32}},
		tilego.Grid{1, 2}, "GroupMMA TensorLoad -AsyncCopy"},
	{sample{"Pointers", 2, 4, []any{of(ir.F16, 64, 128), of(ir.F16, 64, 320), of(ir.F16, 320, 128), 128, 320, 64, 64, 32}},
		tilego.Grid{1, 2}, "AsyncCopy -TensorLoad"},
	{sample{"MatMul", 4, 0, []any{of(ir.F16, 67, 45), of(ir.F16, 67, 205), of(ir.F16, 45, 205), 64, 32, 64, false}},
		tilego.Grid{3}, "GroupMMA AsyncCopy LoadShared"},
	{sample{"Integers", 4, 0, []any{of(ir.I32, 70, 48), of(ir.I8, 70, 203), of(ir.I8, 48, 203), 64, 32, 64}}, tilego.Grid{2, 2}, "AsyncCopy"},
	{sample{"Pointers", 4, 0, []any{of(ir.F16, 64, 65), of(ir.F16, 64, 129), of(ir.F16, 129, 65), 65, 129, 64, 64, 32}}, tilego.Grid{1}, "AsyncCopy"},
	{guarded(4, 64, false), tilego.Grid{4}, "GroupMMA TensorLoad TensorStore -AsyncCopy"},
	{guarded(8, 256, true), tilego.Grid{2}, "GroupMMA TensorLoad GrowRegisters -AsyncCopy"},
	{sample{"Squares", 4, 3, []any{of(ir.F16, 64, 64), of(ir.F16, 2), of(ir.F16, 2, 64, 64), 64}}, tilego.Grid{1}, "GroupMMA AsyncCopy"},
	{attend("FlashAttention", 8, 128, 128, 128, true), tilego.Grid{4, 2}, "GroupMMA TensorLoad TensorStore -LoadShared -LoadMatrix"},
	{attend("FlashAttention", 4, 96, 64, 64, false), tilego.Grid{7, 2}, "GroupMMA TensorLoad"},
	{attend("FlashAttention", 8, 128, 256, 128, true), tilego.Grid{2, 2}, "TensorMulticast"},
	{attend("Attention", 8, 64, 128, 64, true), tilego.Grid{4, 2}, "GroupMMA TensorLoad -LoadShared"},
	{sample{"Softmax", 4, 0, []any{of(ir.F32, 2, 50000), of(ir.F32, 2, 50000), 65536}}, tilego.Grid{2}, "LoadRemote ClusterRank"},
	{sample{"LayerNorm", 1, 0, []any{of(ir.F16, 3, 9000), of(ir.F16, 3, 9000), of(ir.F16, 9000), of(ir.F16, 9000), 1e-5, 2, 9216}},
		tilego.Grid{2}, "LoadRemote"},
	{sample{"Softmax", 1, 0, []any{of(ir.F16, 9, 781), of(ir.F16, 9, 781), 781}}, tilego.Grid{9}, "LoadShared SyncWarp"},
	{sample{"SoftmaxRows", 2, 0, []any{of(ir.F16, 9, 781), of(ir.F16, 9, 781), 2, 1000}}, tilego.Grid{5}, "LoadShared SyncWarp"},
	{routed(4, 64, 64), tilego.Grid{5}, "CAS GroupMMA TensorLoad TensorStore"},
	{routed(8, 256, 256), tilego.Grid{2}, "CAS TensorMulticast TensorStore -LoadRemote"},
	{centred, tilego.Grid{3}, "CAS Atomic LoadRemote"},
	{copyOf(ir.F16, 4, 1029, 4, 512), tilego.Grid{6, 4}, "LoadShared SyncWarp"},
	{copyOf(ir.F16, 4, 1027, 2, 1000), tilego.Grid{10, 2}, "LoadShared"},
	{copyOf(ir.I8, 2, 2053, 1, 1024), tilego.Grid{19, 3}, "LoadShared"},
}

var intrinsics = map[string]thread.Code{
	"CAS": thread.CAS, "Atomic": thread.Atomic, "GroupMMA": thread.GroupMMA, "MMA": thread.MMA, "LoadMatrix": thread.LoadMatrix, "StoreMatrix": thread.StoreMatrix,
	"TensorLoad": thread.TensorLoad, "TensorStore": thread.TensorStore, "TensorMulticast": thread.TensorMulticast,
	"AsyncCopy": thread.AsyncCopy, "GrowRegisters": thread.GrowRegisters, "MbarrierRemote": thread.MbarrierRemote,
	"ClusterRank": thread.ClusterRank, "LoadRemote": thread.LoadRemote, "LoadShared": thread.LoadShared, "SyncWarp": thread.SyncWarp,
}

func TestPathsAreTaken(t *testing.T) {
	for _, path := range paths {
		used := map[thread.Code]bool{}
		for op := range path.lower(t, "sm_90", path.grid...).Func.All() {
			used[thread.CodeOf(op)] = true
		}
		for _, name := range strings.Fields(path.uses) {
			if name, unwanted := strings.CutPrefix(name, "-"); used[intrinsics[name]] == unwanted {
				t.Errorf("%v: the use of %s is %v", path.sample, name, unwanted)
			}
		}
	}
}

func TestStoresOfWholeTilesNeedNoBarrier(t *testing.T) {
	restamp := tilegotest.Kernel(t, os.DirFS("testdata"), "Restamp")
	for _, test := range []struct {
		apart   bool
		shift   int
		barrier bool
	}{{true, 0, false}, {false, 0, true}, {true, 16, true}} {
		k := sample{"Restamp", 4, 0, []any{of(ir.I32, 112, 32), test.apart, test.shift}}.lower(t, "sm_90", 1)
		if got := slices.ContainsFunc(slices.Collect(k.Func.All()), func(op *ir.Op) bool { return op.Code == ir.OpBarrier }); got != test.barrier {
			t.Errorf("%+v: the use of a barrier is %v", test, got)
		}
		tilegotest.Check(t, restamp, tilego.Grid{1}, tilegotest.Zeros[int32](112, 32), test.apart, test.shift)
	}
}

// Rotation copies the store, and the copy's warps hold other parts of the tile.
func TestCopiesOfAStoreKeepTheirOrder(t *testing.T) {
	k, result := tilegotest.Kernel(t, os.DirFS("testdata"), "StoreBetweenDots").With(tilego.Options{Warps: 4}), tilegotest.Zeros[float32]
	a, b := tilegotest.Zeros[tilego.F16](64, 64), tilegotest.Zeros[tilego.F16](128, 128)
	tilegotest.CheckOn(t, nvidiaDevices(t), k, tilego.Grid{1}, result(64, 64), result(64, 64), a, b, 2)
}

func nvidiaDevices(t *testing.T) []*tilego.Device {
	return slices.DeleteFunc(tilegotest.Devices(t), func(d *tilego.Device) bool { return !strings.HasPrefix(d.Info().Target, "sm_") })
}

func TestAClusterWorksInPlace(t *testing.T) {
	x := tilegotest.Random[float32](1, 2, 10000).Within(1e-5)
	softmax := tilegotest.Kernel(t, kernels.Source(), "Softmax").With(tilego.Options{Warps: 1})
	tilegotest.CheckOn(t, nvidiaDevices(t), softmax, tilego.Grid{2}, x, x, 16384)
}

func TestPathsAgreeWithTheInterpreter(t *testing.T) {
	devices := nvidiaDevices(t)
	program := must(tilego.Load(kernels.Source(), os.DirFS("testdata")))
	t.Cleanup(func() { _ = program.Close() })
	for n, path := range paths {
		t.Run(fmt.Sprint(path.kernel, n), func(t *testing.T) {
			t.Parallel()
			args := slices.Clone(path.args)
			for i, arg := range args {
				if x, ok := arg.(tensor); ok {
					args[i] = x.array(uint64(i))
				}
			}
			k := must(program.Kernel(path.kernel)).With(tilego.Options{Warps: path.warps, Stages: path.stages})
			tilegotest.CheckOn(t, devices, k, path.grid, args...)
		})
	}
}

func (x tensor) array(seed uint64) any {
	var shape []int
	for _, size := range x.sizes {
		shape = append(shape, int(size))
	}
	normal := tilegotest.Random[float32](seed, shape...)
	switch x.kind {
	case ir.F16:
		return tilegotest.Random[tilego.F16](seed, shape...).Within(2e-3)
	case ir.BF16:
		return tilegotest.Random[tilego.BF16](seed, shape...).Within(2e-2)
	case ir.I8:
		bytes := make([]int8, len(normal.Data))
		for i, x := range normal.Data {
			bytes[i] = int8(int(40 * x))
		}
		return tilegotest.Values(bytes, shape...)
	case ir.I32:
		return tilegotest.Zeros[int32](shape...)
	default:
		return normal.Within(1e-2) // FastDot keeps ten bits
	}
}

// The first core of a cluster reports for all: by itself in a product, and otherwise after the cores have compared their parts.
func TestAClusterReportsAnAccessOutsideItsArgument(t *testing.T) {
	for _, d := range nvidiaDevices(t) {
		half := func(shape ...int) any { return must(tilego.Zeros[tilego.F16](d, shape...)) }
		single := func(n int) any { return must(tilego.Zeros[float32](d, n)) }
		index := func(values ...int32) any { return must(tilego.FromSlice(d, values)) }
		for name, launch := range map[string]struct {
			warps int
			args  []any
		}{
			"Routed":  {8, []any{half(256, 256), half(256, 192), half(64, 256), index(1), index(0, 0, 0), 256, 256, 64}},
			"Centred": {1, []any{single(16384), single(30000), index(1), index(0), 16384}},
		} {
			k := tilegotest.Kernel(t, os.DirFS("testdata"), name).With(tilego.Options{Warps: launch.warps})
			if err := k.Launch(d.Stream(), tilego.Grid{1}, launch.args...); err != nil {
				t.Fatal(err)
			}
			if failure, ok := errors.AsType[*tilego.AssertionError](d.Stream().Wait(t.Context())); !ok || !strings.Contains(failure.Message, "outside") {
				t.Errorf("%s on %s: the failure is %v", name, d.Info().Name, failure)
			}
		}
	}
}
