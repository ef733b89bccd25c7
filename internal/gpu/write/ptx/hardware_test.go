package ptx_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/device/driver/cuda"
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
	for _, capability := range slices.Compact([]int{10*card.Major + card.Minor, 75}) { // every card runs Turing's products
		t.Run(fmt.Sprint(capability), func(t *testing.T) { runSamples(t, driver, must(target.NVIDIA(capability, driver.Version))) })
	}
}

func runSamples(t *testing.T, driver *cuda.Driver, gpu *target.Target) {
	device := must(driver.Open(0))
	defer func() { check(device.Close()) }()
	for _, s := range threadtest.Samples(gpu) {
		t.Run(s.Name, func(t *testing.T) {
			if err := s.Check(must(s.Launch(device, gpu, []byte(write(t, s.Kernel, gpu)), s.Kernel.SharedBytes))); err != nil {
				t.Error(err)
			}
		})
	}
}
