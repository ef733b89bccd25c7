package thread

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// SliceParams is how many parameters [Kernel.Sliced] adds.
const SliceParams = 6

// Sliced returns a copy of k whose launch is a part of a larger grid, for drivers that bound a grid's axes. Before k's
// parameters it takes the part's first program and the whole grid's size, along each axis.
//
//	programid 1   => add (programid 1), %first1
//	numprograms 1 => %count1
func (k *Kernel) Sliced() *Kernel {
	sliced := *k
	f := k.Func.Clone()
	f.Name += "_sliced"
	own := f.Body.Params
	f.Body.Params = nil
	for _, name := range [SliceParams]string{"first0", "first1", "first2", "count0", "count1", "count2"} {
		f.AddParam(name, ir.Scalar(ir.I32))
	}
	first, count := f.Body.Params[:3], f.Body.Params[3:]
	f.Body.Params = slices.Concat(f.Body.Params, own)
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		switch op.Code {
		case ir.OpProgramID:
			r.Replace(op, r.Arith(ir.OpAdd, r.Value(ir.OpProgramID, op.Result().Type, op.Attr), first[op.Axis()]))
		case ir.OpNumPrograms:
			r.Replace(op, count[op.Axis()])
		}
	})
	sliced.Func, sliced.TensorMaps = f, nil
	for _, m := range k.TensorMaps {
		sliced.TensorMaps = append(sliced.TensorMaps, m.shifted(SliceParams))
	}
	if k.Aborts != nil {
		sliced.Aborts = new(*k.Aborts)
		sliced.Aborts.Record += SliceParams
	}
	return &sliced
}

// shifted returns m for a function with n more parameters in front.
func (m TensorMap) shifted(n int) TensorMap {
	m.Base, m.Sizes, m.Strides = m.Base+n, slices.Clone(m.Sizes), slices.Clone(m.Strides)
	for _, quantities := range [][]Quantity{m.Sizes, m.Strides} {
		for i := range quantities {
			if quantities[i].Param >= 0 {
				quantities[i].Param += n
			}
		}
	}
	return m
}
