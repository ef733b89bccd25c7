// Package tilegotest tests a kernel on every device that is present, in a few lines.
//
//	func TestSoftmax(t *testing.T) {
//		softmax := tilegotest.Kernel(t, files, "Softmax")
//		out, in := tilegotest.Zeros[float32](rows, cols), tilegotest.Random[float32](1, rows, cols)
//		out.Within(1e-5)
//		tilegotest.Check(t, softmax, tilego.Grid{rows}, out, in, cols)
//	}
//
// That compares each device with the interpreter, which also fails on a race or an access outside a tensor.
// To compare all of them with a Go function instead, give its result to [Array.Want].
package tilegotest

import (
	"io/fs"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
)

// Kernel loads one kernel, or ends the test.
func Kernel(t testing.TB, files fs.FS, name string) *tilego.Kernel {
	t.Helper()
	program, err := tilego.Load(files)
	if err != nil {
		t.Fatal(err)
	}
	k, err := program.Kernel(name)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

// Open opens a device until the test ends.
func Open(t testing.TB, name string) *tilego.Device {
	t.Helper()
	d, err := tilego.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

// Devices opens every device that is present until the test ends: the GPUs, the CPU with each of its instruction sets,
// the interpreter, and the simulated GPUs. If the environment has TILEGO_DEVICES, such as "cuda,sim:sm_86", it opens
// those instead.
func Devices(t testing.TB) []*tilego.Device {
	t.Helper()
	var devices []*tilego.Device
	for _, name := range device.ForTests() {
		devices = append(devices, Open(t, name))
	}
	return devices
}

// Check launches k once on each of [Devices], with a tensor of its own for each *[Array] among args. Afterwards every
// array must hold what it wants, or else what the interpreter left in it.
func Check(t testing.TB, k *tilego.Kernel, grid tilego.Grid, args ...any) {
	t.Helper()
	CheckOn(t, Devices(t), k, grid, args...)
}

// CheckOn is [Check] on the given devices. Kernels stay compiled for a device, so many launches are faster this way.
func CheckOn(t testing.TB, devices []*tilego.Device, k *tilego.Kernel, grid tilego.Grid, args ...any) {
	t.Helper()
	var reference results
	if needsReference(args) {
		var err error
		reference, err = run(t, Open(t, "interp"), k, grid, args)
		if err != nil {
			t.Fatalf("interp: %v", err)
		}
	}
	for _, d := range devices {
		got, err := run(t, d, k, grid, args)
		if err != nil {
			t.Errorf("%s: %v", d.Info().Name, err)
			continue
		}
		for i, arg := range args {
			if a, ok := arg.(array); ok {
				if err := a.compare(got[a], reference[a]); err != nil {
					t.Errorf("%s: %s: argument %d: %v", d.Info().Name, k.Name(), i, err)
				}
			}
		}
	}
}

// needsReference reports whether the interpreter is the judge. Once one array says what it wants, the others are
// inputs, and must stay as they are.
func needsReference(args []any) bool {
	for _, arg := range args {
		if a, ok := arg.(array); ok && a.wants() {
			return false
		}
	}
	return true
}

// results holds the elements of each array after a launch.
type results map[array]any

func run(t testing.TB, d *tilego.Device, k *tilego.Kernel, grid tilego.Grid, args []any) (results, error) {
	actual, tensors := make([]any, len(args)), map[array]tensor{}
	defer func() {
		for _, made := range tensors {
			_ = made.Close()
		}
	}()
	for i, arg := range args {
		actual[i] = arg
		if a, ok := arg.(array); ok {
			if tensors[a] == nil {
				made, err := a.upload(d)
				if err != nil {
					return nil, err
				}
				tensors[a] = made
			}
			actual[i] = tensors[a]
		}
	}
	if err := k.Launch(d.Stream(), grid, actual...); err != nil {
		return nil, err
	}
	if err := d.Stream().Wait(t.Context()); err != nil {
		return nil, err
	}
	got := results{}
	for a, made := range tensors {
		var err error
		got[a], err = a.download(t.Context(), made)
		if err != nil {
			return nil, err
		}
	}
	return got, nil
}
