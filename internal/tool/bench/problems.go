package bench

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/tune"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/tool/reference"
)

// problem is a computation of fixed size.
type problem struct {
	files    string   // of package kernels or fixture, with spaces between them
	work     float64  // bytes moved, or floating-point operations
	counts   string   // "B" or "FLOP"
	settings []string // the names that a Config may have, beside warps and stages
	prepare  func(*rig) instance
}

// instance is a problem whose tensors are on a device.
type instance struct {
	out    device.View
	want   []sample
	launch func(tune.Config) launch
}

type launch struct {
	kernel string
	grid   [3]int
	args   []any // views, ints, float64s and bools
}

// sample is what some neighbours along the last axis of the output must be.
type sample struct {
	start int // in row-major order
	want  []float64
}

func cdiv(n, d int) int { return (n + max(d, 1) - 1) / max(d, 1) }

func bytes(elem front.Elem, elements int) float64 { return float64(elem.Kind.Bytes() * elements) }

func add(elem front.Elem, n int) problem {
	return problem{"elementwise.go", 3 * bytes(elem, n), "B", []string{"block"}, func(r *rig) instance {
		out, x, y := r.tensor(elem, n), r.random(elem, n), r.random(elem, n)
		length := min(n, 4096)
		var want []sample
		for _, start := range r.pick(16, n-length+1) {
			sum := r.read(x, start, length)
			for i, value := range r.read(y, start, length) {
				sum[i] += value
			}
			want = append(want, sample{start, sum})
		}
		return instance{out, want, func(c tune.Config) launch {
			return launch{"Add", [3]int{cdiv(n, c["block"]), 1, 1}, []any{out, x, y, c["block"]}}
		}}
	}}
}

// sampleRows applies a function to some rows of a matrix.
func sampleRows(r *rig, x device.View, f func(row int, x []float64)) (want []sample) {
	rows, cols := int(x.Sizes[0]), int(x.Sizes[1])
	for _, row := range r.pick(32, rows) {
		values := r.read(x, row*cols, cols)
		f(row, values)
		want = append(want, sample{row * cols, values})
	}
	return want
}

func swiGLU(elem front.Elem, rows, cols int) problem {
	return problem{"elementwise.go", 3 * bytes(elem, rows*cols), "B", []string{"rows", "cols"}, func(r *rig) instance {
		out, gate, up := r.tensor(elem, rows, cols), r.random(elem, rows, cols), r.random(elem, rows, cols)
		want := sampleRows(r, gate, func(row int, x []float64) {
			for i, u := range r.read(up, row*cols, cols) {
				x[i] *= u / (1 + math.Exp(-x[i]))
			}
		})
		return instance{out, want, func(c tune.Config) launch {
			return launch{"SwiGLU", [3]int{cdiv(rows, c["rows"]), cdiv(cols, c["cols"]), 1}, []any{out, gate, up, c["rows"], c["cols"]}}
		}}
	}}
}

// rowSettings are those of the problems in which a program takes whole rows. The width is the row's unless set.
var rowSettings = []string{"rows", "width"}

// softmax runs Softmax, or SoftmaxRows if rows is set.
func softmax(elem front.Elem, rows, cols int) problem {
	return problem{"softmax.go", 2 * bytes(elem, rows*cols), "B", rowSettings, func(r *rig) instance {
		out, x := r.tensor(elem, rows, cols), r.random(elem, rows, cols)
		want := sampleRows(r, x, func(_ int, x []float64) { reference.Softmax(x) })
		return instance{out, want, func(c tune.Config) launch {
			if c["rows"] == 0 {
				return launch{"Softmax", [3]int{rows, 1, 1}, []any{out, x, c.Or("width", cols)}}
			}
			return launch{"SoftmaxRows", [3]int{cdiv(rows, c["rows"]), 1, 1}, []any{out, x, c["rows"], c.Or("width", cols)}}
		}}
	}}
}

func layerNorm(elem front.Elem, rows, cols int) problem {
	const epsilon = 1e-5
	return problem{"rows.go", 2 * bytes(elem, rows*cols), "B", rowSettings, func(r *rig) instance {
		out, x, w, b := r.tensor(elem, rows, cols), r.random(elem, rows, cols), r.random(elem, cols), r.random(elem, cols)
		weight, bias := r.read(w, 0, cols), r.read(b, 0, cols)
		want := sampleRows(r, x, func(_ int, x []float64) { reference.LayerNorm(x, weight, bias, epsilon) })
		return instance{out, want, func(c tune.Config) launch {
			each := c.Or("rows", 1)
			return launch{"LayerNorm", [3]int{cdiv(rows, each), 1, 1}, []any{out, x, w, b, epsilon, each, c.Or("width", cols)}}
		}}
	}}
}

