package tilego_test

import (
	"embed"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

//go:embed testdata
var testdata embed.FS

var files = must(fs.Sub(testdata, "testdata/kernels"))

// rig is a device with the test kernels.
type rig struct {
	*testing.T
	dev     *tilego.Device
	s       *tilego.Stream
	program *tilego.Program
}

func newRig(t *testing.T, dev *tilego.Device) rig {
	return rig{t, dev, dev.Stream(), must(tilego.Load(files))}
}

func on(t *testing.T, name string) rig { return newRig(t, tilegotest.Open(t, name)) }

func everywhere(t *testing.T, test func(rig)) {
	for _, dev := range tilegotest.Devices(t) {
		t.Run(dev.Info().Name, func(t *testing.T) { test(newRig(t, dev)) })
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func second[T any](_ T, err error) error { return err }

func (r rig) kernel(name string) *tilego.Kernel { return must(r.program.Kernel(name)) }

func (r rig) ints(values ...int32) *tilego.Tensor[int32] {
	return must(tilego.FromSlice(r.dev, values))
}

func (r rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) fails(err error, want string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		r.Errorf("got error %v, want one with %q", err, want)
	}
}

func holds[T tilego.Element](r rig, x *tilego.Tensor[T], want ...T) {
	r.Helper()
	got, err := x.ToSlice(r.Context(), r.s)
	r.ok(err)
	if !slices.Equal(got, want) {
		r.Errorf("got %v, want %v", got, want)
	}
}

func count(n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}
