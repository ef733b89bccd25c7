package amdgcn_test

import (
	"testing"

	"github.com/tilego/tilego/internal/device/driver/hsaco"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/gpu/write/amdgcn"
	"github.com/tilego/tilego/internal/testing/testenv"
)

// families has one GPU of each, with all its options.
var families = []string{
	"gfx908:direct+:mfma32+", "gfx90a:dpp+:mfma32+", "gfx942:sramecc+:xnack-:direct+:mfma32+:xf32+",
	"gfx950:direct+:dpp+:mfma32+:transpose+", "gfx1030", "gfx1100:dpp+", "gfx1201",
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type finder = func(target.AMD) (hsaco.Compiler, error)

func build(t *testing.T, find finder, k *thread.Kernel, gpu *target.Target) []byte {
	t.Helper()
	compiler, err := find(gpu.AMD)
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	object, err := compiler.Compile(must(amdgcn.Write(k, gpu)), gpu.AMD)
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func buildSamples(t *testing.T, find finder, names ...string) {
	for i, name := range names {
		gpu := must(target.ParseAMD(name))
		for n, s := range threadtest.Samples(gpu) {
			if testenv.Thorough() || s.Name != "arithmetic" && (n+i)%4 == 0 {
				t.Run(gpu.AMD.Processor+"/"+s.Name, func(t *testing.T) { build(t, find, s.Kernel, gpu) })
			}
		}
	}
}

func TestSamplesBuildWithLLVM(t *testing.T) { buildSamples(t, hsaco.FindTools, families...) }

func TestSamplesBuildWithROCm(t *testing.T) {
	buildSamples(t, hsaco.FindLibrary, families[2], families[5], families[6])
}
