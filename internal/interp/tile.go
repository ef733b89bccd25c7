package interp

import "github.com/tilego/tilego/internal/ir"

// This file holds the ops that make and rearrange tiles.

func fillIota(m *machine, op *ir.Op) error {
	out, shape := m.of(op.Result()), op.Result().Type.Shape
	stride, length := shape.Stride(op.Axis()), shape.Dim(op.Axis())
	for i := range out {
		out[i] = uint64(i / stride % length)
	}
	return nil
}

func moveElements(m *machine, op *ir.Op) error {
	x, out, sources := m.of(op.Args[0]), m.of(op.Result()), &m.sources[op.Result().ID]
	if *sources == nil {
		*sources = carve[int32](&m.tiles, len(out))
		copy(*sources, sourcesOf(op))
	}
	for i, source := range *sources {
		out[i] = x[source]
	}
	return nil
}

// sourcesOf returns, for each element of the result of a broadcast, reshape, permute or slice, its place in the argument.
func sourcesOf(op *ir.Op) []int32 {
	from, to := op.Args[0].Type.Shape, op.Result().Type.Shape
	sources := []int32{0}
	if cut, ok := op.Attr.(ir.Cut); ok {
		sources[0] = int32(cut.Start * from.Stride(cut.Axis))
	}
	for axis := range to.Rank() {
		stride := 0
		switch {
		case op.Code == ir.OpReshape:
			stride = to.Stride(axis)
		case op.Code == ir.OpPermute:
			stride = from.Stride(op.Attr.(ir.Perm).At(axis))
		case from.Rank() > 0 && from.Dim(axis) > 1:
			stride = from.Stride(axis)
		}
		outer, length := sources, to.Dim(axis)
		sources = make([]int32, 0, len(outer)*length)
		for _, start := range outer {
			for i := range length {
				sources = append(sources, start+int32(i*stride))
			}
		}
	}
	return sources
}

func concat(m *machine, op *ir.Op) error {
	out := m.of(op.Result())
	for outer := 0; len(out) > 0; outer++ {
		for _, part := range op.Args {
			chunk := part.Type.Shape.Stride(op.Axis() - 1)
			out = out[copy(out, m.of(part)[outer*chunk:][:chunk]):]
		}
	}
	return nil
}

func gather(m *machine, op *ir.Op) error {
	x, index, out := m.of(op.Args[0]), m.of(op.Args[1]), m.of(op.Result())
	shape := op.Result().Type.Shape
	stride, chunk, length := shape.Stride(op.Axis()), shape.Stride(op.Axis()-1), op.Args[0].Type.Shape.Dim(op.Axis())
	for i := range out {
		out[i] = 0
		if index[i] < uint64(length) {
			out[i] = x[(i/chunk*length+int(index[i]))*stride+i%stride]
		}
	}
	return nil
}

func histogram(m *machine, op *ir.Op) error {
	mask, bins := m.of(op.Args[1]), m.of(op.Result())
	clear(bins)
	for i, x := range m.of(op.Args[0]) {
		if mask[i] != 0 && x < uint64(len(bins)) {
			bins[x]++
		}
	}
	return nil
}
