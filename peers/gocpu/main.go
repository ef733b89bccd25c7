// Gocpu times what Go programs have without tilego on the CPU suite: plain loops on all cores, and gonum's Sgemm.
//
//	go run -C peers ./gocpu [NAME_PREFIX...] > go.json
//
// Times are taken as cpu.py takes them.
package main

import (
	"encoding/json"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"
)

// workload makes its inputs, and returns the ways of computing it by the name of their column.
type workload struct {
	name    string
	prepare func() map[string]func()
}

var suite = []workload{
	{"add-f32-16M", add(1 << 24)},
	{"swiglu-f32-512x2048", swiGLU(512 * 2048)},
	{"softmax-f32-1024x1024", byRows(1024, 1024, softmax)},
	{"softmax-f32-2048x781", byRows(2048, 781, softmax)},
	{"layernorm-f32-2048x768", byRows(2048, 768, layerNorm(768))},
	{"cumsum-f32-1024x1024", byRows(1024, 1024, cumSum)},
	{"transpose-f32-2048", transpose(2048)},
	{"matmul-f32-256", matMul(256, 256, 256)},
	{"matmul-f32-1000", matMul(1000, 1000, 1000)},
	{"matmul-f32-2048", matMul(2048, 2048, 2048)},
	{"matmul-f32-1x4096x4096", matMul(1, 4096, 4096)},
	{"attention-f32-1x12x1024x64-causal", attention(12, 1024, 64)},
}

func main() {
	workloads, prefixes := map[string]map[string]float64{}, os.Args[1:]
	for _, w := range suite {
		if len(prefixes) > 0 && !slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(w.name, p) }) {
			continue
		}
		workloads[w.name] = map[string]float64{}
		for column, run := range w.prepare() {
			workloads[w.name][column+"_ms"] = 1e3 * median(run).Seconds()
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(map[string]any{"workloads": workloads}); err != nil {
		log.Fatal(err)
	}
}

// median makes fewer runs than cpu.py when each takes seconds.
func median(run func()) time.Duration {
	run()
	var times []time.Duration
	for began := time.Now(); time.Since(began) < time.Second/2 || len(times) < 7 && time.Since(began) < 5*time.Second; {
		start := time.Now()
		run()
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func random(n int) []float32 {
	numbers := make([]float32, n)
	for i := range numbers {
		numbers[i] = float32(rand.NormFloat64())
	}
	return numbers
}
