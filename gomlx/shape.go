package gomlx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/compute/support/sets"

	"github.com/tilego/tilego/graph"
)

func checkAxes(shape shapes.Shape, axes ...int) error {
	for i, axis := range axes {
		if axis < 0 || axis >= shape.Rank() || slices.Contains(axes[:i], axis) {
			return fmt.Errorf("%v are no axes of %s", axes, shape)
		}
	}
	return nil
}

// fromEnd counts a negative axis from the end.
func fromEnd(axis, rank int) int {
	if axis < 0 {
		return axis + rank
	}
	return axis
}

func upTo(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

// others returns the axes that are in none of some lists.
func others(rank int, lists ...[]int) []int {
	taken := slices.Concat(lists...)
	return slices.DeleteFunc(upTo(rank), func(axis int) bool { return slices.Contains(taken, axis) })
}

func pick(list, places []int) []int { return each(places, func(i int) int { return list[i] }) }

func product(sizes []int) int {
	count := 1
	for _, size := range sizes {
		count *= size
	}
	return count
}

func ones(n int) []int { return slices.Repeat([]int{1}, n) }

func cdiv(n, d int) int { return (n + d - 1) / d }

// transpose is Transpose, for which no order would mean a swap.
func transpose(x graph.Value, order ...int) graph.Value {
	if len(order) == 0 {
		return x
	}
	return x.Transpose(order...)
}

// inverse returns the order that undoes another.
func inverse(order []int) []int {
	return each(upTo(len(order)), func(axis int) int { return slices.Index(order, axis) })
}

// spread gives x so many axes, of which its own are those listed and the others have size 1.
func spread(x graph.Value, rank int, axes []int) graph.Value {
	shape := ones(rank)
	for i, size := range x.Shape() {
		shape[axes[i]] = size
	}
	return x.Reshape(shape...)
}

func (f *function) DynamicDimensionSize(x compute.Value, axis int) (compute.Value, error) {
	return f.one(compute.OpTypeDynamicDimensionSize, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		axis = fromEnd(axis, in[0].Rank())
		return shapes.Make(dtypes.Int64), checkAxes(in[0], axis)
	}, func(x []graph.Value) graph.Value { return x[0].Dim(axis) })
}

func (f *function) DynamicShape(x compute.Value) (compute.Value, error) {
	return f.one(compute.OpTypeDynamicShape, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapes.Make(dtypes.Int64, in[0].Rank()), nil
	}, func(x []graph.Value) graph.Value {
		return x[0].Graph().Constant(graph.FromSlice(each(x[0].Shape(), func(size int) int64 { return int64(size) })))
	})
}

// number is an integer that an op needs for its shape: a scalar if that is set, and else fixed.
type number struct {
	fixed  int
	scalar compute.Value
}

// withNumbers adds an op whose build also gets some numbers. The model runs as far as it must to know them.
func (f *function) withNumbers(
	op compute.OpType, own args, numbers []number,
	infer func([]shapes.Shape) ([]shapes.Shape, error), build func(g *graph.Graph, x []graph.Value, numbers []int) []graph.Value,
) ([]compute.Value, error) {
	all := append(slices.Clone(own), each(numbers, func(n number) compute.Value { return optional{n.scalar} })...)
	fixed, count := each(numbers, func(n number) int { return n.fixed }), len(own)
	return f.record(&node{op: op, build: func(g *graph.Graph, x []graph.Value) []graph.Value {
		known := slices.Clone(fixed)
		for i, scalar := range x[count:] {
			if present(scalar) {
				ints, err := scalar.Ints()
				if err != nil {
					return []graph.Value{fail(scalar, "%w", err)}
				}
				known[i] = ints[0]
			}
		}
		return build(g, x[:count], known)
	}}, all, func(in []shapes.Shape) ([]shapes.Shape, error) {
		if slices.ContainsFunc(in[count:], func(s shapes.Shape) bool { return s.Ok() && (s.IsDynamic() || s.Size() != 1 || !s.DType.IsInt()) }) {
			return nil, errors.New("a size must be one integer")
		}
		return infer(in[:count])
	})
}

