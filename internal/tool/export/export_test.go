package export_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/testing/testenv"
	"github.com/tilego/tilego/internal/tool/export"
)

var keep = flag.String("library", "", "a `file` in which TestCUDA leaves its library, for testdata/caller.py on a machine with a GPU")

var (
	f32, f16    = front.Elem{Kind: ir.F32}, front.Elem{Kind: ir.F16}
	cpuTargets  = map[string][]string{"amd64": {"amd64-avx512", "amd64-avx2"}, "arm64": {"arm64"}}
	hostTargets = cpuTargets[runtime.GOARCH]
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func load(path, name string) front.Kernel {
	return must(source.Find(must(source.LoadPath(path)), name))
}

// examples returns the kernels that the programs in testdata call.
func examples(targets []string) []export.Request {
	softmax := export.Request{Kernel: load("../../../kernels", "Softmax"), Targets: targets}
	softmax.Grid = new(must(compile.ParseGrid("in[0]", softmax.Kernel)))
	matmul := export.Request{Kernel: load("../../../kernels/matmul.go", "MatMul"), Targets: targets, Transposed: []string{"b"}}
	matmul.Grid = new(must(compile.ParseGrid("c[0]/bm*c[1]/bn", matmul.Kernel)))
	odd := export.Request{Kernel: load("testdata/kernels.go", "Größe"), Targets: targets}
	for i, elem := range []front.Elem{f32, f16} {
		for _, width := range []int32{64, 1024} {
			softmax.Bindings = append(softmax.Bindings, front.Binding{Types: map[string]front.Elem{"T": elem}, Consts: map[string]int32{"width": width}})
		}
		matmul.Bindings = append(matmul.Bindings, front.Binding{
			Types: map[string]front.Elem{"C": f32, "T": elem}, Consts: map[string]int32{"bm": 64, "bn": 64, "bk": 32, "fast": 0},
		})
		odd.Bindings = append(odd.Bindings, front.Binding{Consts: map[string]int32{"数": int32(i)}})
	}
	return []export.Request{softmax, matmul, odd}
}

// write exports into a new folder, and returns the arguments with which a C compiler finds it all.
func write(t *testing.T, requests ...export.Request) []string {
	t.Helper()
	if runtime.GOOS != "linux" || hostTargets == nil {
		t.Skip("these tests build for Linux on amd64 and arm64")
	}
	dir := t.TempDir()
	for _, r := range requests {
		files, err := export.Files(r)
		if err != nil {
			t.Fatal(err)
		}
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dir, name), text, 0o666); err != nil {
				t.Fatal(err)
			}
		}
	}
	return append(must(filepath.Glob(dir+"/*.c")), "-I", dir)
}

func run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), testenv.Tool(t, tool), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", tool, err, out)
	}
	return string(out)
}

func build(t *testing.T, compiler string, sources []string, flags ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out.so")
	run(t, compiler, slices.Concat([]string{"-std=c11", "-Wall", "-Wextra", "-Werror", "-pthread", "-o", out}, sources, flags)...)
	return out
}

