package ptx_test

import (
	"fmt"
	"testing"

	"github.com/tilego/tilego/internal/driver/cuda"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// TestSamplesOnAGPU is what proves the fragment layouts, descriptors and swizzles that the simulator takes on trust.
// A fault spoils the context for the samples after it, so the first error of the driver ends the run.
func TestSamplesOnAGPU(t *testing.T) {
	driver, err := cuda.Load()
	if err != nil {
		t.Skipf("no GPU: %v", err)
	}
	card := must(driver.Properties(0))
	gpu := parse(t, fmt.Sprintf("sm_%d%d", card.Major, card.Minor))
	device := must(driver.Open(0))
	defer func() { check(device.Close()) }()
	for _, s := range threadtest.Samples(gpu) {
		t.Run(s.Name, func(t *testing.T) {
			if err := s.Check(launch(t, device, gpu, s)); err != nil {
				t.Error(err)
			}
		})
	}
}

func launch(t *testing.T, device *cuda.Context, gpu *target.Target, s threadtest.Sample) (out []byte) {
	k, stream := s.Kernel, must(device.NewStream())
	var args []uint64
	for i, data := range s.Buffers {
		args = append(args, must(device.Alloc(int64(len(data)))))
		check(stream.Write(args[i], data))
		out = make([]byte, len(data))
	}
	var maps []*cuda.TensorMap
	for _, m := range k.TensorMaps {
		tensor := must(m.Resolve(k.Func, args))
		array := cuda.Array{Address: tensor.Address, ElementBytes: m.Elem.Bytes(), Sizes: tensor.Sizes, Strides: tensor.Strides, Box: m.Box, SwizzleBytes: m.Swizzle}
		maps = append(maps, must(device.EncodeTensorMap(array)))
	}
	kernel := must(device.Load([]byte(write(t, k, gpu)), k.Symbol(), k.SharedBytes))
	check(stream.Launch(must(kernel.Prepare(s.Grid, k.Warps*gpu.WarpSize, args, maps))))
	check(stream.Read(out, args[len(args)-1]))
	check(stream.Wait(t.Context()))
	return out
}
