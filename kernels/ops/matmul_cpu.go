package ops

import (
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/tl"
)

// prepared returns p as the device multiplies it fastest, and its problem. If that is Packed, b has yet to be packed.
func (p matMul) prepared(c *call) (matMul, tiling.Product) {
	problem := p.problem(c)
	plain := problem.Batches == 1 && p.a.elem == f32 && p.b.elem == f32 && !p.scaleA.present() && !p.scaleB.present()
	way := c.Prepare(problem, plain)
	if way.Turn {
		p = p.turned()
	}
	if way.Transpose {
		p.a = c.packed(p.a)
	}
	problem = p.problem(c)
	problem.Packed = way.Pack
	return p, problem
}

// turned returns the same product as cᵀ = bᵀ·aᵀ.
func (p matMul) turned() matMul {
	p.a, p.b, p.scaleA, p.scaleB = p.b, p.a, p.scaleB, p.scaleA
	for _, x := range []*array{&p.c, &p.a, &p.b, &p.bias, &p.scaleA, &p.scaleB} {
		if x.present() {
			*x = x.transposed()
		}
	}
	return p
}

// packMatrix returns b as tl.FromPanels takes it, with zeros up to a whole number of steps.
func (c *call) packMatrix(b array, step int) array {
	k, n := roundUp(b.dim(0), step), b.dim(1)
	bk, bn := 256, tl.PanelColumns
	if b.strides[0] != 1 { // a tile runs along memory
		bk, bn = 32, 128
	}
	panels := c.temporary(f32, cdiv(n, tl.PanelColumns), k*tl.PanelColumns)
	c.launch("PackMatrix", tiling.Plan{Programs: cdiv(k, bk) * cdiv(n, bn)}, panels, b, bk, bn)
	return panels
}
