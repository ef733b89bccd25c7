// Gomodels is tilego's side of inference.py. It measures a model that exported.py wrote, and prints JSON.
//
//	gomodels time FOLDER       the first answer, the median run, and the peak memory
//	gomodels kernels FOLDER    the shortest time of each kernel, with equal ones summed
//	gomodels lengths FOLDER    what a new sequence length costs, and the memory over many runs
//	gomodels layers            the first answer of a transformer, and of one with ten times the layers
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/onnx"
	"github.com/tilego/tilego/tensorfile"
)

var (
	device   = flag.String("device", "cpu", "that runs the model")
	duration = flag.Duration("for", 2*time.Second, "how long to time a model")
	runs     = flag.Int("runs", 10_000, "at random lengths")
	longest  = flag.Int("longest", 128, "of the random lengths")
)

type row = map[string]any

func main() {
	flag.Parse()
	start, dev := time.Now(), must(tilego.Open(*device))
	switch verb, folder := flag.Arg(0), flag.Arg(1); verb {
	case "time":
		report(load(dev, folder).time(start))
	case "kernels":
		load(dev, folder).kernels()
	case "lengths":
		report(load(dev, folder).lengths())
	case "layers":
		report(layers(dev))
	default:
		log.Fatal("usage: gomodels [FLAGS] time|kernels|lengths FOLDER, or gomodels layers")
	}
}

func report(r row) { check(json.NewEncoder(os.Stdout).Encode(r)) }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

type model struct {
	*graph.Model
	folder  string
	inputs  []*graph.Tensor
	outputs []onnx.Port
}

func load(dev *tilego.Device, folder string) model {
	file := must(onnx.Load(os.DirFS(folder), "model.onnx"))
	return model{must(file.Compile(dev)), folder, read(filepath.Join(folder, "inputs.npz"), file.Inputs()), file.Outputs()}
}

func read(path string, ports []onnx.Port) (tensors []*graph.Tensor) {
	file := must(tensorfile.Open(path))
	defer file.Close()
	for _, port := range ports {
		array := must(file.Array(port.Name))
		var data bytes.Buffer
		check(array.WriteElements(context.Background(), &data))
		tensors = append(tensors, graph.FromBytes(port.Elem, data.Bytes(), array.Shape()...))
	}
	return tensors
}

func (m model) run(inputs []*graph.Tensor) ([]*graph.Tensor, time.Duration) {
	start := time.Now()
	outputs := must(m.Run(context.Background(), inputs...))
	return outputs, time.Since(start)
}

func (m model) time(start time.Time) row {
	outputs, _ := m.run(m.inputs)
	first := time.Since(start)
	var times []time.Duration
	for began := time.Now(); len(times) < 3 || time.Since(began) < *duration; {
		_, took := m.run(m.inputs)
		times = append(times, took)
	}
	r := row{"first_s": first.Seconds(), "ms": quantile(times, 0.5), "least_ms": quantile(times, 0), "peak_mb": megabytes("VmHWM")}
	r["error"] = distance(outputs[0], read(filepath.Join(m.folder, "outputs.npz"), m.outputs)[0])
	return r
}

// quantile is in milliseconds.
func quantile(times []time.Duration, part float64) float64 {
	return slices.Sorted(slices.Values(times))[int(part*float64(len(times)-1)+0.5)].Seconds() * 1e3
}

// megabytes returns a figure of Linux's for this process.
func megabytes(name string) int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), name+":")
	var kilobytes int
	must(fmt.Sscan(rest, &kilobytes))
	return kilobytes >> 10
}

// distance returns the length of got − want over that of want.
func distance(got, want *graph.Tensor) float64 {
	a, b := must(graph.ToSlice[float32](context.Background(), got)), must(graph.ToSlice[float32](context.Background(), want))
	difference, length := 0.0, math.SmallestNonzeroFloat64
	for i, y := range b {
		difference, length = difference+math.Pow(float64(a[i]-y), 2), length+math.Pow(float64(y), 2)
	}
	return math.Sqrt(difference / length)
}

func (m model) kernels() {
	m.run(m.inputs)
	best := must(m.Explain(context.Background(), m.inputs...))
	for began := time.Now(); time.Since(began) < *duration; {
		for i, k := range must(m.Explain(context.Background(), m.inputs...)) {
			best[i].Time = min(best[i].Time, k.Time)
		}
	}
	times, counts, total := map[string]time.Duration{}, map[string]int{}, time.Duration(0)
	for _, k := range best {
		name := fmt.Sprint(k.Programs, " programs: ", k)
		times[name], counts[name], total = times[name]+k.Time, counts[name]+1, total+k.Time
	}
	report(row{"launches": len(best), "ms": total.Seconds() * 1e3})
	for _, name := range slices.SortedFunc(maps.Keys(times), func(a, b string) int { return cmp.Compare(times[b], times[a]) }) {
		report(row{"count": counts[name], "each_us": times[name].Microseconds() / int64(counts[name]), "kernel": name})
	}
}
