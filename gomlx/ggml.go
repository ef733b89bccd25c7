package gomlx

import (
	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/tilego/tilego/graph"
)

// ggmlBlocks is a matrix with a row of bytes for each block. Its methods take offsets in bytes, and give a row for each block.
type ggmlBlocks struct{ bytes graph.Value }

func (b ggmlBlocks) float(at int, dtype dtypes.DType) graph.Value {
	return join(b.bytes.Slice(1, at, at+dtype.Size()), 8, dtype).ExpandDims(1).Convert(graph.Float32)
}

func (b ggmlBlocks) half(at int) graph.Value { return b.float(at, dtypes.Float16) }

func (b ggmlBlocks) signed(start, end int) graph.Value {
	return b.bytes.Slice(1, start, end).Bitcast(graph.Int8)
}

// fields returns fields of so many bits: from each run of so many bytes, first the lowest of all its bytes, then the next.
func (b ggmlBlocks) fields(start, end, run, bits int) graph.Value {
	runs := b.bytes.Slice(1, start, end).Convert(graph.Int32).SplitAxis(1, (end-start)/run, 1, run)
	return runs.ShiftRight(runs.Graph().Iota(graph.Int32, 0, 8/bits, 1).Mul(bits)).And(1<<bits-1).MergeAxes(1, 3)
}

// scalesAndMinimums unpacks the twice eight numbers of 6 bits that Q4_K and Q5_K keep in 12 bytes.
func (b ggmlBlocks) scalesAndMinimums() (scales, minimums graph.Value) {
	nibbles := b.fields(12, 16, 4, 4)
	part := func(i int) graph.Value {
		first := b.fields(4+4*i, 8+4*i, 4, 8)
		return first.And(63).Concat(1, nibbles.Slice(1, 4*i, 4+4*i).Or(first.ShiftRight(6).ShiftLeft(4)))
	}
	return part(0), part(1)
}

// decodeGGML returns the float32 values of rows of blocks.
func decodeGGML(rows graph.Value, format compute.GGMLQuantType) graph.Value {
	count, perRow := rows.Shape()[0], rows.Shape()[1]/format.BytesPerBlock()
	b := ggmlBlocks{rows.Reshape(count*perRow, format.BytesPerBlock())}
	float := func(x graph.Value) graph.Value { return x.Convert(graph.Float32) }
	above := func(low, high graph.Value, bits int) graph.Value { return low.Or(high.ShiftLeft(bits)) }
	grouped := func(codes, scales, minimums graph.Value, size int) graph.Value {
		values := float(codes).SplitAxis(1, format.ValuesPerBlock()/size, size).Mul(scales.ExpandDims(2))
		if present(minimums) {
			return values.Sub(minimums.ExpandDims(2))
		}
		return values
	}
	var values, none graph.Value
	switch format {
	case compute.GGMLQ4_0:
		values = float(b.fields(2, 18, 16, 4).Sub(8)).Mul(b.half(0))
	case compute.GGMLQ4_1:
		values = float(b.fields(4, 20, 16, 4)).Mul(b.half(0)).Add(b.half(2))
	case compute.GGMLQ5_0:
		values = float(above(b.fields(6, 22, 16, 4), b.fields(2, 6, 1, 1), 4).Sub(16)).Mul(b.half(0))
	case compute.GGMLQ5_1:
		values = float(above(b.fields(8, 24, 16, 4), b.fields(4, 8, 1, 1), 4)).Mul(b.half(0)).Add(b.half(2))
	case compute.GGMLQ8_0:
		values = float(b.signed(2, 34)).Mul(b.half(0))
	case compute.GGMLIQ4NL:
		values = lookUp(compute.IQ4NLLookupTable, b.fields(2, 18, 16, 4)).Mul(b.half(0))
	case compute.GGMLQ2_K:
		both := float(b.fields(0, 16, 16, 4))
		values = grouped(b.fields(16, 80, 32, 2), both.Slice(1, 0, 16).Mul(b.half(80)), both.Slice(1, 16, 32).Mul(b.half(82)), 16)
	case compute.GGMLQ3_K:
		scales := above(b.fields(96, 104, 8, 4), b.fields(104, 108, 4, 2), 4).Sub(32)
		values = grouped(above(b.fields(32, 96, 32, 2), b.fields(0, 32, 32, 1), 2).Sub(4), float(scales).Mul(b.half(108)), none, 16)
	case compute.GGMLQ4_K:
		scales, minimums := b.scalesAndMinimums()
		values = grouped(b.fields(16, 144, 32, 4), float(scales).Mul(b.half(0)), float(minimums).Mul(b.half(2)), 32)
	case compute.GGMLQ5_K:
		scales, minimums := b.scalesAndMinimums()
		values = grouped(above(b.fields(48, 176, 32, 4), b.fields(16, 48, 32, 1), 4), float(scales).Mul(b.half(0)), float(minimums).Mul(b.half(2)), 32)
	case compute.GGMLQ6_K:
		values = grouped(above(b.fields(0, 128, 64, 4), b.fields(128, 192, 32, 2), 4).Sub(32), float(b.signed(192, 208)).Mul(b.half(208)), none, 16)
	case compute.GGMLQ8_K:
		values = float(b.signed(4, 260)).Mul(b.float(0, dtypes.Float32))
	}
	return values.Reshape(count, perRow*format.ValuesPerBlock())
}
