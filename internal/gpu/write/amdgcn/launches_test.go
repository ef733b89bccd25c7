package amdgcn_test

import (
	"context"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/backend/host"
	"github.com/tilego/tilego/internal/device/driver/hsaco"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/testing/testenv"
	"github.com/tilego/tilego/internal/tool/replay"
	"github.com/tilego/tilego/kernels"
)

var all = flag.Bool("all", os.Getenv("TILEGO_ALL_LAUNCHES") != "", "build every launch file for every family, not a spread")

func TestLaunchesBuild(t *testing.T) {
	root, spread := testenv.Shared(t, "launches"), 100
	if *all {
		spread = 1
	} else if testenv.Thorough() {
		spread = 37
	}
	files := must(fs.Glob(os.DirFS(root), "*/*.zip"))
	for i, name := range append([]string{"gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100"}, families...) { // without options too
		gpu := must(target.ParseAMD(name))
		for n := i % spread; n < len(files); n += spread {
			t.Run(name+"/"+files[n], func(t *testing.T) {
				var lowered *thread.Kernel
				dev := must(device.New(host.Simulator(gpu, func(_ context.Context, k *thread.Kernel, _ *target.Target, _ [3]int, _ []uint64, _ memory.Map) error {
					lowered = k
					return nil
				})))
				defer func() { _ = dev.Close() }()
				must(replay.Run(t.Context(), must(launch.Open(filepath.Join(root, files[n]))), dev, false, device.Options{}))
				build(t, hsaco.FindTools, lowered, gpu)
			})
		}
	}
}

// lowerKernel lowers a ready-made kernel for f16 with the warps that the compiler chooses.
func lowerKernel(gpu *target.Target, name string, consts map[string]int32) *thread.Kernel {
	half := front.Elem{Kind: ir.F16}
	binding := front.Binding{Types: map[string]front.Elem{"T": half}, Consts: consts}
	if name == "MatMul" {
		binding.Types["C"] = half
	}
	k := must(source.Find(must(source.Load(kernels.Source())), name))
	return must(must(compile.Build(k, compile.Spec{Binding: binding}, compile.Options{})).Lower(gpu))
}

func TestMatrixKernelsUseTheRightInstructionsAndDoNotSpill(t *testing.T) {
	constants := map[string]map[string]int32{
		"MatMul":         {"bm": 128, "bn": 128, "bk": 64, "fast": 0},
		"FlashAttention": {"d": 128, "bm": 128, "bn": 64, "causal": 1},
	}
	for name, want := range map[string]string{
		"gfx908":                    "v_mfma_f32_16x16x16f16 global_load_dwordx4 ds_read_b128",
		"gfx90a":                    "v_mfma_f32_16x16x16f16 global_load_dwordx4 ds_read_b128",
		"gfx942":                    "v_mfma_f32_16x16x16_f16 global_load_dwordx4 ds_read_b128",
		"gfx950":                    "v_mfma_f32_16x16x32_f16 global_load_dwordx4 ds_read_b128",
		"gfx950:direct+:transpose+": "v_mfma_f32_16x16x32_f16 global_load_lds_dwordx4 ds_read_b128",
		"gfx942:dpp+:mfma32+":       "v_mfma_f32_32x32x8_f16 global_load_dwordx4",
		"gfx1100":                   "v_wmma_f32_16x16x16_f16 global_load_b128 ds_load_b128",
		"gfx1201":                   "v_wmma_f32_16x16x16_f16 global_load_b128 ds_load_b128",
	} {
		for kernel, consts := range constants {
			t.Run(name+"/"+kernel, func(t *testing.T) {
				gpu := must(target.ParseAMD(name))
				text := inspect(t, build(t, hsaco.FindTools, lowerKernel(gpu, kernel, consts), gpu), "llvm-objdump-22", "-d")
				instructions := strings.Fields(want)
				if gpu.TransposedLoad && kernel == "FlashAttention" {
					instructions = append(instructions, "ds_read_b64_tr_b16")
				}
				for _, instruction := range instructions {
					if !strings.Contains(text, "\t"+instruction+" ") {
						t.Errorf("there is no %s", instruction)
					}
				}
				if bad := regexp.MustCompile(`\t(scratch_|buffer_store|global_load_(u?short|u16|d16))\w*`).FindString(text); bad != "" {
					t.Errorf("there is a spill or a narrow load:%s", bad)
				}
			})
		}
	}
}
