package spirv_test

import (
	"bytes"
	"hash/crc32"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/gpu/write/spirv"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/testing/testenv"
	"github.com/tilego/tilego/kernels"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// lower compiles k with one element type throughout, tiles of 32 and every flag set.
func lower(k front.Kernel, kind ir.Kind, gpu *target.Target) *thread.Kernel {
	b := front.Binding{Types: map[string]front.Elem{}, Consts: map[string]int32{}}
	for _, p := range k.Params() {
		switch {
		case p.TypeParam != "":
			b.Types[p.TypeParam] = front.Elem{Kind: kind}
		case p.Class == front.Const && (p.Elem.Kind == ir.I1 || p.Name == "stride"):
			b.Consts[p.Name] = 1
		case p.Class == front.Const:
			b.Consts[p.Name] = 32
		}
	}
	return must(must(compile.Build(k, compile.Spec{Binding: b}, compile.Options{Verify: true})).Lower(gpu))
}

func readyMade(name string) front.Kernel {
	return must(source.Find(must(source.Load(kernels.Source())), name))
}

// validate holds a module to Khronos's validator. That knows no OpenCL with our version of SPIR-V, so a kernel is held
// to the rules of SPIR-V alone.
func validate(t *testing.T, k *thread.Kernel, gpu *target.Target) {
	t.Helper()
	env := "vulkan1.3"
	if gpu.SPIRV.Kernel {
		env = "spv1.4"
	}
	command := exec.CommandContext(t.Context(), testenv.Tool(t, "spirv-val"), "--target-env", env, "-")
	command.Stdin = bytes.NewReader(must(spirv.Write(k, gpu)))
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%s for %s: %v\n%.1000s", k.Func.Name, gpu.Name, err, output)
	}
}

// Between them, these targets take every way through the writer.
func TestSamplesAreValid(t *testing.T) {
	rich, poor, shuffling := target.Vulkan(), target.Vulkan(), target.OpenCL()
	rich.SPIRV.FMA, rich.Arithmetic.AtomicAdd = target.FMAGuaranteed, []ir.Kind{ir.F32, ir.F64}
	rich.Cooperative = []target.Product{{M: 16, N: 8, K: 16, A: ir.BF16, B: ir.BF16, C: ir.F32}, {M: 16, N: 16, K: 32, A: ir.I8, B: ir.I8, C: ir.I32}}
	poor.SPIRV, poor.WarpSize = &target.SPIRV{ParamBytes: 40, Float64: true, Atomics64: true, FMA: target.FMASplit}, 64
	shuffling.SPIRV.MatrixMultiply = false
	for _, gpu := range []*target.Target{rich, poor, target.OpenCL(), shuffling} {
		for _, s := range threadtest.Samples(gpu) {
			validate(t, s.Kernel, gpu)
		}
	}
}

func TestKernelsAreValid(t *testing.T) {
	for _, k := range must(source.Load(kernels.Source())) {
		for _, gpu := range []*target.Target{target.Vulkan(), target.OpenCL()} {
			validate(t, lower(k, ir.F16, gpu), gpu)
			validate(t, lower(k, ir.F32, gpu), gpu)
		}
	}
}

func TestLaunchesAreValid(t *testing.T) {
	testenv.Tool(t, "spirv-val")
	files := must(filepath.Glob(filepath.Join(testenv.Shared(t, "launches"), "*", "*.zip")))
	if len(files) == 0 {
		t.Fatal("no launch files")
	}
	for _, file := range files {
		for _, gpu := range []*target.Target{target.Vulkan(), target.OpenCL()} {
			if name := filepath.Base(file) + "/" + gpu.Name; testenv.Thorough() || crc32.ChecksumIEEE([]byte(name))%8 == 0 {
				t.Run(name, func(t *testing.T) { validate(t, lower(must(source.LoadPath(file))[0], ir.Invalid, gpu), gpu) })
			}
		}
	}
}

func TestDotsUseTheMatrixUnits(t *testing.T) {
	for instruction, gpu := range map[string]*target.Target{
		"OpCooperativeMatrixMulAddKHR": target.Vulkan(), "OpSubgroupMatrixMultiplyAccumulateINTEL": target.OpenCL(),
	} {
		for _, name := range []string{"MatMul", "FlashAttention"} {
			if text := must(spirv.WriteText(lower(readyMade(name), ir.F16, gpu), gpu)); !bytes.Contains(text, []byte(instruction)) {
				t.Errorf("%s for %s has no %s", name, gpu.Name, instruction)
			}
		}
	}
}

func TestALoopCarriesItsMatrices(t *testing.T) {
	gpu, loops := target.Vulkan(), 0
	for op := range lower(readyMade("MatMul"), ir.F16, gpu).Func.All() {
		if op.Code != ir.OpFor {
			continue
		}
		has := map[thread.Code]bool{}
		for _, inner := range op.Blocks[0].Ops {
			has[thread.CodeOf(inner)] = true
		}
		if has[thread.CooperativeMMA] && !has[thread.CooperativeStore] {
			loops++
		}
	}
	if loops == 0 {
		t.Error("no loop multiplies without storing its accumulator")
	}
}

func TestMissingFeaturesAreNamed(t *testing.T) {
	for want, gpu := range map[string]*target.Target{"shaderFloat64": target.Vulkan(), "cl_khr_fp64": target.OpenCL()} {
		gpu.SPIRV.Float64 = false
		_, err := spirv.Write(lower(readyMade("Add"), ir.F64, gpu), gpu)
		if err == nil || !regexp.MustCompile(`elementwise.go:\d+.* needs the feature `+want).MatchString(err.Error()) {
			t.Errorf("got %v, want the line that needs %s", err, want)
		}
		if _, err := spirv.Write(lower(readyMade("Softmax"), ir.F32, gpu), gpu); err != nil {
			t.Errorf("with no %s: %v", want, err)
		}
	}
	gpu := target.Vulkan()
	gpu.SPIRV.Atomics64 = false
	if _, err := spirv.Write(threadtest.Lanes(gpu).Kernel, gpu); err == nil || !strings.Contains(err.Error(), "shaderBufferInt64Atomics") {
		t.Errorf("with no wide atomics: got %v", err)
	}
}

func TestExpPaysOnlyForSubnormalsThatAreKept(t *testing.T) {
	products := func(kept ...ir.Kind) int {
		gpu := target.Vulkan()
		gpu.SPIRV.KeepSubnormals = kept
		return bytes.Count(must(spirv.WriteText(lower(readyMade("Softmax"), ir.F32, gpu), gpu)), []byte("OpFMul"))
	}
	if flushing, keeping := products(), products(ir.F32); flushing >= keeping {
		t.Errorf("%d products where subnormals are dropped, and %d where they are kept", flushing, keeping)
	}
}
