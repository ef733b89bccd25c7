package sim_test

import (
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/ir"
)

func amd(t *testing.T, name string) *target.Target {
	gpu, err := target.ParseAMD(name)
	if err != nil {
		t.Fatal(err)
	}
	return gpu
}

func TestSamplesOfAMD(t *testing.T) {
	for _, name := range []string{"gfx908", "gfx950:direct+:transpose+:mfma32+", "gfx1100", "gfx1201"} {
		gpu := amd(t, name)
		for _, s := range threadtest.Samples(gpu) {
			out, err := run(t.Context(), s, gpu)
			if err == nil {
				err = s.Check(out)
			}
			if err != nil {
				t.Errorf("%s on %s: %v", s.Name, name, err)
			}
		}
	}
}

func TestMisusesOfAMDInstructionsAreReported(t *testing.T) {
	for _, c := range []struct {
		target, want string
		build        func(*threadtest.Builder, *target.Target)
	}{
		{"gfx1100", "different copies", func(b *threadtest.Builder, gpu *target.Target) {
			x, zero := b.Thread, b.Const(ir.Scalar(ir.F32), 0)
			words := []*ir.Value{x, x, x, x, x, x, x, x}
			b.MMA(gpu.Matrices[0].Product, words, words, []*ir.Value{zero, zero, zero, zero, zero, zero, zero, zero})
		}},
		{"gfx942:direct+", "address of a linear copy", func(b *threadtest.Builder, _ *target.Target) {
			b.LinearCopy(4, b.Linear(b.Thread, 4, 0), b.At(0, b.I32(0), 0), nil)
		}},
		{"gfx942:direct+", "has not arrived", func(b *threadtest.Builder, _ *target.Target) {
			b.LinearCopy(4, b.I32(0), b.At(0, b.I32(0), 0), nil)
			b.LoadShared(ir.I32, 1, b.Linear(b.Thread, 4, 0), nil)
		}},
	} {
		gpu, b := amd(t, c.target), threadtest.New(1, 1024, "p")
		c.build(b, gpu)
		s := threadtest.Sample{Kernel: b.Kernel, Grid: [3]int{1, 1, 1}, Buffers: [][]byte{make([]byte, 4)}}
		if _, err := run(t.Context(), s, gpu); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