// sized is withNumbers for an op with one result.
func (f *function) sized(
	op compute.OpType, own args, numbers []number,
	infer func([]shapes.Shape) (shapes.Shape, error), build func(g *graph.Graph, x []graph.Value, numbers []int) graph.Value,
) (compute.Value, error) {
	results, err := f.withNumbers(op, own, numbers, func(in []shapes.Shape) ([]shapes.Shape, error) {
		out, err := infer(in)
		return []shapes.Shape{out}, err
	}, func(g *graph.Graph, x []graph.Value, numbers []int) []graph.Value {
		return []graph.Value{build(g, x, numbers)}
	})
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

type spec = compute.DynamicDimensionSpec

func specsOf(shape shapes.Shape) []spec {
	return each(upTo(shape.Rank()), func(axis int) spec {
		if size := shape.Dimensions[axis]; size != shapes.DynamicDim {
			return spec{Static: size}
		}
		return spec{Name: shape.AxisName(axis)}
	})
}

// sizes finds the size of each axis. One that has only a name has that of an earlier axis of that name.
func (f *function) sizes(specs []spec) (numbers []number, err error) {
	for _, s := range specs {
		n := number{s.Static, s.Value}
		if s.Name != "" && s.Value == nil {
			a, ok := f.axisNamed(s.Name)
			if !ok {
				return nil, fmt.Errorf("tilego: the dynamic axis %q is unknown", s.Name)
			}
			n.scalar, err = f.DynamicDimensionSize(a.of, a.index)
			if err != nil {
				return nil, err
			}
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}

func (f *function) knownAxes() sets.Set[string] {
	names := sets.Make[string]()
	for ; f != nil; f = f.parent {
		for name := range f.axes {
			names.Insert(name)
		}
	}
	return names
}

func (f *function) Iota(shape shapes.Shape, axis int) (compute.Value, error) {
	return f.iota(specsOf(shape), axis, func([]shapes.Shape) (shapes.Shape, error) { return shape.Clone(), checkAxes(shape, axis) }, shape.DType)
}

func (f *function) DynamicIota(dtype dtypes.DType, axis int, specs ...spec) (compute.Value, error) {
	return f.iota(specs, axis, func([]shapes.Shape) (shapes.Shape, error) {
		return shapeinference.DynamicIota(dtype, axis, specs, f.knownAxes())
	}, dtype)
}

func (f *function) iota(specs []spec, axis int, infer func([]shapes.Shape) (shapes.Shape, error), dtype dtypes.DType) (compute.Value, error) {
	sizes, err := f.sizes(specs)
	if err != nil {
		return nil, err
	}
	return f.sized(compute.OpTypeIota, nil, sizes, infer, func(g *graph.Graph, _ []graph.Value, sizes []int) graph.Value {
		return g.Iota(elems[dtype], axis, sizes...)
	})
}

func (f *function) BroadcastInDim(x compute.Value, shape shapes.Shape, axes []int) (compute.Value, error) {
	return f.broadcast(x, specsOf(shape), axes, func(in []shapes.Shape) (shapes.Shape, error) {
		return withDType(shape, in[0].DType), shapeinference.BroadcastInDim(in[0], shape, axes, f.knownAxes())
	})
}

func (f *function) DynamicBroadcastInDim(x compute.Value, axes []int, specs ...spec) (compute.Value, error) {
	return f.broadcast(x, specs, axes, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.DynamicBroadcastInDim(in[0], axes, specs, f.knownAxes())
	})
}

func (f *function) broadcast(x compute.Value, specs []spec, axes []int, infer func([]shapes.Shape) (shapes.Shape, error)) (compute.Value, error) {
	sizes, err := f.sizes(specs)
	if err != nil {
		return nil, err
	}
	axes = slices.Clone(axes)
	return f.sized(compute.OpTypeBroadcastInDim, args{x}, sizes, infer, func(_ *graph.Graph, x []graph.Value, sizes []int) graph.Value {
		return spread(x[0], len(sizes), axes).Broadcast(sizes...)
	})
}

func (f *function) Reshape(x compute.Value, dims ...int) (compute.Value, error) {
	from, err := f.Shape(x)
	if err != nil {
		return nil, err
	}
	dims = slices.Clone(dims)
	if !from.IsDynamic() {
		return f.one(compute.OpTypeReshape, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
			if slices.ContainsFunc(dims, func(size int) bool { return size < 0 }) {
				return shapes.Invalid(), fmt.Errorf("cannot reshape %s to %v", from, dims)
			}
			return shapeinference.Reshape(in[0], dims)
		}, func(x []graph.Value) graph.Value { return x[0].Reshape(dims...) })
	}
	// The dynamic axes stay, in their order.
	dynamic := slices.DeleteFunc(upTo(from.Rank()), func(axis int) bool { return !from.IsAxisDynamic(axis) })
	specs := make([]spec, len(dims))
	for i, size := range dims {
		if size != shapes.DynamicDim || len(dynamic) == 0 {
			specs[i].Static = size
			continue
		}
		specs[i].Name = from.AxisName(dynamic[0])
		specs[i].Value, err = f.DynamicDimensionSize(x, dynamic[0])
		if err != nil {
			return nil, err
		}
		dynamic = dynamic[1:]
	}
	return f.DynamicReshape(x, specs...)
}

func (f *function) DynamicReshape(x compute.Value, specs ...spec) (compute.Value, error) {
	open := slices.IndexFunc(specs, func(s spec) bool { return s.Name != "" && s.Value == nil })
	sizes := each(specs, func(s spec) number { return number{s.Static, s.Value} })
	if open >= 0 {
		if named, err := f.sizes(specs[open : open+1]); err == nil {
			sizes[open] = named[0]
		}
	}
	return f.sized(compute.OpTypeDynamicReshape, args{x}, sizes, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.DynamicReshape(in[0], specs)
	}, func(_ *graph.Graph, x []graph.Value, sizes []int) graph.Value {
		if slices.Min(sizes) < 0 {
			return fail(x[0], "cannot reshape %v to %v", x[0], sizes)
		}
		// Only where there are no elements does the open axis go by its name.
		if open >= 0 && product(sizes[:open])*product(sizes[open+1:]) > 0 {
			sizes[open] = -1
		}
		return x[0].Reshape(sizes...)
	})
}

