package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"slices"
)

// column is someone's times, under a key of each workload.
type column struct{ key, title, colour string }

const ours = "ms"

var columns = []column{
	{ours, "tilego", "#0072b2"},
	{"triton_ms", "Triton", "#e69f00"},
	{"vendor_ms", "Vendor", "#009e73"},
	{"eager_ms", "PyTorch", "#e69f00"},
	{"compiled_ms", "torch.compile", "#009e73"},
	{"prepacked_ms", "PyTorch, prepacked", "#d55e00"},
	{"gonum_ms", "gonum", "#cc79a7"},
	{"loops_ms", "Go loops", "#999999"},
}

// baseline is what our speed is divided by: the fastest of some columns.
type baseline struct {
	title string
	keys  []string
}

var baselines = []baseline{
	{"Triton", []string{"triton_ms"}},
	{"vendor", []string{"vendor_ms"}},
	{"the faster PyTorch", []string{"eager_ms", "compiled_ms", "prepacked_ms"}},
}

// Figures that are worked out when a file is read.
const (
	work          = "work"          // rate times time
	tritonCompile = "triton_to_ptx" // all stages but ptxas
)

// figures holds every measurement in the files.
type figures struct {
	device   string
	launches [2][]float64 // ours and the peer's
	rows     []*row
}

type row struct {
	name, unit string
	samples    map[string][]float64
}

func (f *figures) add(text []byte) error {
	var file struct {
		Device, Torch string
		LaunchUS      float64 `json:"launch_us"`
		Workloads     map[string]map[string]any
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return err
	}
	if len(file.Workloads) == 0 {
		return errors.New("has no workloads")
	}
	side := 1
	if file.Torch == "" && file.Device != "" {
		side, f.device = 0, file.Device
	}
	if file.LaunchUS > 0 {
		f.launches[side] = append(f.launches[side], file.LaunchUS)
	}
	for name, values := range file.Workloads {
		f.row(name).add(values)
	}
	if file.Torch != "" {
		// The Python scripts keep the suite's order.
		slices.SortStableFunc(f.rows, func(a, b *row) int {
			return bytes.Index(text, []byte(`"`+a.name+`"`)) - bytes.Index(text, []byte(`"`+b.name+`"`))
		})
	}
	return nil
}

func (f *figures) row(name string) *row {
	if i := slices.IndexFunc(f.rows, func(r *row) bool { return r.name == name }); i >= 0 {
		return f.rows[i]
	}
	f.rows = append(f.rows, &row{name: name, samples: map[string][]float64{}})
	return f.rows[len(f.rows)-1]
}

func (r *row) add(values map[string]any) {
	note := func(key string, x float64) { r.samples[key] = append(r.samples[key], x) }
	for key, value := range values {
		if x, ok := value.(float64); ok {
			note(key, x)
		}
	}
	if rate, ok := values["rate"].(float64); ok {
		ms, _ := values[ours].(float64)
		note(work, rate*ms)
		r.unit, _ = values["unit"].(string)
	}
	if stages, ok := values["compile_ms"].(map[string]any); ok {
		total := 0.0
		for stage, ms := range stages {
			if x, ok := ms.(float64); ok && stage != "cubin" {
				total += x
			}
		}
		note(tritonCompile, total)
	}
}

// median gives NaN for no samples, which then spreads to all that is worked out from them.
func median(samples []float64) float64 {
	if len(samples) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r *row) get(key string) float64 { return median(r.samples[key]) }

// speed returns how many times as fast as a baseline a column is.
func (r *row) speed(key string, b baseline) float64 {
	fastest := r.get(b.keys[0])
	for _, peer := range b.keys[1:] {
		if len(r.samples[peer]) > 0 {
			fastest = min(fastest, r.get(peer))
		}
	}
	return fastest / r.get(key)
}

// comparison is the figures with the columns and baselines that they have.
type comparison struct {
	figures
	columns   []column
	baselines []baseline
}

func (f figures) has(key string) bool {
	return slices.ContainsFunc(f.rows, func(r *row) bool { return len(r.samples[key]) > 0 })
}

func (f figures) compare() (comparison, error) {
	c := comparison{
		figures:   f,
		columns:   slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return !f.has(c.key) }),
		baselines: slices.DeleteFunc(slices.Clone(baselines), func(b baseline) bool { return !f.has(b.keys[0]) }),
	}
	if len(c.baselines) == 0 || c.geometricMean(c.baselines[0]).count == 0 {
		return c, errors.New("no workload has both a figure of tilego bench and one of gpu.py or cpu.py")
	}
	return c, nil
}

type mean struct {
	value float64
	count int
}

func (c comparison) geometricMean(b baseline) (m mean) {
	for _, r := range c.rows {
		if speed := r.speed(ours, b); !math.IsNaN(speed) {
			m.value, m.count = m.value+math.Log(speed), m.count+1
		}
	}
	m.value = math.Exp(m.value / float64(m.count))
	return m
}
