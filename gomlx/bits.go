package gomlx

import (
	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

var (
	unsignedOf = map[int]graph.Elem{1: graph.Uint8, 2: graph.Uint16, 4: graph.Uint32, 8: graph.Uint64} // by bytes
	signedOf   = map[int]graph.Elem{1: graph.Int8, 2: graph.Int16, 4: graph.Int32, 8: graph.Int64}
)

// bitsOf returns x's bits as unsigned integers.
func bitsOf(x graph.Value) graph.Value {
	if x.Elem() == graph.Bool {
		return x.Convert(graph.Uint8)
	}
	return x.Bitcast(unsignedOf[x.Elem().Bytes()])
}

// fromBits reads the lowest bits of unsigned integers as a type.
func fromBits(x graph.Value, dtype dtypes.DType) graph.Value {
	elem := elems[dtype]
	x = x.Convert(unsignedOf[elem.Bytes()])
	switch {
	case elem == graph.Bool:
		return x.Convert(elem)
	case dtype.IsPacked():
		return x.ShiftLeft(8 - dtype.Bits()).Bitcast(elem).ShiftRight(8 - dtype.Bits())
	}
	return x.Bitcast(elem)
}

// split cuts each element, which has so many bits, into narrower ones along a new last axis, the lowest first.
func split(x graph.Value, bits int, to dtypes.DType) graph.Value {
	x = bitsOf(x).ExpandDims(-1)
	return fromBits(x.ShiftRight(x.Graph().Iota(x.Elem(), 0, bits/to.Bits()).Mul(to.Bits())), to)
}

// join undoes split.
func join(x graph.Value, bits int, to dtypes.DType) graph.Value {
	wide := unsignedOf[elems[to].Bytes()]
	parts := bitsOf(x).Convert(wide).And(uint64(1)<<bits - 1)
	return fromBits(parts.ShiftLeft(x.Graph().Iota(wide, 0, to.Bits()/bits).Mul(bits)).Reduce(graph.Or, -1).Squeeze(-1), to)
}

// unstore returns the elements of a shape from a tensor as it is [stored].
func unstore(x graph.Value, shape shapes.Shape) graph.Value {
	if !shape.DType.IsPacked() {
		return x
	}
	return split(x, 8, shape.DType).Reshape(-1).Slice(0, 0, shape.Size()).Reshape(shape.Dimensions...)
}

// store undoes unstore.
func store(x graph.Value, shape shapes.Shape) graph.Value {
	if !shape.DType.IsPacked() {
		return x
	}
	bytes, perByte := int(shape.ByteSize()), shape.DType.ValuesPerStorageUnit()
	x = x.Reshape(shape.Size()).Pad(0, 0, bytes*perByte-shape.Size(), 0, 0)
	return join(x.Reshape(bytes, perByte), shape.DType.Bits(), dtypes.Uint8)
}

func (f *function) Bitcast(x compute.Value, to dtypes.DType) (compute.Value, error) {
	var from dtypes.DType
	return f.one(compute.OpTypeBitcast, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		from = in[0].DType
		return shapeinference.Bitcast(in[0], to)
	}, func(x []graph.Value) graph.Value {
		switch {
		case from.Bits() > to.Bits():
			return split(x[0], from.Bits(), to)
		case from.Bits() < to.Bits():
			return join(x[0], from.Bits(), to)
		}
		return fromBits(bitsOf(x[0]), to)
	})
}

func (f *function) ConvertDType(x compute.Value, to dtypes.DType) (compute.Value, error) {
	return f.one(compute.OpTypeConvertDType, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		if elems[to] == 0 {
			return shapes.Invalid(), notImplemented("elements of type %s", to)
		}
		return withDType(in[0], to), nil
	}, func(x []graph.Value) graph.Value {
		if to.IsPacked() {
			return fromBits(bitsOf(x[0].Convert(elems[to])), to)
		}
		return x[0].Convert(elems[to])
	})
}