func cumSum(elem front.Elem, rows, cols int) problem {
	return problem{"rows.go", 2 * bytes(elem, rows*cols), "B", rowSettings, func(r *rig) instance {
		out, x := r.tensor(elem, rows, cols), r.random(elem, rows, cols)
		want := sampleRows(r, x, func(_ int, x []float64) { reference.CumSum(x) })
		return instance{out, want, func(c tune.Config) launch {
			each := c.Or("rows", 1)
			return launch{"CumSum", [3]int{cdiv(rows, each), 1, 1}, []any{out, x, each, c.Or("width", cols)}}
		}}
	}}
}

// topK finds the k greatest of each row, which sorts it if those are all.
func topK(rows, cols, k int) problem {
	return problem{"topk.go", bytes(f32, rows*cols), "B", []string{"block"}, func(r *rig) instance {
		out, columns, x := r.tensor(f32, rows, k), r.tensor(i32, rows, k), r.random(f32, rows, cols)
		var want []sample
		for _, row := range r.pick(8, rows) {
			values := r.read(x, row*cols, cols)
			slices.Sort(values)
			slices.Reverse(values)
			want = append(want, sample{row * k, values[:k]})
		}
		return instance{out, want, func(c tune.Config) launch {
			return launch{"TopK", [3]int{rows, 1, 1}, []any{out, columns, x, k, c["block"]}}
		}}
	}}
}

// histogram has bins of width 1/32 around zero.
func histogram(n, bins int) problem {
	const width = 1.0 / 32
	return problem{"histogram.go", bytes(f32, n), "B", []string{"block", "programs"}, func(r *rig) instance {
		out, x, want, high := r.tensor(i32, bins), r.random(f32, n), make([]float64, bins), width*float64(bins)/2
		for _, value := range r.read(x, 0, n) {
			if -high <= value && value < high {
				want[min(int(float32(value+high)/width), bins-1)]++
			}
		}
		return instance{out, []sample{{0, want}}, func(c tune.Config) launch {
			return launch{"Histogram", [3]int{c["programs"], 1, 1}, []any{out, x, -high, high, bins, c["block"]}}
		}}
	}}
}

// sampleMatrix returns some elements of an m×n matrix, given the function that gives those of a column.
func sampleMatrix(r *rig, rows []int, n int, column func(j int) func(place int) float64) (want []sample) {
	for _, j := range r.pick(32, n) {
		element := column(j)
		for place, i := range rows {
			want = append(want, sample{i*n + j, []float64{element(place)}})
		}
	}
	return want
}

func transpose(elem front.Elem, n int) problem {
	return problem{"transpose.go", 2 * bytes(elem, n*n), "B", []string{"rows", "cols"}, func(r *rig) instance {
		out, x, rows := r.tensor(elem, n, n), r.random(elem, n, n), r.pick(16, n)
		want := sampleMatrix(r, rows, n, func(j int) func(int) float64 {
			line := r.read(x, j*n, n)
			return func(place int) float64 { return line[rows[place]] }
		})
		return instance{out, want, func(c tune.Config) launch {
			return launch{"Transpose", [3]int{cdiv(n, c["cols"]), cdiv(n, c["rows"]), 1}, []any{out, x, c["rows"], c["cols"]}}
		}}
	}}
}

// sampleProduct returns some elements of a·bᵀ.
func sampleProduct(r *rig, a, b device.View) []sample {
	rows, k := r.pick(16, int(a.Sizes[0])), int(a.Sizes[1])
	left := make([][]float64, len(rows))
	for place, i := range rows {
		left[place] = r.read(a, i*k, k)
	}
	return sampleMatrix(r, rows, int(b.Sizes[0]), func(j int) func(int) float64 {
		right := r.read(b, j*k, k)
		return func(place int) float64 { return reference.Dot(left[place], right) }
	})
}

// packedMatMul multiplies by weights that are packed before the clock starts.
func packedMatMul(result, elem, weights front.Elem, m, n, k int) problem {
	work := 2 * float64(m) * float64(n) * float64(k)
	return problem{"matmul.go packed.go", work, "FLOP", []string{"bm", "bn", "bk"}, func(r *rig) instance {
		out, a, b := r.tensor(result, m, n), r.random(elem, m, k), r.random(weights, n, k)
		packed := r.tensor(weights, cdiv(n, 16), cdiv(k, 4)*4*16)
		call, err := r.bind(launch{"Pack", [3]int{cdiv(n, 16), 1, 1}, []any{packed, b, 64}}, nil)
		r.fail(err)
		r.run(call)
		r.wait()
		kernel := "MatMulPacked"
		if elem == i8 {
			kernel = "MatMulPackedInt8"
		}
		return instance{out, sampleProduct(r, a, b), func(c tune.Config) launch {
			return launch{kernel, [3]int{cdiv(m, c["bm"]) * cdiv(n, c["bn"]), 1, 1}, []any{out, a, packed, c["bm"], c["bn"], c["bk"]}}
		}}
	}}
}

