package export_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/driver/cuda/cudatest"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/testing/testenv"
	"github.com/tilego/tilego/internal/tool/export"
)

const onGPU = 2 // DLPack's type of device

// matrix is nowhere, which the stand-in's launches never notice.
func matrix(elem front.Elem, number uint64) compile.Arg {
	return compile.Arg{Elem: elem, InMemory: true, Bits: number << 32, Sizes: []int64{256, 256}, Strides: []int64{256, 1}}
}

func TestCodeSuitsTheCardAndTheDriver(t *testing.T) {
	for name, test := range map[string]struct {
		cudatest.Machine
		target       string
		elem         front.Elem
		modest, want string
	}{
		"less shared memory": {cudatest.Machine{CUDA: 12080, Cards: []int{120}}, "sm_80", f16, "sm_86", "sm_120 8.0 sm_80"},
		"an old driver":      {cudatest.Machine{CUDA: 12020, Cards: []int{89}}, "sm_89", front.Elem{Kind: ir.F8E4M3}, "sm_89:cuda12.0", "sm_89 8.0 sm_89"},
	} {
		t.Run(name, func(t *testing.T) {
			if !test.Play(t) {
				return
			}
			r := export.Request{Kernel: load("../../../kernels/matmul.go", "MatMul"), Targets: []string{test.target}}
			r.Options.Warps, r.Options.Stages, r.Options.StagesHinted = 8, 4, true
			r.Bindings = []front.Binding{{
				Types: map[string]front.Elem{"C": f32, "T": test.elem}, Consts: map[string]int32{"bm": 128, "bn": 128, "bk": 64, "fast": 0},
			}}
			if text := must(export.Files(r))["tg_MatMul.c"]; !strings.Contains(string(text), strconv.Quote(test.modest)) {
				t.Errorf("there is no code for %s", test.modest)
			}
			l := open(t, r)
			l.device = onGPU
			if message := l.call("MatMul", []compile.Arg{matrix(f32, 1), matrix(test.elem, 2), matrix(test.elem, 3)}, [3]int{4, 1, 1}); message != "" {
				t.Fatal(message)
			}
			if got := cudatest.Log(t, "compile"); len(got) != 1 || !strings.HasPrefix(got[0], test.want) {
				t.Errorf("compiled %q, want %q", got, test.want)
			}
		})
	}
}

func TestAnyGridOnAGPU(t *testing.T) {
	if !(cudatest.Machine{CUDA: 12000, Cards: []int{75}}).Play(t) {
		return
	}
	l := open(t, export.Request{
		Kernel: load("testdata/kernels.go", "Fill"), Targets: []string{"sm_75"}, Bindings: []front.Binding{{Types: map[string]front.Elem{"T": f32}}},
	})
	l.device = onGPU
	args := []compile.Arg{{Elem: f32, InMemory: true, Bits: 1 << 32, Sizes: []int64{1}}, {Elem: f32}}
	for _, grid := range [][3]int{{3, 65536, 2}, {3, 2, 70000}} {
		if message := l.call("Fill", args, grid); message != "" {
			t.Fatal(message)
		}
	}
	want := []string{
		"3 65535 1 from 0 0 0 of 3 65536 2", "3 1 1 from 0 65535 0 of 3 65536 2",
		"3 65535 1 from 0 0 1 of 3 65536 2", "3 1 1 from 0 65535 1 of 3 65536 2",
		"3 2 65535 from 0 0 0 of 3 2 70000", "3 2 4465 from 0 0 65535 of 3 2 70000",
	}
	if got := cudatest.Log(t, "launch"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestThreadsKeepToTheControlGroup(t *testing.T) {
	testenv.Tool(t, "gcc")
	const program = `#define TILEGO_ROOT "."
#include "c/tilego_cpu.c"
#include "c/tilego.c"
int main(void) { printf("%d", (int)within_quotas(64)); }`
	source := filepath.Join(t.TempDir(), "main.c")
	if err := os.WriteFile(source, []byte(program), 0o666); err != nil {
		t.Fatal(err)
	}
	count := build(t, "gcc", []string{source}, "-I.", "-fsanitize=address,undefined")
	const groups, v2, v1 = "proc/self/cgroup", "sys/fs/cgroup/", "sys/fs/cgroup/cpu/"
	for _, test := range []struct {
		files map[string]string
		want  int
	}{
		{nil, 64},
		{map[string]string{groups: "0::/\n", v2 + "cpu.max": "max 100000\n"}, 64},
		{map[string]string{groups: "0::/\n", v2 + "cpu.max": "250000 100000\n"}, 3},
		{map[string]string{groups: "0::/\n", v2 + "cpu.max": "9900000 100000\n"}, 64},
		{map[string]string{groups: "0::/pod/app\n", v2 + "pod/app/cpu.max": "800000 100000\n", v2 + "pod/cpu.max": "200000 100000\n"}, 2},
		{map[string]string{groups: "5:cpuset:/\n4:cpu,cpuacct:/docker/x\n", v1 + "cpu.cfs_quota_us": "50000\n", v1 + "cpu.cfs_period_us": "100000\n"}, 1},
		{map[string]string{groups: "4:cpu:/\nnonsense\n", v1 + "cpu.cfs_quota_us": "-1\n", v1 + "cpu.cfs_period_us": "100000\n"}, 64},
	} {
		root := t.TempDir()
		for name, text := range test.files {
			must(0, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o777))
			must(0, os.WriteFile(filepath.Join(root, name), []byte(text), 0o666))
		}
		if got := run(t, "env", "-C", root, count); got != strconv.Itoa(test.want) {
			t.Errorf("%v: got %s threads, want %d", test.files, got, test.want)
		}
	}
}
