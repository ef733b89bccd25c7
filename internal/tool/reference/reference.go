// Package reference does in plain float64 Go what package kernels does, a row at a time, for tests and benchmarks to
// check against.
package reference

import "math"

// Softmax replaces x by eˣ, scaled to sum to 1.
func Softmax(x []float64) {
	top, sum := math.Inf(-1), 0.0
	for _, value := range x {
		top = max(top, value)
	}
	for i := range x {
		x[i] = math.Exp(x[i] - top)
		sum += x[i]
	}
	for i := range x {
		x[i] /= sum
	}
}

// LayerNorm normalises x, and then scales and shifts it.
func LayerNorm(x, weight, bias []float64, epsilon float64) {
	mean, n := 0.0, float64(len(x))
	for _, value := range x {
		mean += value / n
	}
	for i := range x {
		x[i] -= mean
	}
	deviation := math.Sqrt(Dot(x, x)/n + epsilon)
	for i := range x {
		x[i] = x[i]/deviation*weight[i] + bias[i]
	}
}

// CumSum replaces x by its running sums.
func CumSum(x []float64) {
	for i := 1; i < len(x); i++ {
		x[i] += x[i-1]
	}
}

// Dot returns the sum of the products of x and y.
func Dot(x, y []float64) (sum float64) {
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}

// Attend returns one query's row of attention. The rows of keys and values are as long as the query.
func Attend(query, keys, values []float64, scale float64) []float64 {
	d := len(query)
	weights, out := make([]float64, len(keys)/d), make([]float64, d)
	for j := range weights {
		weights[j] = scale * Dot(query, keys[j*d:])
	}
	Softmax(weights)
	for j, weight := range weights {
		for i := range out {
			out[i] += weight * values[j*d+i]
		}
	}
	return out
}
