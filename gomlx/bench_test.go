package gomlx_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/profile"

	"github.com/tilego/tilego/gomlx/internal/gpt"
)

var (
	config  = flag.String("backend", "tilego:cpu", "the back end of the benchmarks, as in GOMLX_BACKEND")
	kernels = flag.Bool("kernels", false, "list the kernels of each benchmark, with their times")
	depth   = flag.Int("layers", 12, "of GPT-2")
)

// cpuTime is that of the process, where the system tells.
var cpuTime = func() time.Duration { return 0 }

// BenchmarkStep gives the median time of a step of training, from a batch in the host's memory to its loss there, and the time
// to the end of the first step, which also makes the weights.
func BenchmarkStep(b *testing.B) {
	gpt2 := gpt.Config{Vocabulary: 50304, Context: 1024, Width: 768, Heads: 12, Layers: *depth}
	for _, k := range []task{
		mlp(128, 784, 512), convnet(64, 32, 32),
		transformer("transformer", 16, 128, gpt.Config{Vocabulary: 256, Context: 128, Width: 256, Heads: 4, Layers: 4}),
		transformer("train-gpt2-1x256", 1, 256, gpt2), transformer("train-gpt2-16x1024", 16, 1024, gpt2),
	} {
		b.Run(k.name, func(b *testing.B) {
			start := time.Now()
			backend, err := compute.NewWithConfig(*config)
			if err != nil {
				b.Fatal(err)
			}
			b.Cleanup(backend.Finalize)
			r := k.on(b, backend, 1e-4)
			r.step(b, r.next())
			first := time.Since(start)
			for range 2 {
				r.step(b, r.next())
			}
			var times []time.Duration
			var loss float32
			var busy time.Duration
			for b.Loop() {
				batch := r.next()
				start, before := time.Now(), cpuTime()
				loss = r.step(b, batch)
				times, busy = append(times, time.Since(start)), busy+cpuTime()-before
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2].Seconds()*1e3, "ms/step")
			b.ReportMetric(busy.Seconds()*1e3/float64(len(times)), "cpu-ms/step")
			b.ReportMetric(first.Seconds(), "s/first")
			b.ReportMetric(float64(loss), "loss")
			if *kernels {
				r.listKernels(b, backend)
			}
		})
	}
}

func (r trainer) listKernels(b *testing.B, backend compute.Backend) {
	profiler := profile.New(backend).CollectOps(true).RequireAnnotations(false)
	if err := profiler.Start(); err != nil {
		b.Fatal(err)
	}
	r.step(b, r.next())
	report, err := profiler.Stop()
	if err != nil {
		b.Fatal(err)
	}
	records := slices.SortedFunc(slices.Values(report.NodeRecords()), func(a, b profile.NodeRecord) int { return int(a.NodeID) - int(b.NodeID) })
	for _, record := range records {
		fmt.Printf("%9.1f µs %3d× %s\n", float64(record.WallNs)/1e3, record.Calls, record.Meta.Label)
	}
}
