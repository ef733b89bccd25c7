package main

import (
	"math"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

func TestStep(t *testing.T) {
	const n = 63
	position, velocity, mass := tilegotest.Random[float32](1, 3, n), tilegotest.Random[float32](2, 3, n), tilegotest.Random[float32](3, n)
	p, v, next := position.Float64s(), velocity.Float64s(), position.Float64s()
	for at := range p {
		k, i := at/n, at%n
		for j, m := range mass.Float64s() {
			squared := softening + math.Pow(p[j]-p[i], 2) + math.Pow(p[n+j]-p[n+i], 2) + math.Pow(p[2*n+j]-p[2*n+i], 2)
			v[at] += dt * m * (p[k*n+j] - p[at]) * math.Pow(squared, -1.5)
		}
		next[at] += dt * v[at]
	}
	tilegotest.Check(t, tilegotest.Kernel(t, files, "Step"), tilego.Grid{2},
		tilegotest.Zeros[float32](3, n).Want(next).Within(1e-5), position, velocity.Want(v).Within(1e-5), mass, dt, softening, 40, 8)
}