func (f *function) Transpose(x compute.Value, order ...int) (compute.Value, error) {
	order = slices.Clone(order)
	return f.one(compute.OpTypeTranspose, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.Transpose(in[0], order)
	}, func(x []graph.Value) graph.Value { return transpose(x[0], order...) })
}

func (f *function) Reverse(x compute.Value, axes ...int) (compute.Value, error) {
	axes = slices.Clone(axes)
	return f.one(compute.OpTypeReverse, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		return in[0], checkAxes(in[0], axes...)
	}, func(x []graph.Value) graph.Value {
		result := x[0]
		for _, axis := range axes {
			result = result.Reverse(axis)
		}
		return result
	})
}

func (f *function) Concatenate(axis int, operands ...compute.Value) (compute.Value, error) {
	return f.one(compute.OpTypeConcatenate, operands, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.Concatenate(in, axis)
	}, func(x []graph.Value) graph.Value { return x[0].Concat(axis, x[1:]...) })
}

// orAll returns a copy of a list with a number for each axis, or if that is empty, the same number for all.
func orAll(list []int, rank, number int) []int {
	if len(list) == 0 {
		return slices.Repeat([]int{number}, rank)
	}
	return slices.Clone(list)
}

func (f *function) Slice(x compute.Value, starts, limits, strides []int) (compute.Value, error) {
	starts, limits, strides = slices.Clone(starts), slices.Clone(limits), orAll(strides, len(starts), 1)
	return f.one(compute.OpTypeSlice, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.Slice(in[0], starts, limits, strides)
	}, func(x []graph.Value) graph.Value {
		result := x[0]
		for axis, end := range x[0].Shape() {
			if limits[axis] != shapes.DynamicDim {
				end = limits[axis]
			}
			result = result.Strided(axis, starts[axis], cdiv(end-starts[axis], strides[axis]), strides[axis])
		}
		return result
	})
}

// pad is Pad, in which a negative amount crops.
func pad(x graph.Value, axis, before, after, between int, fill graph.Operand) graph.Value {
	if before == 0 && after == 0 && between == 0 || !present(x) {
		return x
	}
	size := x.Shape()[axis]
	size += max(size-1, 0)*between + before + after
	start := max(-before, 0)
	return x.Pad(axis, max(before, 0), max(after, 0), between, fill).Slice(axis, start, start+size)
}

func (f *function) Pad(x, fill compute.Value, axes ...compute.PadAxis) (compute.Value, error) {
	var amounts []number
	for _, a := range axes {
		amounts = append(amounts, number{fixed: a.Start}, number{fixed: a.End}, number{fixed: a.Interior})
	}
	return f.pad(x, fill, amounts, func(x shapes.Shape) (shapes.Shape, error) { return shapeinference.Pad(x, axes...) })
}

func (f *function) DynamicPad(x, fill compute.Value, axes ...compute.DynamicPadAxis) (compute.Value, error) {
	var amounts []number
	for _, a := range axes {
		amounts = append(amounts, number{a.Start, a.StartValue}, number{a.End, a.EndValue}, number{a.Interior, a.InteriorValue})
	}
	return f.pad(x, fill, amounts, func(x shapes.Shape) (shapes.Shape, error) { return shapeinference.DynamicPad(x, axes...) })
}

// pad takes three amounts for each axis: before, after and between.
func (f *function) pad(x, fill compute.Value, amounts []number, infer func(shapes.Shape) (shapes.Shape, error)) (compute.Value, error) {
	return f.sized(compute.OpTypePad, args{x, fill}, amounts, func(in []shapes.Shape) (shapes.Shape, error) {
		if !in[1].IsScalar() || in[1].DType != in[0].DType {
			return shapes.Invalid(), fmt.Errorf("cannot fill %s with %s", in[0], in[1])
		}
		return infer(in[0])
	}, func(_ *graph.Graph, x []graph.Value, amounts []int) graph.Value {
		result := x[0]
		for axis := range len(amounts) / 3 {
			result = pad(result, axis, amounts[3*axis], amounts[3*axis+1], amounts[3*axis+2], x[1])
		}
		return result
	})
}