func TestFromC(t *testing.T) {
	testenv.Tool(t, "gcc")
	sources := write(t, examples(hostTargets)...)
	run(t, build(t, "gcc", sources, "testdata/caller.c", "-lm", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"))
	if !testenv.Thorough() {
		return
	}
	// The thread sanitizer fails to start under some address space randomisation.
	run(t, "setarch", "-R", build(t, "gcc", sources, "testdata/caller.c", "-lm", "-O1", "-fsanitize=thread"))
	optimised := build(t, "gcc", sources, "testdata/caller.c", "-lm", "-O2")
	run(t, optimised)
	run(t, "qemu-x86_64", "-cpu", "Haswell", optimised, "briefly") // must pass over the code for AVX-512
	arm := build(t, "aarch64-linux-gnu-gcc", write(t, examples(cpuTargets["arm64"])...), "testdata/caller.c", "-lm", "-O2")
	run(t, "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", arm)
}

// TestChoiceOfSet has the C runtime judge every target, on this processor and on some that QEMU stands in for.
func TestChoiceOfSet(t *testing.T) {
	var own []string
	for _, isa := range slices.Backward(cpu.Supported()) {
		own = append(own, compile.CPUTarget(isa))
	}
	chosen := func(arch, compiler string) string {
		r := export.Request{Kernel: load("testdata/kernels.go", "Größe"), Bindings: []front.Binding{{Consts: map[string]int32{"数": 1}}}}
		r.Targets = slices.DeleteFunc(compile.CPUTargets(), func(target string) bool { return !strings.HasPrefix(target, arch) })
		sources := write(t, r)
		exported := slices.IndexFunc(sources, func(path string) bool { return strings.HasPrefix(filepath.Base(path), "tg_") })
		main := fmt.Sprintf("#include <stdio.h>\n#include %q\nint main(void) {\n", sources[exported])
		for _, code := range regexp.MustCompile(`static tilego_code (\w+)`).FindAllSubmatch(must(os.ReadFile(sources[exported])), -1) {
			main += fmt.Sprintf("if (tilego_cpu_runs(NULL, &%s)) puts(%[1]s.target);\n", code[1])
		}
		sources[exported] = filepath.Join(t.TempDir(), "main.c")
		if err := os.WriteFile(sources[exported], []byte(main+"}\n"), 0o666); err != nil {
			t.Fatal(err)
		}
		return build(t, compiler, sources)
	}
	expect := func(printed string, want ...string) {
		t.Helper()
		if got := slices.Compact(slices.Sorted(strings.FieldsSeq(printed))); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("the runtime takes %q, want %q", got, want)
		}
	}
	expect(run(t, chosen(runtime.GOARCH, "gcc")), own...)
	if testenv.Thorough() {
		arm := chosen("arm64", "aarch64-linux-gnu-gcc")
		on := func(model string) string {
			return run(t, "qemu-aarch64", "-cpu", model, "-L", "/usr/aarch64-linux-gnu", arm)
		}
		expect(on("cortex-a53"), "arm64")
		expect(on("neoverse-n1"), "arm64", "arm64-dotprod")
		expect(on("max"), "arm64", "arm64-dotprod", "arm64-i8mm", "arm64-bf16")
	}
}

func pythonWithFFI(t *testing.T) string {
	return filepath.Join(filepath.Dir(testenv.Tool(t, "tvm-ffi-config")), "python")
}

func TestFromPython(t *testing.T) {
	run(t, pythonWithFFI(t), "testdata/caller.py", build(t, "gcc", write(t, examples(hostTargets)...), "-shared", "-fPIC"))
}

func TestCUDA(t *testing.T) {
	testenv.Tool(t, "gcc")
	library := build(t, "gcc", write(t, examples([]string{"sm_90", "sm_80"})...), "-shared", "-fPIC", "-Wl,--no-undefined")
	if *keep != "" {
		run(t, "cp", library, *keep)
	}
	python := pythonWithFFI(t)
	if exec.CommandContext(t.Context(), python, "-c", "import torch; torch.zeros(1).cuda()").Run() != nil {
		t.Skip("the library builds; running it needs PyTorch and an NVIDIA GPU")
	}
	run(t, python, "testdata/caller.py", library, "cuda")
}

func TestSameBytesEachTime(t *testing.T) {
	r := examples([]string{"arm64"})[2]
	first := must(export.Files(r))
	if !reflect.DeepEqual(first, must(export.Files(r))) {
		t.Errorf("two exports of %v differ", slices.Sorted(maps.Keys(first)))
	}
	header := string(first["tg_Gr_u00f6_u00dfe.h"])
	if !strings.Contains(header, " int32_t *register_data") || strings.Contains(header, "const int32_t *register_data") ||
		!strings.Contains(header, "const int32_t *argtilego_check_data") {
		t.Errorf("only what the kernel reads should be const:\n%s", header)
	}
}
