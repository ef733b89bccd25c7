package tilego_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device/driver/cuda/cudatest"
	"github.com/tilego/tilego/kernels"
	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

func TestAnyGrid(t *testing.T) {
	everywhere(t, func(r rig) {
		for _, grid := range []tilego.Grid{{1, 65537, 1}, {1, 1, 65537}} {
			out := must(tilego.Zeros[int32](r.dev, 65537))
			must(0, r.kernel("Place").With(tilego.Options{Warps: 1}).Launch(r.s, grid, out))
			got := make([]int32, out.Len())
			must(0, out.Read(r.Context(), r.s, got))
			for i, x := range got {
				if int(x) != len(got)-i {
					r.Fatalf("grid %v: program %d wrote %d", grid, i, x)
				}
			}
		}
	})
}

func TestALargeGridTakesSeveralLaunches(t *testing.T) {
	if !(cudatest.Machine{CUDA: 12040, Cards: []int{90}}).Play(t) {
		return
	}
	r := on(t, "cuda")
	out := must(tilego.Zeros[int32](r.dev, 1<<20))
	for _, grid := range []tilego.Grid{{2, 65535, 2}, {2, 65536, 2}} {
		must(0, r.kernel("Place").Launch(r.s, grid, out))
	}
	want := []string{
		"2 65535 2",
		"2 65535 1 from 0 0 0 of 2 65536 2", "2 1 1 from 0 65535 0 of 2 65536 2",
		"2 65535 1 from 0 0 1 of 2 65536 2", "2 1 1 from 0 65535 1 of 2 65536 2",
	}
	if got := cudatest.Log(t, "launch"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	heads := func() *tilego.Tensor[tilego.F16] { return must(tilego.Zeros[tilego.F16](r.dev, 70000, 1, 16)) }
	must(0, ops.Attention(r.s, heads(), heads(), heads(), heads(), 1, false))
}

func TestCodeAsksForNoMoreThanTheDriverKnows(t *testing.T) {
	for cuda, want := range map[int][]string{ // the versions of PTX for products of f16 and fp8, on sm_89 and sm_90
		12000: {"8.0", "8.0", "8.0", "8.0"},
		12020: {"8.0", "8.1", "8.0", "8.0"},
		12040: {"8.0", "8.4", "8.0", "8.4"},
	} {
		t.Run(fmt.Sprint(cuda), func(t *testing.T) {
			if !(cudatest.Machine{CUDA: cuda, Cards: []int{89, 90}}).Play(t) {
				return
			}
			for _, name := range []string{"cuda", "cuda:1"} {
				multiply[tilego.F16](t, name)
				multiply[tilego.F8E4M3](t, name)
			}
			var got []string
			for _, line := range cudatest.Log(t, "compile") {
				got = append(got, strings.Fields(line)[1])
			}
			if !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func multiply[T tilego.Element](t *testing.T, device string) {
	dev := tilegotest.Open(t, device)
	a, c := must(tilego.Zeros[T](dev, 64, 64)), must(tilego.Zeros[float32](dev, 64, 64))
	must(0, tilegotest.Kernel(t, kernels.Source(), "MatMul").Launch(dev.Stream(), tilego.Grid{1}, c, a, a, 64, 64, 64, false))
}

func TestTargetsOfCards(t *testing.T) {
	if !(cudatest.Machine{CUDA: 12080, Cards: []int{90, 75, 70, 120, 121}}).Play(t) {
		return
	}
	for name, want := range map[string]string{
		"cuda":                 "sm_90 with 227 KiB, compiled as sm_90 8.0 sm_90a",
		"cuda:sm_75":           "sm_75 with 64 KiB, compiled as sm_90 8.0 sm_75",
		"cuda:0:sm_120":        "sm_120 with 99 KiB, compiled as sm_90 8.6 sm_90a",
		"cuda:sm_90:cuda12.0":  "sm_90:cuda12.0 with 227 KiB",
		"cuda:1":               "sm_75 with 64 KiB, compiled as sm_75 8.0 sm_75",
		"cuda:1:sm_80":         "sm_80 has instructions that sm_75 lacks",
		"cuda:2":               "sm_70 is too old",
		"cuda:3":               "sm_120 with 99 KiB, compiled as sm_120 8.7 sm_120a",
		"cuda:3:sm_80":         "sm_80 with 99 KiB, compiled as sm_120 8.0 sm_80",
		"cuda:3:sm_90":         "sm_90 has instructions that sm_120 lacks",
		"cuda:4":               "a driver for CUDA 12.8 is too old for sm_121",
		"cuda:5":               "numbered 0 to 4",
		"cuda:gfx942":          "unknown GPU target",
		"cuda:sm_90:cuda12.0x": "unknown GPU target",
	} {
		dev, err := tilego.Open(name)
		got := fmt.Sprint(err)
		if err == nil {
			multiply[tilego.F16](t, name)
			got = fmt.Sprintf("%s with %d KiB, compiled as %s", dev.Info().Target, dev.Info().SharedBytes>>10, cudatest.Log(t, "compile")[0])
			must(0, dev.Close())
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestTheDriverCompilesInParallel(t *testing.T) {
	if !(cudatest.Machine{CUDA: 12000, Cards: []int{80}, Together: 3}).Play(t) {
		return
	}
	r := on(t, "cuda")
	x := must(tilego.Zeros[int32](r.dev, 64))
	var group sync.WaitGroup
	for step := range 3 {
		group.Go(func() {
			if _, err := r.kernel("Bump").Bind(tilego.Grid{1}, x, step); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestTheDriversComplaintIsShown(t *testing.T) {
	if !(cudatest.Machine{CUDA: 12000, Cards: []int{80}}).Play(t) {
		return
	}
	const source = `package k
import "github.com/tilego/tilego/tl"
func K(x tl.Tensor[int32]) { x.Store(tl.PTX[int32]("nonsense $0;", "=r", 1), 0) }`
	r := on(t, "cuda")
	err := tilegotest.Kernel(t, fstest.MapFS{"k.go": {Data: []byte(source)}}, "K").Launch(r.s, tilego.Grid{1}, r.ints(0))
	if err == nil || !strings.Contains(err.Error(), "'nonsense'") {
		t.Errorf("got %v", err)
	}
}