// int4MatVec runs Q4Pairs if pairs is set, and otherwise Q4Halves.
func int4MatVec(pairs bool, n, k int) problem {
	const group = 32
	return problem{"int4.go", 2 * float64(n) * float64(k), "FLOP", []string{"rows", "bk"}, func(r *rig) instance {
		out, w, scale, x := r.tensor(f32, n), r.random(u8, n, k/2), r.random(f16, n, k/group), r.random(f32, k)
		vector := r.read(x, 0, k)
		var want []sample
		for _, row := range r.pick(32, n) {
			scales, sum := r.read(scale, row*k/group, k/group), 0.0
			for j, both := range r.read(w, row*k/2, k/2) {
				low, high := 2*j, 2*j+1
				if !pairs {
					low = j/16*group + j%16
					high = low + 16
				}
				sum += (float64(int(both)&15-8)*vector[low] + float64(int(both)>>4-8)*vector[high]) * scales[j/16]
			}
			want = append(want, sample{row, []float64{sum}})
		}
		return instance{out, want, func(c tune.Config) launch {
			if pairs {
				return launch{"Q4Pairs", [3]int{cdiv(n, c["rows"]), 1, 1}, []any{out, w, scale, x, c["rows"], c["bk"]}}
			}
			return launch{"Q4Halves", [3]int{cdiv(n, c["rows"]), 1, 1}, []any{out, w, scale, x, c["rows"]}}
		}}
	}}
}

// matMul has a program for each tile, or if resident is set, at most that many for each of the device's units.
// As for the peers, 8-bit floats are summed fast.
func matMul(result, elem front.Elem, m, n, k int) problem {
	work := 2 * float64(m) * float64(n) * float64(k)
	files := "matmul.go"
	if elem == i8 {
		files += " packed.go"
	}
	return problem{files, work, "FLOP", []string{"bm", "bn", "bk", "resident"}, func(r *rig) instance {
		out, a, b := r.tensor(result, m, n), r.random(elem, m, k), r.random(elem, n, k)
		want := sampleProduct(r, a, b)
		return instance{out, want, func(c tune.Config) launch {
			programs := cdiv(m, c["bm"]) * cdiv(n, c["bn"])
			if c["resident"] > 0 {
				programs = min(programs, c["resident"]*r.device.Info().Units)
			}
			if elem == i8 {
				return launch{"MatMulInt8", [3]int{programs, 1, 1}, []any{out, a, b, c["bm"], c["bn"], c["bk"]}}
			}
			return launch{"MatMul", [3]int{programs, 1, 1}, []any{out, a, b, c["bm"], c["bn"], c["bk"], elem.Kind == ir.F8E4M3}}
		}}
	}}
}

// attention runs FlashAttention, or Attention if plain is set.
func attention(elem front.Elem, heads, n, d int, causal bool) problem {
	work, scale := 4*float64(heads)*float64(n)*float64(n)*float64(d), 1/math.Sqrt(float64(d))
	if causal {
		work /= 2
	}
	return problem{"attention.go", work, "FLOP", []string{"bm", "bn", "plain"}, func(r *rig) instance {
		out, q, k, v := r.tensor(elem, heads, n, d), r.random(elem, heads, n, d), r.random(elem, heads, n, d), r.random(elem, heads, n, d)
		var want []sample
		for _, head := range r.pick(3, heads) {
			keys, values := r.read(k, head*n*d, n*d), r.read(v, head*n*d, n*d)
			for _, row := range r.pick(12, n) {
				start, seen := (head*n+row)*d, n*d
				if causal {
					seen = (row + 1) * d
				}
				want = append(want, sample{start, reference.Attend(r.read(q, start, d), keys[:seen], values[:seen], scale)})
			}
		}
		return instance{out, want, func(c tune.Config) launch {
			kernel := "FlashAttention"
			if c["plain"] != 0 {
				kernel = "Attention"
			}
			return launch{kernel, [3]int{cdiv(n, c["bm"]), heads, 1}, []any{out, q, k, v, scale, d, c["bm"], c["bn"], causal}}
		}}
	}}
}
