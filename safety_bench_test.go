package tilego_test

import (
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

var pointerKernels = must(fs.Sub(testdata, "testdata/pointers"))

// BenchmarkChecks says by how many percent kernels that use tl.Ptr are slower than with Options.Unchecked.
func BenchmarkChecks(b *testing.B) {
	for _, dev := range tilegotest.Devices(b) {
		switch info := dev.Info(); {
		case info.Name == "cpu":
			benchmarkChecks[float32](b, dev, tilego.Options{}, 1024, 1000, [3]int{128, 128, 256})
		case !info.HostMemory && !info.Software:
			benchmarkChecks[tilego.F16](b, dev, tilego.Options{Warps: 4}, 16384, 4096, [3]int{128, 128, 32})
		}
	}
}

func benchmarkChecks[T tilego.Float](b *testing.B, dev *tilego.Device, options tilego.Options, rows, n int, tile [3]int) {
	matrix := func(rows int) *tilego.Tensor[T] {
		return must(tilego.FromSlice(dev, tilegotest.Random[T](1, rows, n).Data))
	}
	table := must(tilego.FromSlice(dev, count(rows)))
	compare := func(name string, grid int, args ...any) {
		for _, paged := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/%s/paged=%t", dev.Info().Name, name, paged), func(b *testing.B) {
				k, unchecked := tilegotest.Kernel(b, pointerKernels, name), options
				unchecked.Unchecked = true
				args := append(slices.Clip(args), paged)
				race(b, dev.Stream(), must(k.With(options).Bind(tilego.Grid{grid}, args...)), must(k.With(unchecked).Bind(tilego.Grid{grid}, args...)))
			})
		}
	}
	compare("Softmax", rows, matrix(rows), matrix(rows), table, n, n)
	tiles := (n + tile[0] - 1) / tile[0] * ((n + tile[1] - 1) / tile[1])
	compare("Product", tiles, matrix(n), matrix(n), matrix(n), table, n, n, n, tile[0], tile[1], tile[2])
}

// race times two calls by turns, so that both meet the same clock and the same neighbours.
func race(b *testing.B, s *tilego.Stream, checked, unchecked *tilego.Call) {
	const batch = 4
	timeOf := func(call *tilego.Call) time.Duration {
		var events [2]*tilego.Event
		for i := range batch + 1 { // the first keeps a GPU busy while the others are queued
			if err := call.Launch(s); err != nil {
				b.Fatal(err)
			}
			if i%batch == 0 {
				events[i/batch] = must(s.Record())
				defer events[i/batch].Close()
			}
		}
		return must(events[1].Since(b.Context(), events[0])) / batch
	}
	var ours, theirs []time.Duration
	for b.Loop() {
		ours, theirs = append(ours, timeOf(checked)), append(theirs, timeOf(unchecked))
	}
	slices.Sort(ours)
	slices.Sort(theirs)
	decile := len(ours) / 10
	b.ReportMetric(float64(ours[decile]), "ns/op")
	b.ReportMetric(100*(float64(ours[decile])/float64(theirs[decile])-1), "%slower")
}
