package collective_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/collective"
)

// BenchmarkAllReduce is for a launcher to start, with a count such as -benchtime=100x, so that all ranks make as many calls.
// peers/nccl.c does the same with NCCL alone.
func BenchmarkAllReduce(b *testing.B) {
	dev := must(collective.OpenDevice(""))
	defer dev.Close()
	g, s := must(collective.Join(b.Context(), dev, collective.Options{})), dev.Stream()
	for _, bytes := range []int{16, 16 << 10, 1 << 20} {
		x := must(tilego.Zeros[float32](dev, bytes/4))
		times := make([]time.Duration, 0, 1<<16)
		run := func(b *testing.B, calls int) {
			times = times[:0]
			for range calls {
				start := time.Now()
				if err := collective.AllReduce(g, s, x, x, collective.Sum); err != nil {
					b.Fatal(err)
				}
				times = append(times, time.Since(start))
			}
			if err := s.Wait(context.Background()); err != nil {
				b.Fatal(err)
			}
		}
		run(b, 10)
		b.Run(fmt.Sprint(bytes, "B"), func(b *testing.B) {
			b.ReportAllocs()
			run(b, b.N)
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2]), "ns-to-queue")
		})
	}
}
