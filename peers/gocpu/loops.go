package main

import (
	"math"
	"runtime"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

// loops returns the way of computing that gives each core an equal part of the numbers below n.
func loops(n int, part func(start, end int)) map[string]func() {
	return map[string]func(){"loops": func() {
		var group sync.WaitGroup
		cores := runtime.GOMAXPROCS(0)
		for core := range cores {
			group.Go(func() { part(n*core/cores, n*(core+1)/cores) })
		}
		group.Wait()
	}}
}

func exp(x float32) float32 { return float32(math.Exp(float64(x))) }

func add(n int) func() map[string]func() {
	return func() map[string]func() {
		out, x, y := make([]float32, n), random(n), random(n)
		return loops(n, func(start, end int) {
			for i := start; i < end; i++ {
				out[i] = x[i] + y[i]
			}
		})
	}
}

func swiGLU(n int) func() map[string]func() {
	return func() map[string]func() {
		out, gate, up := make([]float32, n), random(n), random(n)
		return loops(n, func(start, end int) {
			for i := start; i < end; i++ {
				out[i] = gate[i] * up[i] / (1 + exp(-gate[i]))
			}
		})
	}
}

func byRows(rows, cols int, f func(out, in []float32)) func() map[string]func() {
	return func() map[string]func() {
		out, in := make([]float32, rows*cols), random(rows*cols)
		return loops(rows, func(start, end int) {
			for row := start; row < end; row++ {
				f(out[row*cols:][:cols], in[row*cols:][:cols])
			}
		})
	}
}

func softmax(out, in []float32) {
	top, sum := slices.Max(in), float32(0)
	for i, x := range in {
		out[i] = exp(x - top)
		sum += out[i]
	}
	for i := range out {
		out[i] /= sum
	}
}

func layerNorm(cols int) func(out, in []float32) {
	weight, bias := random(cols), random(cols)
	return func(out, in []float32) {
		var sum, squares float32
		for _, x := range in {
			sum += x
		}
		mean := sum / float32(cols)
		for _, x := range in {
			squares += (x - mean) * (x - mean)
		}
		scale := float32(1 / math.Sqrt(float64(squares)/float64(cols)+1e-5))
		for i, x := range in {
			out[i] = (x-mean)*scale*weight[i] + bias[i]
		}
	}
}

func cumSum(out, in []float32) {
	var sum float32
	for i, x := range in {
		sum += x
		out[i] = sum
	}
}

func transpose(n int) func() map[string]func() {
	return func() map[string]func() {
		out, in := make([]float32, n*n), random(n*n)
		return loops(n, func(start, end int) {
			for i := start; i < end; i++ {
				for j := range n {
					out[i*n+j] = in[j*n+i]
				}
			}
		})
	}
}

func dot(x, y []float32) (sum float32) {
	y = y[:len(x)]
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}

func matMul(m, n, k int) func() map[string]func() {
	return func() map[string]func() {
		c, a, b := make([]float32, m*n), random(m*k), random(n*k)
		ways := loops(m*n, func(start, end int) {
			for i := start; i < end; i++ {
				c[i] = dot(a[i/n*k:][:k], b[i%n*k:])
			}
		})
		ways["gonum"] = func() { gonum.Implementation{}.Sgemm(blas.NoTrans, blas.Trans, m, n, k, 1, a, k, b, k, 0, c, n) }
		return ways
	}
}

func attention(heads, n, d int) func() map[string]func() {
	return func() map[string]func() {
		out, q, k, v := make([]float32, heads*n*d), random(heads*n*d), random(heads*n*d), random(heads*n*d)
		scale := float32(1 / math.Sqrt(float64(d)))
		return loops(heads*n, func(start, end int) {
			scores := make([]float32, n)
			for row := start; row < end; row++ {
				first, weights, result := row/n*n, scores[:row%n+1], out[row*d:][:d]
				for j := range weights {
					weights[j] = scale * dot(q[row*d:][:d], k[(first+j)*d:])
				}
				softmax(weights, weights)
				clear(result)
				for j, weight := range weights {
					for i, value := range v[(first+j)*d:][:d] {
						result[i] += weight * value
					}
				}
			}
		})
	}
}
